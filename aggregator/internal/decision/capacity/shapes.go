package capacity

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// shapesPerResource is how many shapes are used to assess a resource. They are the shapes whose pods have the most of it.
const shapesPerResource = 5

// shape is a group of running pods with equal requests.
type shape struct {
	key string
	// pod is what one of the pods requests from a kubelet. If the pods are known only from reports, it is computed from example.
	pod     *kubelet.Pod
	example *model.Pod
	// requests is what one pod has of each resource, in the units of Figures.
	requests map[string]float64
	// deviceCounts is how many devices of each resource one pod uses, wholly or in part.
	deviceCounts map[string]int
	pods         int
	// gang is how many of the pods run together in one rack, or 0 if they are not a gang.
	gang int
	// needs lists the requests. It and copies are set only for the shapes that commonShapes returns.
	needs  []resourceNeed
	copies *placement.CopyCounter
}

// resourceNeed is what one pod has of one resource, in the units of Figures.
type resourceNeed struct {
	resource string
	request  float64
}

// PodShape describes a group of running pods with equal requests.
type PodShape struct {
	// Requests is what one pod requests of CPU, memory, huge pages and the count of pods.
	Requests amount.Map
	// Devices is how many devices of each resource one pod has. A part of a shared device is a fraction.
	Devices map[string]float64
	// WholeCPUs is set if a container qualifies for exclusive CPUs.
	WholeCPUs bool
	Pods      int
	// GangSize is how many of the pods run together in one rack, or 0 if they are not a gang.
	GangSize int
}

func (s *shape) podShape() PodShape {
	described := PodShape{
		Requests:  amount.Map{},
		Devices:   map[string]float64{},
		WholeCPUs: s.pod.WholeCPUs(),
		Pods:      s.pods,
		GangSize:  s.gang,
	}
	for _, request := range s.pod.Requests() {
		if amount.IsNative(request.Resource) {
			described.Requests[request.Resource] = request.Amount
		}
	}
	for resource := range s.deviceCounts {
		described.Devices[resource] = s.requests[resource]
	}
	return described
}

// Shapes returns the pod shapes against which a fleet's free resources are assessed.
func Shapes(fleet cache.Snapshot) (shapes []PodShape) {
	for _, s := range commonShapes(fleet, racksOf(fleet)) {
		shapes = append(shapes, s.podShape())
	}
	return shapes
}

// commonShapes returns the shapes that represent what a fleet runs. The shape with the most pods comes first.
func commonShapes(fleet cache.Snapshot, r racks) []*shape {
	byKey := map[string]*shape{}
	// byAmounts finds the shape of most pods, and is much quicker than byKey.
	byAmounts := map[string]*shape{}
	var amounts []byte
	jobs := map[jobKey]*jobPods{}
	for node := range fleet.From("") {
		for _, pod := range node.Pods {
			// These pods say nothing about what future pods will request.
			if pod.Held || pod.BelongsToNode() || len(pod.Requests) == 0 {
				continue
			}
			amounts = appendAmounts(amounts[:0], node, pod)
			s := byAmounts[string(amounts)]
			if s == nil {
				s = findOrAddShape(node, pod, byKey)
				byAmounts[string(amounts)] = s
			}
			s.pods++
			if len(s.deviceCounts) == 0 {
				continue
			}
			job := jobKey{shape: s, name: jobOf(pod)}
			if job.name == "" {
				continue
			}
			if jobs[job] == nil {
				jobs[job] = &jobPods{}
			}
			jobs[job].add(node.Name, r.of(node.Name))
		}
	}
	// A job with devices that runs on several nodes of one rack counts as a gang.
	for job, pods := range jobs {
		if pods.severalNodes && !pods.severalRacks {
			moveToGangShape(job.shape, pods.count, byKey)
		}
	}
	chosen := largestShapes(slices.Collect(maps.Values(byKey)))
	for _, s := range chosen {
		if s.pod == nil {
			s.pod = workload.NewPod("", workload.SpecOf(s.example)).Shape
		}
		for _, resource := range slices.Sorted(maps.Keys(s.requests)) {
			s.needs = append(s.needs, resourceNeed{resource, s.requests[resource]})
		}
		s.copies = placement.NewCopyCounter(s.pod)
	}
	return chosen
}

// appendAmounts appends everything that findOrAddShape tells pods apart by.
func appendAmounts(b []byte, node *model.Node, pod *model.Pod) []byte {
	add := func(resource string, n int64) {
		b = binary.AppendUvarint(b, uint64(len(resource)))
		b = append(b, resource...)
		b = binary.AppendVarint(b, n)
	}
	b = strconv.AppendBool(b, pod.Pinned())
	b = binary.AppendUvarint(b, uint64(len(pod.Requests)))
	for _, request := range pod.Requests {
		add(request.Resource, request.Amount)
	}
	for i := range node.Devices {
		item := &node.Devices[i]
		for _, h := range item.Holdings {
			if isHeldOnlyBy(h, pod) {
				add(item.Resource, item.Share(h.Use))
			}
		}
	}
	return b
}

// findOrAddShape returns a pod's shape from byKey, to which it adds a new shape.
func findOrAddShape(node *model.Node, pod *model.Pod, byKey map[string]*shape) *shape {
	requests := map[string]float64{}
	deviceCounts := map[string]int{}
	for _, request := range pod.Requests[1:] {
		if amount.IsNative(request.Resource) {
			requests[request.Resource] = toFigureUnits(request.Resource, request.Amount)
		}
	}
	for i := range node.Devices {
		item := &node.Devices[i]
		for _, h := range item.Holdings {
			if isHeldOnlyBy(h, pod) && item.Share(h.Use) > 0 {
				requests[item.Resource] += toDevices(item.Share(h.Use))
				deviceCounts[item.Resource]++
			}
		}
	}
	key := fmt.Sprint(requests, deviceCounts, pod.Pinned())
	if byKey[key] == nil {
		byKey[key] = &shape{key: key, pod: pod.Shape, example: pod, requests: requests, deviceCounts: deviceCounts}
	}
	return byKey[key]
}

func isHeldOnlyBy(holding class.Holding, pod *model.Pod) bool {
	return len(holding.Pods) == 1 && holding.Pods[0] == pod.Name
}

// largestShapes returns, for each resource, the shapes whose pods have the most of that resource.
func largestShapes(all []*shape) (chosen []*shape) {
	byResource := map[string][]*shape{}
	for _, s := range all {
		for resource := range s.requests {
			if s.pods > 0 {
				byResource[resource] = append(byResource[resource], s)
			}
		}
	}
	for resource, list := range byResource {
		slices.SortFunc(list, func(a, b *shape) int {
			totalA := a.requests[resource] * float64(a.pods)
			totalB := b.requests[resource] * float64(b.pods)
			return cmp.Or(cmp.Compare(totalB, totalA), cmp.Compare(a.key, b.key))
		})
		chosen = append(chosen, list[:min(len(list), shapesPerResource)]...)
	}
	slices.SortFunc(chosen, func(a, b *shape) int { return cmp.Or(b.pods-a.pods, cmp.Compare(a.key, b.key)) })
	return slices.Compact(chosen)
}
