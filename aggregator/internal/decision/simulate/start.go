// Package simulate starts and stops pods on a node's snapshot, as its kubelet
// would. It changes the snapshot in place, so clone one that others read.
package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Start adds a pod as the snapshot's last, and reports false if the kubelet
// would refuse it. Where the kubelet picks at random the pod gets one of the
// outcomes, and where nothing can be predicted it counts in the totals alone.
//
// The spec has passed manifest.Check. Its classes and claims are passed over:
// workload.Pod.Resolved turns them into what the kubelet is asked.
func Start(s *headroomv1.NodeSnapshot, spec *headroomv1.PodSpec) bool {
	pod, badPod := workload.New(spec)
	report, badNode := model.NewReport(s)
	alone := cache.New()
	if badPod != nil || badNode != nil || s.GetKubelet() == nil || alone.AddCapture(report) != nil {
		return false
	}
	node := alone.Snapshot().Get(s.GetName())
	d := kubelet.NewPossibleStates(node.Kubelet, node.Setting, kubelet.Alignment{}).Admit(pod.Shape, kubelet.Options{})
	if d.Verdict == headroomv1.Verdict_VERDICT_NO_FIT {
		return false
	}
	started := describe(pod)
	// The last container comes first, since CPUs that an init container passed on count for the later one.
	for i, grant := range slices.Backward(d.Grants) {
		c := started.GetContainers()[i]
		takeCPUs(s, c, grant.CPUs)
		takeDevices(s, c, grant.Devices)
		c.Misaligned = grant.MemoryNodes != 0 && grant.Nodes != grant.MemoryNodes
	}
	for i, grant := range d.Grants {
		// Unlike its CPUs and devices, an init container's memory is given back when it ends.
		if c := started.GetContainers()[i]; !c.GetFinished() {
			for _, r := range grant.Memory {
				pin(s, c, &headroomv1.MemoryBlock{Resource: r.Resource, Bytes: r.Bytes, NumaNodes: node.Kubelet.IDs(grant.MemoryNodes)})
			}
		}
	}
	s.Pods = append(s.Pods, started)
	return true
}

// describe returns a running pod that has been granted nothing.
func describe(pod *workload.PodSet) *headroomv1.Pod {
	p := &headroomv1.Pod{
		Namespace: pod.Spec.GetNamespace(),
		Name:      pod.Name,
		QosClass:  string(pod.QOS()),
		HostPorts: pod.HostPorts,
		Requests:  map[string]string{},
	}
	for _, ask := range pod.Shape.Requests()[1:] {
		p.Requests[ask.Resource] = amount.Format(ask.Resource, ask.Amount)
	}
	if pod.QOS() == corev1.PodQOSGuaranteed {
		p.Limits = p.GetRequests()
	}
	for i, spec := range pod.Containers {
		c := &headroomv1.Container{Name: spec.Name, Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP}
		if spec.RestartPolicy != nil {
			c.Kind = headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR
		} else if i < len(pod.Spec.GetInitContainers()) {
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
	own := cpus.Minus(parse(s.GetCpus().GetExclusive()))
	c.Cpus = (&headroomv1.CpuStates{Exclusive: own.String()})
	c.GrantedCpus = cpus.String()
	if !c.GetFinished() {
		c.EnforcedCpus = new(cpus.String())
	}
	if s.Cpus != nil {
		s.Cpus.Exclusive = parse(s.GetCpus().GetExclusive()).Union(cpus).String()
	}
	for _, list := range freeCPULists(s) {
		*list = parse(*list).Minus(cpus).String()
	}
}

// freeCPULists returns those of the snapshot's lists of ungranted CPUs that are known.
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

func parse(list string) cpuset.Set {
	set, _ := cpuset.Parse(list) // What is malformed is neither taken nor freed.
	return set
}

// pin fills the lowest NUMA node first, as the Memory Manager counts it.
func pin(s *headroomv1.NodeSnapshot, c *headroomv1.Container, block *headroomv1.MemoryBlock) {
	c.Memory = append(c.Memory, block)
	bytes := block.GetBytes()
	for _, account := range accountsOf(s, block) {
		taken := min(bytes, account.GetSharedBytes())
		account.SharedBytes = account.GetSharedBytes() - taken
		account.ExclusiveBytes = account.GetExclusiveBytes() + taken
		bytes = bytes - taken
	}
	s.Kubelet.MemoryGroups = slices.DeleteFunc(s.Kubelet.MemoryGroups, func(g *headroomv1.MemoryGroup) bool {
		return slices.Contains(block.GetNumaNodes(), g.GetNumaNode())
	})
	for _, node := range block.GetNumaNodes() {
		s.Kubelet.MemoryGroups = append(s.Kubelet.MemoryGroups, &headroomv1.MemoryGroup{NumaNode: node, Members: block.GetNumaNodes()})
	}
}

// accountsOf returns those that a block lies in, the lowest NUMA node first.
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
				restate(d)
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
