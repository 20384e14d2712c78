package account

import (
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// describeOwners adds the pods and containers to the snapshot, and returns the owners whose usage can be measured.
func (n *node) describeOwners(snapshot *headroomv1.NodeSnapshot) []Owner {
	var owners []Owner
	named := map[[3]string]bool{}
	measure := func(owner Owner) {
		// A pod and its replacement can have the same name for a moment.
		key := [3]string{owner.Namespace, owner.Pod, owner.Container}
		measurable := owner.Cgroup != nil || !owner.Exclusive.IsEmpty()
		if measurable && !named[key] {
			named[key] = true
			owners = append(owners, owner)
		}
	}
	describe := func(containers []*container) (described []*headroomv1.Container) {
		for _, c := range containers {
			described = append(described, n.describeContainer(c))
			ref := c.ref()
			measure(Owner{
				Namespace: ref.Namespace,
				Pod:       ref.Pod,
				Container: c.name,
				Cgroup:    c.cgroup,
				Exclusive: c.exclusive,
				Shared:    n.sharesDefaultPool(c) && (c.pod != nil || !n.hasKubelet),
			})
		}
		return described
	}
	for _, p := range n.pods {
		described := &headroomv1.Pod{
			Namespace:     p.name.Namespace,
			Name:          p.name.Name,
			Uid:           p.evidence.uid,
			QosClass:      p.qos(),
			ExclusiveCpus: p.exclusive.String(),
			Memory:        describeBlocks(p.memory),
			Containers:    describe(p.containers),
			Admitting:     n.admitting(p, snapshot.GetKubelet().GetPolicy()),
		}
		n.describeRequests(p, described)
		describeHold(p, described)
		measure(Owner{Namespace: p.name.Namespace, Pod: p.name.Name, Exclusive: p.exclusive})
		snapshot.Pods = append(snapshot.Pods, described)
	}
	snapshot.Containers = describe(n.hostContainers)
	return owners
}

// describeHold adds the hold that a pod names, and the pod's rank in that hold.
func describeHold(p *pod, described *headroomv1.Pod) {
	object := p.evidence.object
	if object == nil {
		return
	}
	described.Hold = object.Hold()
	if rank, found := object.Rank(); found {
		described.Rank = &rank
		described.GenerateName = object.Metadata.GenerateName
	}
}

func (n *node) describeContainer(c *container) *headroomv1.Container {
	described := &headroomv1.Container{
		Name:        c.name,
		Kind:        c.kind,
		Finished:    c.finished,
		Runtime:     c.runtime,
		Cpus:        n.statesOf(c),
		GrantedCpus: c.granted.CPUs.String(),
		Drift:       c.drift,
		Memory:      describeBlocks(c.granted.Memory),
		Devices:     n.allocationsOf(c),
		Misaligned:  n.misaligned(c),
	}
	if !c.enforced().IsEmpty() {
		described.EnforcedCpus = new(c.enforced().String())
	}
	return described
}

func describeBlocks(blocks []grant.Block) []*headroomv1.MemoryBlock {
	var described []*headroomv1.MemoryBlock
	for _, block := range blocks {
		described = append(described, &headroomv1.MemoryBlock{Resource: block.Resource, Bytes: block.Bytes, NumaNodes: int32s(block.Nodes)})
	}
	return described
}

// misaligned reports whether a container's CPUs, memory and devices are on different NUMA nodes. Shared resources and
// those with no known NUMA node do not count.
func (n *node) misaligned(c *container) bool {
	own := c.exclusive.Union(c.pooled)
	blocks := c.granted.Memory
	if c.pod != nil && c.granted.CPUs.IsEmpty() && !c.finished {
		own = own.Union(c.pod.exclusive)
		blocks = slices.Concat(blocks, c.pod.memory)
	}
	var cpus, memory, devices cpuset.Set
	for id, onNode := range n.numaCPUs {
		if own.Overlap(onNode) > 0 {
			cpus = cpus.Union(cpuset.Of(id))
		}
	}
	for _, block := range blocks {
		memory = memory.Union(block.Nodes)
	}
	others := cpus.Union(memory)
	for _, held := range c.slots {
		// A device on several NUMA nodes is local to each of them.
		nodes := n.slotNodes[held.Slot]
		if local := nodes.Intersect(others); !local.IsEmpty() {
			nodes = local
		}
		devices = devices.Union(nodes)
	}
	all := others.Union(devices)
	return slices.ContainsFunc([]cpuset.Set{cpus, memory, devices}, func(nodes cpuset.Set) bool {
		return !nodes.IsEmpty() && !nodes.Equal(all)
	})
}
