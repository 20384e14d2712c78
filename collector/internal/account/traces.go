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

// trace is what the sources other than List, which has no UIDs, say of one pod
// UID. The pod may be long dead.
type trace struct {
	uid    string
	name   names.Pod // Empty when unknown.
	object *objects.Pod
	cgroup *cgroups.Pod
	// entries are the state files', by container.
	entries map[string]grant.Grant
	// running is by container name. unnamed are the other cgroups, pause's among them.
	running map[string]*cgroups.Container
	unnamed []*cgroups.Container
	fate    fate
}

type fate int

const (
	dead fate = iota
	alive
	doubtful
)

func (n *node) collectTraces() {
	n.traces = map[string]*trace{}
	at := func(uid string) *trace {
		if n.traces[uid] == nil {
			n.traces[uid] = &trace{uid: uid, entries: map[string]grant.Grant{}, running: map[string]*cgroups.Container{}}
		}
		return n.traces[uid]
	}
	enter := func(owner checkpoint.Owner, set func(*grant.Grant)) {
		entry := at(owner.UID).entries[owner.Container]
		set(&entry)
		at(owner.UID).entries[owner.Container] = entry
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
	if n.Logs != nil {
		for uid, name := range n.Logs.Pods {
			at(uid).name = name
		}
	}
	if n.Pods != nil {
		for _, object := range n.Pods.Items {
			if uid := object.UID(); uid != "" {
				at(uid).object = object
				at(uid).name = names.Pod{Namespace: object.Metadata.Namespace, Name: object.Metadata.Name}
			}
		}
	}
	if n.Cgroups == nil {
		return
	}
	byID := n.containerNames()
	for uid, cgroup := range n.Cgroups.Pods {
		if cgroup.Nested && n.traces[uid] == nil {
			continue
		}
		t := at(uid)
		t.cgroup = cgroup
		for i := range cgroup.Containers {
			leaf := &cgroup.Containers[i]
			name := byID[leaf.ID]
			if t.name.Name == "" {
				t.name = name.Pod
			}
			if name.Name == "" {
				t.unnamed = append(t.unnamed, leaf)
			} else {
				t.running[name.Name] = leaf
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
	for _, t := range n.traces {
		if t.object != nil {
			for _, status := range t.object.Statuses() {
				byID[status.ID()] = names.Container{Pod: t.name, Name: status.Name}
			}
		}
	}
	return byID
}

func (n *node) anyTrace(is func(*trace) bool) bool {
	for _, t := range n.traces {
		if is(t) {
			return true
		}
	}
	return false
}

// showsPods reports whether a pod without a cgroup stands out on this host.
func (n *node) showsPods() bool { return n.Cgroups != nil && len(n.Cgroups.Pods) > 0 }

// runs reports whether something besides List shows that the pod is running.
func (n *node) runs(t *trace) bool {
	switch {
	case t.object != nil && t.object.Ended():
		return false
	case n.showsPods():
		// A cgroup that nothing else knows of is a leftover.
		return t.cgroup != nil && len(t.cgroup.Containers) > 0 && (t.name.Name != "" || len(t.entries) > 0 || n.Logs == nil)
	}
	return t.object != nil && t.object.Running()
}

// ended reports whether something besides List shows that the pod is over. A
// pod gets its cgroup before its log folder, and loses it first.
func (n *node) ended(t *trace) bool {
	if t.object != nil {
		return t.object.Ended()
	}
	return n.showsPods() && t.cgroup == nil && t.name.Name != ""
}

// likeness is how a listed pod compares with a trace's entries in the state files.
type likeness int

const (
	differs likeness = iota
	nothingToCompare
	sameMemory // Other pods may have just the same.
	sameUnits  // The same CPUs or devices, which no other pod has.
)

func (n *node) compare(listed *podresources.Pod, t *trace) likeness {
	found := nothingToCompare
	for _, container := range listed.Containers {
		entry := t.entries[container.Name]
		if cpus := n.listedCPUs(container.CPUs); n.CPUs != nil && !cpus.IsEmpty() {
			if !cpus.Equal(entry.CPUs) {
				return differs
			}
			found = sameUnits
		}
		if n.Devices != nil && len(container.Devices) > 0 {
			if !slices.EqualFunc(container.Devices, entry.Devices, func(a, b grant.Device) bool { return a.Slot == b.Slot }) {
				return differs
			}
			found = sameUnits
		}
		if n.Memory != nil && len(container.Memory) > 0 {
			if !slices.EqualFunc(container.Memory, entry.Memory, grant.Block.Equal) {
				return differs
			}
			found = max(found, sameMemory)
		}
	}
	return found
}

// couldBe reports whether a nameless trace may be the listed pod: List would
// show whatever the state files have for the containers that it names.
func (n *node) couldBe(listed *podresources.Pod, t *trace) bool {
	for _, container := range listed.Containers {
		if container.IsEmpty() && listed.IsEmpty() && !t.entries[container.Name].IsEmpty() {
			return false
		}
	}
	return n.compare(listed, t) != differs
}

// hidesFrom reports whether the trace has entries for containers that the pod does not list.
func (t *trace) hidesFrom(listed *podresources.Pod) bool {
	for name := range t.entries {
		if !slices.ContainsFunc(listed.Containers, func(c podresources.Container) bool { return c.Name == name }) {
			return true
		}
	}
	return false
}
