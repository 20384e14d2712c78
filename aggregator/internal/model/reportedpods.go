package model

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// readPods sets the report's pods. All pods share one allocation, and their names share another,
// which spares the garbage collector most of a fleet's objects.
func (r *Report) readPods(s *headroomv1.NodeSnapshot) (err error) {
	pods := make([]Pod, len(s.GetPods()))
	size := 0
	for _, p := range s.GetPods() {
		size += len(p.GetNamespace()) + 1 + len(p.GetName()) + len(p.GetUid())
	}
	var names strings.Builder
	names.Grow(size)
	keep := func(parts ...string) string {
		start := names.Len()
		for _, part := range parts {
			names.WriteString(part)
		}
		return names.String()[start:]
	}
	r.pods = slices.Grow(r.pods, len(pods))
	for i, p := range s.GetPods() {
		pods[i], err = r.reportedPod(p)
		if err != nil {
			return fmt.Errorf("pods[%d].requests.%w", i, err)
		}
		pods[i].Name = keep(p.GetNamespace(), "/", p.GetName())
		pods[i].UID = keep(p.GetUid())
		r.pods = append(r.pods, &pods[i])
	}
	return nil
}

func podName(p *headroomv1.Pod) string { return p.GetNamespace() + "/" + p.GetName() }

var requestTable = newInternTable(func(quantities map[string]string) ([]kubelet.Request, error) {
	amounts, err := amount.Parse(quantities)
	return requestsOf(amounts), err
})

func requestsOf(requests amount.Map) []kubelet.Request {
	return slices.Clip(kubelet.NewPod(nil, requests, false).Requests())
}

// reportedPod converts a pod of a snapshot, except for its name and UID.
// If the snapshot's list of pods is not reliable, the pod gets no requests, since it may have gone.
func (r *Report) reportedPod(p *headroomv1.Pod) (Pod, error) {
	requests, err := requestTable.get(p.GetRequests())
	if err != nil {
		return Pod{}, err
	}
	pod := Pod{
		HostPorts: p.GetHostPorts(),
		Estimated: p.GetRequestBounds() != nil,
		Pending:   p.GetAdmitting(),
		HoldRef:   reportedHoldRef(p),
		hasGrants: p.GetExclusiveCpus() != "" || len(p.GetMemory()) > 0,
	}
	for _, c := range p.GetContainers() {
		pod.addGrants(c)
		if c.GetFinished() || c.GetMisaligned() {
			r.Wasteful = true
		}
	}
	if pod.Estimated {
		requests, pod.Slack = estimateRequests(p, requests)
		pod.onlyInPodResources = !hasCgroup(p)
		// A pod can request huge pages only together with CPU or memory, so a BestEffort pod has none.
		pod.hugePagesKnown = hasPinnedMemory(p) || p.GetQosClass() == string(corev1.PodQOSBestEffort)
	}
	if !r.podsHidden {
		pod.Requests = requests
	}
	return pod, nil
}

// addGrants records what the kubelet's resource managers have granted to one of the pod's containers.
func (p *Pod) addGrants(c *headroomv1.Container) {
	kinds := kubelet.GrantedKinds{
		Container: c.GetName(),
		CPUs:      c.GetGrantedCpus() != "",
		Memory:    len(c.GetMemory()) > 0,
		Devices:   len(c.GetDevices()) > 0,
	}
	if kinds.CPUs || kinds.Memory || kinds.Devices {
		p.granted = append(p.granted, kinds)
		p.hasGrants = true
	}
	if kinds.Memory && c.GetKind() == headroomv1.ContainerKind_CONTAINER_KIND_INIT {
		p.hasInitGrants = true
	}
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

// mayListEndedPods reports whether PodResources may go on listing a pod that has
// finished or was rejected, as it does before Kubernetes 1.34.
func (r *Report) mayListEndedPods(kubeletVersion string) bool {
	if r.listsOnlyActivePods != nil {
		return !*r.listsOnlyActivePods
	}
	return kubelet.MinorVersion(kubeletVersion) < 34
}
