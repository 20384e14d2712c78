package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// shapesPerResource is how many shapes are used to assess a resource. They are the shapes whose pods have the most of it.
const shapesPerResource = 5

// shape is a group of running pods with equal requests.
type shape struct {
	key string
	// pod is what one of the pods requests from a kubelet. If the pods are known only from reports,
	// it is computed from example, which runs on node.
	pod     *kubelet.Pod
	node    *model.Node
	example *model.Pod
	// requests is what one pod has of each resource, in the units of Figures.
	requests map[string]float64
	// deviceCounts is how many devices of each resource one pod uses, wholly or in part.
	deviceCounts map[string]int
	pods         int
	// gang is how many of the pods run together in one rack, or 0 if they are not a gang.
	gang       int
	admissions *kubelet.AnswerCache[*admissionCount]
}

func (s *shape) message() *headroomv1.PodShape {
	native := amount.Map{}
	phrases := []string{}
	for _, request := range s.pod.Requests() {
		if isNativeResource(request.Resource) {
			native[request.Resource] = request.Amount
		}
	}
	if text := amount.Describe(native); text != "" {
		phrases = append(phrases, text)
	}
	for _, resource := range slices.Sorted(maps.Keys(s.deviceCounts)) {
		phrases = append(phrases, strconv.FormatFloat(s.requests[resource], 'g', 3, 64)+" "+resource)
	}
	description := strings.Join(phrases, ", ")
	if s.pod.WholeCPUs() {
		description += " (Guaranteed)"
	}
	return &headroomv1.PodShape{Description: description, Pods: int32(s.pods), GangSize: int32(s.gang)}
}

// Shapes returns the pod shapes against which a fleet's free resources are assessed.
func Shapes(fleet cache.Snapshot) (messages []*headroomv1.PodShape) {
	for _, s := range commonShapes(fleet, racksOf(fleet)) {
		messages = append(messages, s.message())
	}
	return messages
}

// commonShapes returns the shapes that represent what a fleet runs. The shape with the most pods comes first.
func commonShapes(fleet cache.Snapshot, r racks) []*shape {
	byKey := map[string]*shape{}
	jobs := map[jobKey]*jobPods{}
	for node := range fleet.From("") {
		for _, pod := range node.Pods {
			s := findOrAddShape(node, pod, byKey)
			if s == nil {
				continue
			}
			s.pods++
			job := jobKey{shape: s, name: jobOf(pod)}
			if job.name == "" || len(s.deviceCounts) == 0 {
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
			s.pod = workload.NewPod("", reportedSpec(s.node, s.example)).Shape
		}
	}
	return chosen
}

// findOrAddShape returns a pod's shape from byKey, to which it adds a new shape.
// It returns nil for a pod that says nothing about what future pods will request.
func findOrAddShape(node *model.Node, pod *model.Pod, byKey map[string]*shape) *shape {
	if pod.Held || isDaemonOrStatic(pod) || len(pod.Requests) == 0 {
		return nil
	}
	requests := map[string]float64{}
	deviceCounts := map[string]int{}
	for _, request := range pod.Requests[1:] {
		if isNativeResource(request.Resource) {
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
		byKey[key] = &shape{key: key, pod: pod.Shape, requests: requests, deviceCounts: deviceCounts}
		if pod.Shape == nil {
			byKey[key].node = node
			byKey[key].example = pod
		}
	}
	return byKey[key]
}

func isHeldOnlyBy(holding class.Holding, pod *model.Pod) bool {
	return len(holding.Pods) == 1 && holding.Pods[0] == pod.Name
}

// reportedSpec returns the spec of a pod that is known only from its node's report.
func reportedSpec(node *model.Node, pod *model.Pod) *headroomv1.PodSpec {
	s, _ := node.Report.Snapshot() // NewReport encoded it.
	at := slices.IndexFunc(s.GetPods(), func(p *headroomv1.Pod) bool { return p.GetNamespace()+"/"+p.GetName() == pod.Name })
	return workload.SpecOf(s.GetPods()[at])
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
