package account

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	anyKind     = headroomv1.ContainerKind_CONTAINER_KIND_UNSPECIFIED
	appKind     = headroomv1.ContainerKind_CONTAINER_KIND_APP
	initKind    = headroomv1.ContainerKind_CONTAINER_KIND_INIT
	sidecarKind = headroomv1.ContainerKind_CONTAINER_KIND_SIDECAR
)

// container is a container that can own CPUs, memory and devices.
type container struct {
	name string
	// pod is nil outside Kubernetes.
	pod     *pod
	runtime string
	kind    headroomv1.ContainerKind
	// listed is true if PodResources lists the container.
	listed   bool
	finished bool
	cgroup   *cgroups.Container
	// granted includes what an init container has passed on to a later container. exclusive, pooled and slots are what
	// the container holds now.
	granted           grant.Grant
	exclusive, pooled cpuset.Set
	slots             []grant.Device
	drift             bool
}

// enforced returns the cpuset of the container's cgroup. The set is empty when it is unknown.
func (c *container) enforced() cpuset.Set {
	if c.cgroup == nil {
		return cpuset.Set{}
	}
	return c.cgroup.CPUs
}

func (c *container) ref() *headroomv1.OwnerRef {
	if c.pod == nil {
		return &headroomv1.OwnerRef{Container: c.name}
	}
	return &headroomv1.OwnerRef{Namespace: c.pod.name.Namespace, Pod: c.pod.name.Name, Container: c.name}
}

func (n *node) findContainers() {
	for _, p := range n.pods {
		n.addListed(p)
		p.useWholePodEntry()
		p.addUnlisted()
		p.classify()
	}
	if n.Cgroups != nil {
		n.findHostContainers()
	}
}

// findHostContainers names the containers that run outside pods.
func (n *node) findHostContainers() {
	started := map[string]names.Running{}
	if n.Runtimes != nil {
		for _, running := range n.Runtimes.Containers {
			started[running.ID] = running
		}
	}
	taken := map[string]bool{}
	for i := range n.Cgroups.Containers {
		cgroup := &n.Cgroups.Containers[i]
		name := cmp.Or(started[cgroup.ID].Name, names.ShortID(cgroup.ID))
		for taken[name] { // Two runtimes can each have a container of this name.
			name += "'"
		}
		taken[name] = true
		runtime := cmp.Or(started[cgroup.ID].Runtime, cgroup.Runtime)
		n.hostContainers = append(n.hostContainers, &container{name: name, runtime: runtime, cgroup: cgroup})
	}
	slices.SortFunc(n.hostContainers, func(a, b *container) int { return cmp.Compare(a.name, b.name) })
}

// listedCPUs returns the exclusive CPUs among the CPUs that PodResources lists for a container. Kubelets 1.21 and
// 1.22 list the whole shared pool for a container that has no exclusive CPUs.
func (n *node) listedCPUs(cpus cpuset.Set) cpuset.Set {
	isSharedPool := n.CPUs != nil && cpus.Equal(n.CPUs.Default)
	if isSharedPool || cpus.Overlap(n.reservedCPUs()) > 0 {
		return cpuset.Set{}
	}
	return cpus
}

func (n *node) addListed(p *pod) {
	if p.listed == nil {
		return
	}
	var once, repeated cpuset.Set
	for _, listed := range p.listed.Containers {
		if p.container(listed.Name) != nil {
			continue
		}
		c := &container{name: listed.Name, pod: p, listed: true, granted: listed.Grant}
		c.granted.CPUs = n.listedCPUs(listed.CPUs)
		repeated = repeated.Union(once.Intersect(c.granted.CPUs))
		once = once.Union(c.granted.CPUs)
		p.containers = append(p.containers, c)
	}
	// The CPUs and memory that are listed for the pod include those of its containers. CPUs that are listed for several
	// containers belong to the pod as a whole.
	p.exclusive = p.listed.CPUs.Union(repeated)
	p.memory = slices.Clone(p.listed.Memory)
	for _, c := range p.containers {
		c.granted.CPUs = c.granted.CPUs.Minus(repeated)
		for _, block := range c.granted.Memory {
			if i := slices.IndexFunc(p.memory, func(b grant.Block) bool { return b.Resource == block.Resource }); i >= 0 {
				p.memory[i].Bytes -= block.Bytes
			}
		}
	}
	p.memory = slices.DeleteFunc(p.memory, func(b grant.Block) bool { return b.Bytes <= 0 })
}

