package whatif

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// This file turns the growth of the running work into pods, which are more of those that run today.

// Each shape of each step costs a scan of the fleet, so these limits keep a plan quick on a large fleet.
const (
	// maxGrowingShapes is about how many different pods stand for all of the running work.
	maxGrowingShapes = 64
	// minShapesOfWork is how many stand for one type's pods with devices, or for those without, however many types there are.
	minShapesOfWork = 4
	// maxNodesScanned limits the number of steps into which the time until a plan's date is divided.
	maxNodesScanned = 100_000
)

// Growth is how the work on the nodes of one instance type grows.
type Growth struct {
	NodeType string
	// Resource is the nodes' accelerator or else their CPUs, and Now is how much of that is allocated.
	Resource string
	Now      float64
	capacity.Projection
}

// mainResourceOf returns a node's accelerator, or else its CPUs, with the capacity and what is allocated.
func mainResourceOf(node *model.Node) (resource string, size, allocated float64) {
	for i := range node.Devices {
		item := &node.Devices[i]
		if resource == "" && item.IsAccelerator() {
			resource = item.Resource
		}
		if resource != "" && item.Resource == resource {
			size += float64(item.Size()) / class.One
			allocated += float64(item.Share(item.Used)) / class.One
		}
	}
	if resource != "" {
		return resource, size, allocated
	}
	for _, pod := range node.Pods {
		allocated += float64(pod.Requested(amount.CPU)) / amount.PerCPU
	}
	return amount.CPU, float64(node.Allocatable[amount.CPU]) / amount.PerCPU, allocated
}

// workKey tells apart the nodes whose work grows separately.
type workKey struct{ nodeType, resource string }

// RunningWork returns a Growth without a projection for each instance type on which something is allocated.
func RunningWork(fleet cache.Snapshot) []Growth {
	allocated := map[workKey]float64{}
	for node := range fleet.From("") {
		resource, _, ofNode := mainResourceOf(node)
		allocated[workKey{node.NodeType(), resource}] += ofNode
	}
	var work []Growth
	for key, now := range allocated {
		if now > 0 {
			work = append(work, Growth{NodeType: key.nodeType, Resource: key.resource, Now: now})
		}
	}
	slices.SortFunc(work, func(a, b Growth) int {
		return cmp.Or(cmp.Compare(a.NodeType, b.NodeType), cmp.Compare(a.Resource, b.Resource))
	})
	return work
}

// growingShape is a pod that stands for some of the running pods. size is the pod's devices, or else its CPUs.
// total is the sum of that size over the pods that it stands for.
type growingShape struct {
	spec        *model.PodSpec
	size, total float64
}

// growingWork is the pods of one Growth that have devices, or those that have none. The largest shape comes first.
type growingWork struct {
	*Growth
	shapes []growingShape
}

// growingWorkOf finds the shapes of each Growth. New pods may go to the nodes of their own type, or of the otherTypes.
func growingWorkOf(fleet placement.Fleet, growth []Growth, otherTypes []string) []growingWork {
	running := runningSpecs(fleet)
	maxShapes := max(minShapesOfWork, maxGrowingShapes/max(1, 2*len(growth)))
	var work []growingWork
	for i := range growth {
		g := &growth[i]
		var withDevices, without []growingShape
		for _, spec := range running[workKey{g.NodeType, g.Resource}] {
			size := podSizeOf(spec)
			if size.devices > 0 {
				withDevices = append(withDevices, newGrowingShape(spec, size.devices))
			} else {
				without = append(without, newGrowingShape(spec, max(1, size.millicpus)))
			}
		}
		nodeTypes := sets.List(sets.New(otherTypes...).Insert(g.NodeType))
		for _, shapes := range [][]growingShape{withDevices, without} {
			shapes = fewerShapes(shapes, maxShapes)
			for j := range shapes {
				shapes[j].spec = newPodLike(shapes[j].spec, nodeTypes)
			}
			work = append(work, growingWork{Growth: g, shapes: shapes})
		}
	}
	return work
}

// runningSpecs returns the different specs of the pods on each type of node, with their counts. The largest comes first.
func runningSpecs(fleet placement.Fleet) map[workKey][]*model.PodSpec {
	type specOnType struct {
		workKey
		spec model.EncodedSpec
	}
	replacements := newReplacements()
	found := map[specOnType]*model.PodSpec{}
	sizes := map[*model.PodSpec]podSize{}
	byType := map[workKey][]*model.PodSpec{}
	for node := range fleet.From("") {
		resource, _, _ := mainResourceOf(node)
		key := specOnType{workKey: workKey{node.NodeType(), resource}}
		for _, pod := range node.Pods {
			if !mustLeave(pod) {
				continue
			}
			key.spec = pod.Spec
			if pod.Shape == nil {
				key.spec = replacements.of(pod).encoded
			}
			if found[key] == nil {
				spec := replacements.of(pod).spec()
				spec.Count = 0
				found[key] = spec
				sizes[spec] = podSizeOf(spec)
				byType[key.workKey] = append(byType[key.workKey], spec)
			}
			found[key].Count++
		}
	}
	for _, specs := range byType {
		slices.SortStableFunc(specs, func(a, b *model.PodSpec) int { return sizes[b].compare(sizes[a]) })
	}
	return byType
}

