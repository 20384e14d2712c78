package render

import (
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type owner struct {
	name, qos string
	container *headroomv1.Container
}

// allOwners returns an owner for each container. A pod is an owner too if it has
// pod-level CPUs or memory, or if none of its containers is known.
func allOwners(snapshot *headroomv1.NodeSnapshot) []owner {
	var owners []owner
	for _, pod := range snapshot.Pods {
		name := join("/", pod.Namespace, pod.Name)
		if name == "" {
			name = "pod " + pod.Uid
		}
		hasPodLevelResources := pod.ExclusiveCpus != "" || len(pod.Memory) > 0
		if hasPodLevelResources || len(pod.Containers) == 0 {
			whole := &headroomv1.Container{Cpus: &headroomv1.CpuStates{Exclusive: pod.ExclusiveCpus}, Memory: pod.Memory}
			owners = append(owners, owner{name, pod.QosClass, whole})
		}
		for _, c := range pod.Containers {
			owners = append(owners, owner{name + "/" + c.Name, pod.QosClass, c})
		}
	}
	for _, c := range snapshot.Containers {
		owners = append(owners, owner{name: c.Name, container: c})
	}
	return owners
}

func (p *page) owners(snapshot *headroomv1.NodeSnapshot) {
	var rows [][]span
	for _, o := range allOwners(snapshot) {
		c := o.container
		rows = append(rows, []span{
			text(o.name),
			text(o.qos),
			text(heldCPUs(c.Cpus)),
			text(memoryBlocks(c.Memory)),
			text(deviceIDs(c.Devices)),
			remarks(c),
		})
	}
	incomplete := snapshot.Kubelet != nil && !snapshot.Kubelet.PodsKnown
	p.heading("Owners", span{when(incomplete, " (a failed source may be hiding pods)"), yellow})
	if len(rows) == 0 && !incomplete {
		p.line(text("  none"))
	}
	p.table("  ", []string{"OWNER", "QOS", "CPUS", "PINNED MEMORY", "DEVICES", "NOTES"}, rows)
}

func heldCPUs(cpus *headroomv1.CpuStates) string {
	// The shared pool includes the reserved CPUs, so reserved CPUs are named only for an owner that is not in the shared pool.
	nonExclusive := "shared"
	if cpus.GetShared() == "" {
		nonExclusive = wrap("", cpus.GetReserved(), " reserved")
	}
	return join(", ",
		wrap("", cpus.GetExclusive(), " exclusive"),
		wrap("", cpus.GetPooled(), " pooled"),
		nonExclusive,
		wrap("", cpus.GetUnknown(), " unknown"),
	)
}

func remarks(c *headroomv1.Container) span {
	holds := c.GetCpus().GetExclusive() != "" || len(c.Memory) > 0 || len(c.Devices) > 0
	var kind string
	switch {
	case c.Finished:
		kind = "finished init container" + when(holds, ", still holding")
	case c.Kind == headroomv1.ContainerKind_CONTAINER_KIND_INIT:
		kind = "init container"
	case c.Kind == headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR:
		kind = "sidecar"
	}
	notes := text(join("; ", kind, c.Runtime, when(c.Misaligned, "misaligned"),
		when(c.Drift, "drift"+wrap(": its cgroup allows CPUs ", c.GetEnforcedCpus(), ""))))
	needsAttention := c.Drift || c.Misaligned || (c.Finished && holds)
	if needsAttention {
		notes.colour = yellow
	}
	return notes
}
