package account

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/collector/internal/podresources"
)

// podEvidence is what the sources say about one pod UID. The pod may be long dead. List is not among these sources,
// since it has no UIDs.
type podEvidence struct {
	uid string
	// name is empty when the pod's name is unknown.
	name   names.Pod
	object *objects.Pod
	cgroup *cgroups.Pod
	// entries are the pod's grants in the kubelet's state files, by container name.
	entries map[string]grant.Grant
	// running has the cgroups of the pod's containers, by name. unnamed has the other cgroups, the pause container's
	// among them.
	running  map[string]*cgroups.Container
	unnamed  []*cgroups.Container
	liveness liveness
}

type liveness int

const (
	dead liveness = iota
	alive
	maybeAlive
)

func (n *node) collectEvidence() {
	n.evidenceByUID = map[string]*podEvidence{}
	n.collectCheckpointEntries()
	n.collectPodNames()
	if n.Cgroups != nil {
		n.collectPodCgroups()
	}
}

// evidenceFor returns the evidence for a UID, and creates it if there is none yet.
func (n *node) evidenceFor(uid string) *podEvidence {
	if n.evidenceByUID[uid] == nil {
		n.evidenceByUID[uid] = &podEvidence{uid: uid, entries: map[string]grant.Grant{}, running: map[string]*cgroups.Container{}}
	}
	return n.evidenceByUID[uid]
}

func (n *node) collectCheckpointEntries() {
	enter := func(owner checkpoint.Owner, set func(*grant.Grant)) {
		entry := n.evidenceFor(owner.UID).entries[owner.Container]
		set(&entry)
		n.evidenceFor(owner.UID).entries[owner.Container] = entry
	}
	if n.CPUs != nil {
		for owner, cpus := range n.CPUs.Entries {
			enter(owner, func(g *grant.Grant) { g.CPUs = cpus })
		}
	}
	if n.Memory != nil {
		for owner, blocks := range n.Memory.Entries {
			// An init container's block shrinks to nothing as later ones take it over.
			enter(owner, func(g *grant.Grant) {
				g.Memory = slices.DeleteFunc(slices.Clone(blocks), func(b grant.Block) bool { return b.Bytes == 0 })
			})
		}
	}
	if n.Devices != nil {
		for owner, devices := range n.Devices.Entries {
			enter(owner, func(g *grant.Grant) { g.Devices = devices })
		}
	}
}

func (n *node) collectPodNames() {
	if n.Logs != nil {
		for uid, name := range n.Logs.Pods {
			n.evidenceFor(uid).name = name
		}
	}
	if n.Pods != nil {
		for _, object := range n.Pods.Items {
			if uid := object.UID(); uid != "" {
				n.evidenceFor(uid).object = object
				n.evidenceFor(uid).name = names.Pod{Namespace: object.Metadata.Namespace, Name: object.Metadata.Name}
			}
		}
	}
}

func (n *node) collectPodCgroups() {
	byID := n.containerNames()
	for uid, cgroup := range n.Cgroups.Pods {
		if cgroup.Nested && n.evidenceByUID[uid] == nil {
			continue
		}
		e := n.evidenceFor(uid)
		e.cgroup = cgroup
		for i := range cgroup.Containers {
			leaf := &cgroup.Containers[i]
			name := byID[leaf.ID]
			if e.name.Name == "" {
				e.name = name.Pod
			}
			if name.Name == "" {
				e.unnamed = append(e.unnamed, leaf)
			} else {
				e.running[name.Name] = leaf
			}
		}
	}
}

func (n *node) containerNames() map[string]names.Container {
	byID := map[string]names.Container{}
	if n.Runtimes != nil {
		for _, container := range n.Runtimes.Containers {
			if container.Pod.Name != "" {
				byID[container.ID] = names.Container{Pod: container.Pod, Name: container.Name}
			}
		}
	}
	if n.Logs != nil {
		maps.Copy(byID, n.Logs.Containers)
	}
	for _, e := range n.evidenceByUID {
		if e.object != nil {
			for _, status := range e.object.Statuses() {
				byID[status.ID()] = names.Container{Pod: e.name, Name: status.Name}
			}
		}
	}
	return byID
}

func (n *node) anyEvidence(is func(*podEvidence) bool) bool {
	for _, e := range n.evidenceByUID {
		if is(e) {
			return true
		}
	}
	return false
}

// hasPodCgroups reports whether the cgroups of pods can be seen on this host, so that a missing one means something.
func (n *node) hasPodCgroups() bool { return n.Cgroups != nil && len(n.Cgroups.Pods) > 0 }

// isRunning reports whether a source other than List shows that the pod is running.
func (n *node) isRunning(e *podEvidence) bool {
	switch {
	case e.object != nil && e.object.Ended():
		return false
	case n.hasPodCgroups():
		// A cgroup that nothing else knows of is a leftover.
		isLeftover := e.name.Name == "" && len(e.entries) == 0 && n.Logs != nil
		return e.cgroup != nil && len(e.cgroup.Containers) > 0 && !isLeftover
	}
	return e.object != nil && e.object.Running()
}

// hasEnded reports whether a source other than List shows that the pod has ended. A pod gets its cgroup before its
// log folder, and loses the cgroup first.
func (n *node) hasEnded(e *podEvidence) bool {
	if e.object != nil {
		return e.object.Ended()
	}
	return n.hasPodCgroups() && e.cgroup == nil && e.name.Name != ""
}

// grantMatch is how a listed pod's grants compare with the entries that the state files have for a UID.
type grantMatch int

const (
	differs grantMatch = iota
	nothingToCompare
	// sameMemory is weak evidence, since other pods may have equal memory blocks.
	sameMemory
	// sameCPUsOrDevices is strong evidence, since no two pods hold the same CPU or device.
	sameCPUsOrDevices
)

func (n *node) compareGrants(listed *podresources.Pod, e *podEvidence) grantMatch {
	found := nothingToCompare
	for _, container := range listed.Containers {
		entry := e.entries[container.Name]
		if cpus := n.listedCPUs(container.CPUs); n.CPUs != nil && !cpus.IsEmpty() {
			if !cpus.Equal(entry.CPUs) {
				return differs
			}
			found = sameCPUsOrDevices
		}
		if n.Devices != nil && len(container.Devices) > 0 {
			if !slices.EqualFunc(container.Devices, entry.Devices, func(a, b grant.Device) bool { return a.Slot == b.Slot }) {
				return differs
			}
			found = sameCPUsOrDevices
		}
		if n.Memory != nil && len(container.Memory) > 0 && len(e.entries[wholePod].Memory) == 0 {
			if !slices.EqualFunc(container.Memory, entry.Memory, grant.Block.Equal) {
				return differs
			}
			found = max(found, sameMemory)
		}
	}
	return found
}

// couldBe reports whether a UID whose pod name is unknown may belong to the listed pod. If it did, List would show
// whatever the state files have for the containers that List names.
func (n *node) couldBe(listed *podresources.Pod, e *podEvidence) bool {
	for _, container := range listed.Containers {
		if container.IsEmpty() && listed.IsEmpty() && !e.entries[container.Name].IsEmpty() {
			return false
		}
	}
	return n.compareGrants(listed, e) != differs
}

// hasUnlistedContainers reports whether the state files have entries for containers that List does not show for the
// pod.
func (e *podEvidence) hasUnlistedContainers(listed *podresources.Pod) bool {
	for name := range e.entries {
		if name != wholePod && !slices.ContainsFunc(listed.Containers, func(c podresources.Container) bool { return c.Name == name }) {
			return true
		}
	}
	return false
}