func newGrowingShape(spec *model.PodSpec, size int64) growingShape {
	return growingShape{spec: spec, size: float64(size), total: float64(size) * float64(spec.Count)}
}

// fewerShapes divides some shapes, which are in order of size, into runs with equal totals. The shape in the middle of a run
// stands for the whole run.
func fewerShapes(shapes []growingShape, limit int) []growingShape {
	if len(shapes) <= limit {
		return shapes
	}
	total := 0.0
	for _, shape := range shapes {
		total += shape.total
	}
	perRun := total / float64(limit)
	var chosen []growingShape
	passed := 0.0
	runs := 0
	for _, shape := range shapes {
		passed += shape.total
		middles := int(math.Round(passed/perRun)) - runs
		if middles > 0 {
			shape.total = float64(middles) * perRun
			chosen = append(chosen, shape)
			runs += middles
		}
	}
	return chosen
}

// newPodLike returns the spec of one more pod like a running one, which may go to the nodes of some instance types.
func newPodLike(running *model.PodSpec, nodeTypes []string) *model.PodSpec {
	spec := *running
	spec.NodeName = ""
	spec.VGPUs = nil
	// A new pod gets volumes of its own, which are not yet tied to a node.
	spec.Volumes = nil
	if len(nodeTypes) == 1 && nodeTypes[0] != "" {
		// The index answers a node selector much faster than node affinity.
		spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{corev1.LabelInstanceTypeStable: nodeTypes[0]})
		return &spec
	}
	spec.NodeSelector = maps.Clone(spec.NodeSelector)
	delete(spec.NodeSelector, corev1.LabelInstanceTypeStable)
	var allowed [][]corev1.NodeSelectorRequirement
	for _, nodeType := range nodeTypes {
		requirement := labelIs(corev1.LabelInstanceTypeStable, nodeType)
		if nodeType == "" {
			requirement = corev1.NodeSelectorRequirement{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpDoesNotExist}
		}
		allowed = append(allowed, []corev1.NodeSelectorRequirement{requirement})
	}
	requireOneOf(&spec, allowed)
	return &spec
}

// growthStep is the pods by which one growingWork grows in some days.
type growthStep struct {
	firstDay, lastDay int
	// sizes has the size of one pod of each of the step's items.
	sizes map[*demandItem]float64
}

// dayWithout returns the day on which the step has grown by as much as its placed pods are. It takes the growth to be even.
func (s *growthStep) dayWithout(unplaced demand) int {
	var whole, missing float64
	for item, size := range s.sizes {
		whole += size * float64(item.pods)
	}
	for _, part := range unplaced {
		missing += s.sizes[part.demandItem] * float64(part.count)
	}
	return s.firstDay + int(float64(s.lastDay-s.firstDay)*(1-missing/whole))
}

// growthDemand returns the pods that the work grows by, in the order in which they come. peaksOf chooses one curve of a projection.
func growthDemand(work []growingWork, days, nodes int, peaksOf func(capacity.Projection) []float64) []*demandItem {
	shapes := 0
	for _, w := range work {
		shapes += len(w.shapes)
	}
	steps := min(days, max(1, maxNodesScanned/max(1, shapes*nodes)))
	grown := make([]float64, len(work))
	// owed has the size by which each work has grown, and for which there is no pod yet.
	owed := make([]float64, len(work))
	var items []*demandItem
	for number := range steps {
		for i, w := range work {
			step := &growthStep{firstDay: number * days / steps, lastDay: (number + 1) * days / steps, sizes: map[*demandItem]float64{}}
			share := max(0, peaksOf(w.Projection)[step.lastDay]/w.Now-1)
			for j, shape := range w.shapes {
				owed[i] += (share - grown[i]) * shape.total
				count := math.Round(owed[i] / shape.size)
				if isLastShape := number == steps-1 && j == len(w.shapes)-1; isLastShape {
					const roundingError = 1e-6
					count = math.Ceil(owed[i]/shape.size - roundingError)
				}
				if count <= 0 {
					continue
				}
				owed[i] -= count * shape.size
				item := podItem(Growing, step.firstDay, shape.spec, int(count))
				item.step = step
				step.sizes[item] = shape.size
				items = append(items, item)
			}
			grown[i] = share
		}
	}
	return items
}
