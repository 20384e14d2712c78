// Package simulate starts and stops pods on a node's snapshot, as its kubelet
// would. It changes the snapshot in place, so clone one that others read.
package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Start appends a pod to the snapshot's pods. It returns false if the kubelet would reject the pod.
// Where the kubelet picks at random, the pod gets one of the possible outcomes.
// Where nothing can be predicted, the pod counts only in the node's totals.
//
// Start ignores the spec's classes and claims:
// workload.PodSet.Resolved turns those into requests to the kubelet.
func Start(s *headroomv1.NodeSnapshot, spec *model.PodSpec) bool {
	pod, err := workload.New(spec)
	if err != nil || s.GetKubelet() == nil {
		return false
	}
	node, err := nodeOf(s)
	if err != nil {
		return false
	}
	states := kubelet.NewPossibleStates(node.Kubelet, node.Setting, kubelet.Alignment{})
	decision := states.Admit(pod.Shape, kubelet.Options{})
	if decision.Verdict == reason.NoFit {
		return false
	}
	started := describe(pod)
	// The last container comes first, since CPUs that an init container passed on belong to the later container.
	for i, grant := range slices.Backward(decision.Grants) {
		c := started.GetContainers()[i]
		takeCPUs(s, c, grant.CPUs)
		takeDevices(s, c, grant.Devices)
		c.Misaligned = grant.MemoryNodes != 0 && grant.Nodes != grant.MemoryNodes
	}
	for i, grant := range decision.Grants {
		c := started.GetContainers()[i]
		if c.GetFinished() {
			// Unlike its CPUs and devices, an init container's memory is freed when the container ends.
			continue
		}
		for _, request := range grant.Memory {
			pinMemory(s, c, &headroomv1.MemoryBlock{
				Resource:  request.Resource,
				Bytes:     request.Bytes,
				NumaNodes: node.Kubelet.IDs(grant.MemoryNodes),
			})
		}
	}
	s.Pods = append(s.Pods, started)
	return true
}

// nodeOf returns the node that a snapshot describes, as it would be in a fleet of its own.
func nodeOf(s *headroomv1.NodeSnapshot) (*model.Node, error) {
	report, err := nodereport.New(s)
	if err != nil {
		return nil, err
	}
	fleet := cache.New()
	if err := fleet.AddCapture(report); err != nil {
		return nil, err
	}
	return fleet.Snapshot().Get(s.GetName()), nil
}

// describe returns a running pod that has been granted nothing.
func describe(pod *workload.PodSet) *headroomv1.Pod {
	p := &headroomv1.Pod{
		Namespace: pod.Spec.Namespace,
		Name:      pod.Name,
		QosClass:  string(pod.QOS()),
		HostPorts: podspec.HostPortMessages(pod.HostPorts),
		Requests:  map[string]string{},
	}
	for _, request := range pod.Shape.Requests()[1:] {
		p.Requests[request.Resource] = amount.Format(request.Resource, request.Amount)
	}
	if pod.QOS() == corev1.PodQOSGuaranteed {
		p.Limits = p.GetRequests()
	}
	for i, spec := range pod.Containers {
		c := &headroomv1.Container{Name: spec.Name, Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP}
		if spec.RestartPolicy != nil {
			c.Kind = headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR
		} else if i < len(pod.Spec.InitContainers) {
			c.Kind = headroomv1.ContainerKind_CONTAINER_KIND_INIT
			c.Finished = true
		}
		p.Containers = append(p.Containers, c)
	}
	return p
}

func takeCPUs(s *headroomv1.NodeSnapshot, c *headroomv1.Container, cpus cpuset.Set) {
	if cpus.IsEmpty() {
		return
	}
	unowned := cpus.Minus(parseCPUs(s.GetCpus().GetExclusive()))
	c.Cpus = &headroomv1.CpuStates{Exclusive: unowned.String()}
	c.GrantedCpus = cpus.String()
	if !c.GetFinished() {
		c.EnforcedCpus = new(cpus.String())
	}
	if s.Cpus != nil {
		s.Cpus.Exclusive = parseCPUs(s.GetCpus().GetExclusive()).Union(cpus).String()
	}
	for _, list := range freeCPULists(s) {
		*list = parseCPUs(*list).Minus(cpus).String()
	}
}

// freeCPULists returns pointers to the snapshot's lists of ungranted CPUs. It leaves out the lists that are unknown.
func freeCPULists(s *headroomv1.NodeSnapshot) []*string {
	lists := []*string{s.SharedPoolCpus}
	if s.Kubelet != nil {
		lists = append(lists, s.Kubelet.GrantableCpus)
	}
	if s.Cpus != nil {
		lists = append(lists, &s.Cpus.Shared)
	}
	return slices.DeleteFunc(lists, func(list *string) bool { return list == nil })
}

func parseCPUs(list string) cpuset.Set {
	set, _ := cpuset.Parse(list) // A malformed list is read as empty, so its CPUs are neither taken nor freed.
	return set
}

// pinMemory gives a container a block of memory. It fills the lowest NUMA node first, as the Memory Manager does.
func pinMemory(s *headroomv1.NodeSnapshot, c *headroomv1.Container, block *headroomv1.MemoryBlock) {
	c.Memory = append(c.Memory, block)
	bytes := block.GetBytes()
	for _, account := range accountsOf(s, block) {
		taken := min(bytes, account.GetSharedBytes())
		account.SharedBytes -= taken
		account.ExclusiveBytes += taken
		bytes -= taken
	}
	s.Kubelet.MemoryGroups = slices.DeleteFunc(s.Kubelet.MemoryGroups, func(g *headroomv1.MemoryGroup) bool {
		return slices.Contains(block.GetNumaNodes(), g.GetNumaNode())
	})
	for _, node := range block.GetNumaNodes() {
		s.Kubelet.MemoryGroups = append(s.Kubelet.MemoryGroups, &headroomv1.MemoryGroup{NumaNode: node, Members: block.GetNumaNodes()})
	}
}

// accountsOf returns the memory accounts that a block spans, the lowest NUMA node first.
func accountsOf(s *headroomv1.NodeSnapshot, block *headroomv1.MemoryBlock) (accounts []*headroomv1.MemoryAccount) {
	for _, node := range slices.Sorted(slices.Values(block.GetNumaNodes())) {
		for _, account := range s.GetMemory() {
			if account.GetNumaNode() == node && account.GetResource() == block.GetResource() {
				accounts = append(accounts, account)
			}
		}
	}
	return accounts
}

func takeDevices(s *headroomv1.NodeSnapshot, c *headroomv1.Container, grants []kubelet.DeviceGrant) {
	for _, granted := range grants {
		for _, taken := range granted.Slots {
			for _, d := range s.GetDevices() {
				at := slices.IndexFunc(d.GetSlots(), func(slot *headroomv1.DeviceSlot) bool { return slot.GetId() == taken.ID })
				if at < 0 || d.GetResource() != granted.Resource {
					continue
				}
				d.Slots[at].State = exclusive
				updateDeviceState(d)
				c.Devices = append(c.Devices, &headroomv1.DeviceAllocation{
					Resource:  d.GetResource(),
					Id:        taken.ID,
					Device:    d.GetId(),
					NumaNodes: d.GetNumaNodes(),
				})
			}
		}
	}
}
