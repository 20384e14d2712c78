package nodereport

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func podName(p *headroomv1.Pod) string { return p.GetNamespace() + "/" + p.GetName() }

var requestTable = newInternTable(func(quantities map[string]string) ([]kubelet.Request, error) {
	amounts, err := amount.Parse(quantities)
	return requestsOf(amounts), err
})

func requestsOf(requests amount.Map) []kubelet.Request {
	return slices.Clip(kubelet.NewPod(nil, requests).Requests())
}

// readPod converts a pod of a snapshot, except for its name and UID.
// If the snapshot's list of pods is not reliable, the pod gets no Requests, since it may have gone.
func readPod(p *headroomv1.Pod, podsHidden bool) (model.Pod, error) {
	requests, err := requestTable.get(p.GetRequests())
	if err != nil {
		return model.Pod{}, err
	}
	pod := model.Pod{
		ReportedRequests: requests,
		HostPorts:        podspec.ParseHostPorts(p.GetHostPorts()),
		Estimated:        p.GetRequestBounds() != nil,
		Guaranteed:       p.GetQosClass() == string(corev1.PodQOSGuaranteed),
		Pending:          p.GetAdmitting(),
		HoldRef:          holdRefOf(p),
		VGPUs:            podspec.ParseVGPUs(p.GetVgpus()),
		Drifts:           slices.ContainsFunc(p.GetContainers(), (*headroomv1.Container).GetDrift),
	}
	if pod.Guaranteed || hasOwnResources(p) {
		pod.Grants = grantsOf(p)
	}
	if pod.Estimated {
		requests, pod.Slack = estimateRequests(p, requests)
		pod.OnlyInPodResources = !hasCgroup(p)
		// A pod can request huge pages only together with CPU or memory, so a BestEffort pod has none.
		pod.HugePagesKnown = hasPinnedMemory(p) || p.GetQosClass() == string(corev1.PodQOSBestEffort)
	}
	if !podsHidden {
		pod.Requests = requests
	}
	return pod, nil
}

// holdRefOf returns nil for a pod that names no hold.
func holdRefOf(p *headroomv1.Pod) *model.HoldRef {
	if p.GetHold() == "" {
		return nil
	}
	if p.Rank == nil || p.GetRank() < 0 {
		return &model.HoldRef{Hold: p.GetHold(), Index: -1}
	}
	return &model.HoldRef{Hold: p.GetHold(), Index: int(p.GetRank()), Alias: strings.TrimSuffix(p.GetGenerateName(), "-")}
}

// estimateRequests returns a pod's reported requests with CPU and memory at their lower bounds.
// slack is the distance from those lower bounds to the upper bounds.
func estimateRequests(p *headroomv1.Pod, reported []kubelet.Request) (requests, slack []kubelet.Request) {
	amounts := amount.Map{}
	// The first request is the pod's count of 1 against the node's pods, which requestsOf adds again.
	for _, request := range reported[1:] {
		amounts[request.Resource] = request.Amount
	}
	setBounds := func(resource string, lower int64, upper *int64) {
		amounts[resource] = min(max(0, lower), amount.Max)
		distance := int64(amount.Max)
		if upper != nil {
			distance = min(max(0, *upper-lower), distance)
		}
		slack = append(slack, kubelet.Request{Resource: resource, Amount: distance})
	}
	bounds := p.GetRequestBounds()
	setBounds(amount.CPU, bounds.GetMinMillicpus(), bounds.MaxMillicpus)
	setBounds(amount.Memory, bounds.GetMinMemoryBytes(), bounds.MaxMemoryBytes)
	return requestsOf(amounts), slack
}

func hasPinnedMemory(p *headroomv1.Pod) bool {
	if len(p.GetMemory()) > 0 {
		return true
	}
	return slices.ContainsFunc(p.GetContainers(), func(c *headroomv1.Container) bool { return len(c.GetMemory()) > 0 })
}

// hasCgroup reports whether the exporter found the cgroup of a pod that has no Pod object.
// Only a cgroup gives an upper bound on such a pod's requests.
func hasCgroup(p *headroomv1.Pod) bool {
	if p.GetRequestBounds().MaxMillicpus != nil {
		return true
	}
	return slices.ContainsFunc(p.GetContainers(), func(c *headroomv1.Container) bool { return c.EnforcedCpus != nil })
}

// PodSpec returns what a pod of a snapshot asked for, as far as that snapshot tells.
func PodSpec(p *headroomv1.Pod) (*headroomv1.PodSpec, error) {
	pod, err := readPod(p, false)
	if err != nil {
		return nil, err
	}
	pod.Name = podName(p)
	return podspec.Message(workload.SpecOf(&pod)), nil
}
