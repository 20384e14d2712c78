package whatif

import (
	"cmp"
	"math"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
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
	// minShapesOfWork is the lowest limit on the shapes of one instance type. It applies to each part that divideWork makes.
	minShapesOfWork = 4
	// maxNodesScanned limits steps × shapes × nodes, so a larger fleet gets fewer and longer steps of growth.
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

// RunningWork returns a Growth without a projection for each instance type.
func RunningWork(fleet cache.Snapshot) []Growth {
	allocated := map[workKey]float64{}
	for node := range fleet.From("") {
		resource, _, ofNode := mainResourceOf(node)
		allocated[workKey{node.NodeType(), resource}] += ofNode
	}
	var work []Growth
	for key, now := range allocated {
		work = append(work, Growth{NodeType: key.nodeType, Resource: key.resource, Now: now})
	}
	slices.SortFunc(work, func(a, b Growth) int {
		return cmp.Or(cmp.Compare(a.NodeType, b.NodeType), cmp.Compare(a.Resource, b.Resource))
	})
	return work
}

// growingShape is a pod that stands for some of the running pods. size is the pod's devices, CPUs or memory.
// total is the sum of that size over the pods that it stands for.
type growingShape struct {
	spec        *model.PodSpec
	size, total float64
}

// growingWork is the pods of one Growth that take most of the same resource. The largest shape comes first.
type growingWork struct {
	*Growth
	shapes []growingShape
	// The pods begin to grow when the Growth's resource passes start, and they have doubled once it has passed start + doubling.
	start, doubling float64
}

// shareAt returns by which share of today's the pods have grown when the Growth's resource reaches a peak.
func (w growingWork) shareAt(peak float64) float64 {
	if peak <= w.start || w.doubling == 0 {
		return 0
	}
	return (peak - w.start) / w.doubling
}

// growingWorkOf finds the shapes of each Growth. New pods may go to the nodes of their own type, or of the otherTypes.
func growingWorkOf(fleet placement.Fleet, growth []Growth, otherTypes []string) []growingWork {
	running := runningShapes(fleet)
	maxShapes := max(minShapesOfWork, maxGrowingShapes/max(1, 3*len(growth)))
	var all []growingWork
	for i := range growth {
		g := &growth[i]
		nodeTypes := sets.List(sets.New(otherTypes...).Insert(g.NodeType))
		for _, work := range divideWork(g, running[workKey{g.NodeType, g.Resource}]) {
			work.shapes = fewerShapes(work.shapes, maxShapes)
			for j := range work.shapes {
				work.shapes[j].spec = withOwnClaims(newPodLike(work.shapes[j].spec, nodeTypes), fleet)
			}
			all = append(all, work)
		}
	}
	return all
}

// divideWork divides the pods of one instance type by what they take most of: devices, CPUs or memory.
func divideWork(g *Growth, running *runningOnType) []growingWork {
	byDevices := growingWork{Growth: g, start: g.Now, doubling: g.Now}
	byCPU := byDevices
	byMemory := byDevices
	cpus := 0.0
	for _, shape := range running.shapes {
		size := shape.size
		cpus += float64(size.millicpus) * float64(shape.spec.Count) / amount.PerCPU
		switch {
		case size.devices > 0:
			byDevices.shapes = append(byDevices.shapes, newGrowingShape(shape.spec, size.devices))
		case float64(size.memoryBytes) > float64(size.millicpus)*running.bytesPerMillicpu:
			byMemory.shapes = append(byMemory.shapes, newGrowingShape(shape.spec, size.memoryBytes))
		default:
			byCPU.shapes = append(byCPU.shapes, newGrowingShape(shape.spec, max(1, size.millicpus)))
		}
	}
	slices.SortStableFunc(byMemory.shapes, func(a, b growingShape) int { return cmp.Compare(b.size, a.size) })
	work := []growingWork{byDevices, byMemory, byCPU}
	switch {
	case g.Resource == amount.CPU && cpus > 0:
		// Now also has the DaemonSets' CPUs, and the other pods must bring all of the growth.
		for i := range work {
			work[i].doubling = cpus
		}
	case g.Resource == amount.CPU || byDevices.shapes == nil || g.Now == 0:
		return []growingWork{workOfIdleType(g)}
	default:
		// The pods without devices do not follow the devices' daily cycle, so they grow only with the daily peak.
		for i := 1; i < len(work); i++ {
			work[i].start = max(g.Now, g.Expected[0])
			work[i].doubling = work[i].start
		}
	}
	return work
}

// workOfIdleType stands for the work of a type on which no pod can be copied now. Each pod takes one device or one CPU.
func workOfIdleType(g *Growth) growingWork {
	one := corev1.ResourceList{corev1.ResourceName(g.Resource): quantity.MustParse("1")}
	spec := &model.PodSpec{
		Name:        "pod-with-one-" + path.Base(g.Resource),
		Count:       1,
		Containers:  []model.ContainerSpec{{Name: "app", Requests: one, Limits: one}},
		Tolerations: []corev1.Toleration{{Key: g.Resource, Operator: corev1.TolerationOpExists}},
	}
	return growingWork{Growth: g, shapes: []growingShape{newGrowingShape(spec, 1)}, start: g.Now, doubling: 1}
}

// runningShape is the running pods that ask for the same. Its spec has their count.
type runningShape struct {
	spec *model.PodSpec
	size podSize
}

// runningOnType is the pods on the nodes of one instance type. The largest shape comes first.
type runningOnType struct {
	shapes []*runningShape
	// bytesPerMillicpu is the ratio of a node's memory to its CPUs.
	bytesPerMillicpu float64
}

// runningShapes returns the different shapes of the pods on each type of node.
func runningShapes(fleet placement.Fleet) map[workKey]*runningOnType {
	type specOnType struct {
		workKey
		spec model.EncodedSpec
	}
	replacements := newReplacements()
	found := map[specOnType]*runningShape{}
	byType := map[workKey]*runningOnType{}
	for node := range fleet.From("") {
		name, _, _ := mainResourceOf(node)
		ofNode := workKey{node.NodeType(), name}
		if byType[ofNode] == nil {
			byType[ofNode] = &runningOnType{bytesPerMillicpu: float64(node.Allocatable[amount.Memory]) / float64(max(1, node.Allocatable[amount.CPU]))}
		}
		for _, pod := range node.Pods {
			if !mustLeave(pod) {
				continue
			}
			like := replacements.of(pod)
			key := specOnType{ofNode, cmp.Or(like.withoutNamespace, like.encoded)}
			if found[key] == nil {
				found[key] = &runningShape{spec: like.spec(), size: podSizeOf(like.shared)}
				found[key].spec.Count = 0
				byType[ofNode].shapes = append(byType[ofNode].shapes, found[key])
			}
			found[key].spec.Count++
		}
	}
	for _, running := range byType {
		slices.SortStableFunc(running.shapes, func(a, b *runningShape) int { return b.size.compare(a.size) })
	}
	return byType
}

func newGrowingShape(spec *model.PodSpec, size int64) growingShape {
	return growingShape{spec: spec, size: float64(size), total: float64(size) * float64(spec.Count)}
}

// fewerShapes divides some shapes, which are in order of size, into at most limit groups that request equal totals.
// The median shape of each group replaces the group.
func fewerShapes(shapes []growingShape, limit int) []growingShape {
	if len(shapes) <= limit {
		return shapes
	}
	total := 0.0
	for _, shape := range shapes {
		total += shape.total
	}
	perGroup := total / float64(limit)
	var chosen []growingShape
	passed := 0.0
	groups := 0
	for _, shape := range shapes {
		passed += shape.total
		middles := int(math.Round(passed/perGroup)) - groups
		if middles > 0 {
			if float64(middles)*perGroup > 2*shape.total {
				shape.spec = withoutRulesOnOtherPods(shape.spec)
			}
			shape.total = float64(middles) * perGroup
			chosen = append(chosen, shape)
			groups += middles
		}
	}
	return chosen
}