// wholePod is the container's name in a state file's entry for a whole pod.
const wholePod = ""

// useWholePodEntry gives the pod what the state files say that it has as a whole. List may leave that out,
// or show the same part of it for several containers.
func (p *pod) useWholePodEntry() {
	whole := p.evidence.entries[wholePod]
	p.exclusive = p.exclusive.Union(whole.CPUs)
	if len(whole.Memory) == 0 {
		return
	}
	p.memory = whole.Memory
	for _, c := range p.containers {
		c.granted.Memory = nil
	}
}

func (p *pod) container(name string) *container {
	if i := slices.IndexFunc(p.containers, func(c *container) bool { return c.name == name }); i >= 0 {
		return p.containers[i]
	}
	return nil
}

// addUnlisted adds the containers that only the state files or the cgroups show.
func (p *pod) addUnlisted() {
	e := p.evidence
	for _, name := range slices.Sorted(maps.Keys(e.entries)) {
		// What a pod holds as a whole stays the pod's when an init container has used it.
		if entry := e.entries[name]; name != wholePod && p.container(name) == nil && !entry.IsEmpty() {
			entry.CPUs = entry.CPUs.Minus(p.exclusive)
			p.containers = append(p.containers, &container{name: name, pod: p, granted: entry})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.running)) {
		if p.container(name) == nil {
			p.containers = append(p.containers, &container{name: name, pod: p})
		}
		p.container(name).cgroup = e.running[name]
	}
}

// classify tells init containers from the rest, and puts them in the order in which they start.
func (p *pod) classify() {
	order := map[string]int{}
	succeeded := map[string]bool{}
	// The app containers start only after every init container has ended.
	started := false
	if object := p.evidence.object; object != nil {
		for i, spec := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
			c := p.container(spec.Name)
			order[spec.Name] = i + 1
			switch {
			case c == nil:
			case i >= len(object.Spec.InitContainers):
				c.kind = appKind
			case spec.IsSidecar():
				c.kind = sidecarKind
			default:
				c.kind = initKind
			}
		}
		for _, status := range object.Status.InitContainerStatuses {
			succeeded[status.Name] = status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
		}
		started = object.Running()
	} else if p.listed != nil && len(p.listed.Containers) > 0 {
		// Sidecars are listed first, so the last is an app container.
		started = p.container(p.listed.Containers[len(p.listed.Containers)-1].Name).cgroup != nil
	}
	for _, c := range p.containers {
		leftOutOfList := p.listed != nil && !c.listed
		if c.kind == anyKind && leftOutOfList && !c.granted.IsEmpty() {
			c.kind = initKind
			if started && c.cgroup != nil { // Kubelets before 1.30 list no sidecars.
				c.kind = sidecarKind
			}
		}
		hasHadItsTurn := started || succeeded[c.name]
		c.finished = c.kind == initKind && c.cgroup == nil && hasHadItsTurn
		if c.kind == initKind && order[c.name] == 0 {
			order[c.name] = -1
		}
	}
	slices.SortStableFunc(p.containers, func(a, b *container) int { return order[a.name] - order[b.name] })
}

// containers returns every container, those in pods first.
func (n *node) containers() []*container {
	var all []*container
	for _, p := range n.pods {
		all = append(all, p.containers...)
	}
	return append(all, n.hostContainers...)
}

func (n *node) anyContainer(is func(*container) bool) bool {
	return slices.ContainsFunc(n.containers(), is)
}

// byPrecedence returns the containers in the order in which they win a CPU or a device that several were granted.
// That happens because an init container passes its grant on to later containers, and because an old kubelet lists a
// finished pod with what another pod now holds.
func (n *node) byPrecedence() []*container {
	rank := func(c *container) int {
		switch {
		case c.listed && c.cgroup != nil:
			return 0
		case c.listed && n.compareGrants(c.pod.listed, c.pod.evidence) != differs:
			return 1
		case c.listed:
			return 2
		case c.kind != initKind && c.cgroup != nil:
			return 3
		case c.kind != initKind:
			return 4
		}
		return 5
	}
	var ranked [6][]*container
	for _, c := range slices.Backward(n.containers()) {
		if !c.granted.IsEmpty() {
			at := rank(c)
			ranked[at] = append(ranked[at], c)
		}
	}
	return slices.Concat(ranked[:]...)
}
