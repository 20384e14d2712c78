package account

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/names"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
)

// pod is a live pod.
type pod struct {
	name   names.Pod
	listed *podresources.Pod // Nil when List does not have it.
	// trace is never nil, but has no uid when the pod could not be identified.
	trace      *trace
	containers []*container
	// exclusive and memory are held as a whole and by no container alone.
	exclusive cpuset.Set
	memory    []grant.Block
}

// findPods decides which pods live, and so which entries of the state files count.
func (n *node) findPods() {
	if !n.hasKubelet {
		n.complete = true
		return
	}
	unclaimed := slices.SortedFunc(maps.Values(n.traces), func(a, b *trace) int { return cmp.Compare(a.uid, b.uid) })
	var listed, nameless []*pod
	if n.List != nil {
		for i := range n.List.Pods {
			entry := &n.List.Pods[i]
			listed = append(listed, &pod{name: names.Pod{Namespace: entry.Namespace, Name: entry.Name}, listed: entry})
		}
		nameless = slices.DeleteFunc(n.identify(listed, unclaimed), n.listedInVain)
		unclaimed = slices.DeleteFunc(unclaimed, func(t *trace) bool { return t.fate == alive })
	}
	n.complete = n.List != nil
	for _, t := range unclaimed {
		mayBeListed := t.name.Name == "" && slices.ContainsFunc(nameless, func(p *pod) bool { return n.couldBe(p.listed, t) })
		switch {
		case n.ended(t):
		case mayBeListed:
			t.fate = doubtful
		case n.runs(t):
			// A kubelet that has just started lists its static pods before the others.
			n.complete = false
			t.fate = doubtful
			if t.name.Name != "" {
				t.fate = alive
				n.pods = append(n.pods, &pod{name: t.name, trace: t})
			}
		case n.List == nil:
			t.fate = doubtful
		}
	}
	for _, p := range listed {
		if !n.listedInVain(p) {
			p.trace = cmp.Or(p.trace, &trace{})
			n.pods = append(n.pods, p)
		} else if p.trace != nil {
			p.trace.fate = dead
		}
	}
	slices.SortStableFunc(n.pods, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(a.name.Namespace, b.name.Namespace), cmp.Compare(a.name.Name, b.name.Name), cmp.Compare(a.trace.uid, b.trace.uid))
	})
}

// identify gives listed pods their traces, by name and then by content, and
// returns those left without one.
func (n *node) identify(listed []*pod, traces []*trace) []*pod {
	byName := map[names.Pod][]*trace{}
	for _, t := range traces {
		byName[t.name] = append(byName[t.name], t)
	}
	anonymous := byName[names.Pod{}]
	candidates := func(among []*trace, is func(*trace) bool) []*trace {
		return slices.DeleteFunc(slices.Clone(among), func(t *trace) bool { return t.fate == alive || !is(t) })
	}
	var guessed []*trace
	// Surest matches first, so that of two pods with one name neither takes the other's.
	for _, match := range []func(*pod) *trace{
		func(p *pod) *trace {
			return n.likeliest(candidates(slices.Concat(byName[p.name], anonymous), func(t *trace) bool { return n.compare(p.listed, t) == sameUnits }))
		},
		func(p *pod) *trace {
			// A dead pod of the same name leaves its log folder, but not this pod's grants.
			return n.likeliest(candidates(byName[p.name], func(t *trace) bool {
				return n.compare(p.listed, t) != differs || t.object != nil || n.runs(t)
			}))
		},
		func(p *pod) *trace {
			isAlike := func(t *trace) bool { return n.compare(p.listed, t) == sameMemory && n.couldBe(p.listed, t) }
			alike := candidates(anonymous, isAlike)
			if len(alike) == 1 && !slices.ContainsFunc(guessed, isAlike) {
				return alike[0]
			}
			if len(alike) == 0 || slices.ContainsFunc(alike, func(t *trace) bool { return t.hidesFrom(p.listed) }) {
				return nil
			}
			// Any of them gives the same account, but none can lend its UID or cgroup.
			guess := n.likeliest(alike)
			guessed = append(guessed, guess)
			guess.fate = alive
			return &trace{entries: guess.entries}
		},
	} {
		for _, p := range listed {
			if p.trace == nil {
				p.trace = match(p)
				if p.trace != nil {
					p.trace.fate = alive
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(listed), func(p *pod) bool { return p.trace != nil })
}

// likeliest returns the trace with the most signs of life, or nil.
func (n *node) likeliest(traces []*trace) *trace {
	signs := func(t *trace) int {
		switch {
		case n.ended(t):
			return 0
		case t.object != nil:
			return 4
		case n.runs(t):
			return 3
		case t.name.Name != "":
			return 2
		}
		return 1
	}
	if len(traces) == 0 {
		return nil
	}
	return slices.MaxFunc(traces, func(a, b *trace) int { return signs(a) - signs(b) })
}

// listedInVain reports whether a listed pod is dead: kubelets before 1.34 list
// finished and rejected pods until they are deleted.
func (n *node) listedInVain(p *pod) bool {
	t := p.trace
	switch {
	case t != nil && t.object != nil:
		// Other grants than the ended pod's are those of a new pod of the same name.
		return t.object.Ended() && n.compare(p.listed, t) != differs
	case n.listsOnlyActivePods():
		return false
	case t != nil && t.name.Name != "":
		// Unless it is a new pod of the same name, which has a cgroup and no log folder yet.
		return n.ended(t) && (n.compare(p.listed, t) == sameUnits ||
			!n.anyTrace(func(other *trace) bool { return other.name.Name == "" && other.cgroup != nil }))
	}
	// It has no Pod object, and no sign of having run on a host that would show one.
	wouldShow := n.Logs != nil || n.Cgroups == nil && !n.failed(source.Cgroups)
	return n.kubeletMinor() > 0 && n.Pods != nil && wouldShow && (t == nil || t.cgroup == nil)
}

func (n *node) listsOnlyActivePods() bool {
	if n.Config != nil {
		if on, set := n.Config.FeatureGates["KubeletPodResourcesListUseActivePods"]; set {
			return on
		}
	}
	return n.kubeletMinor() >= 34
}

// kubeletMinor returns the N of version 1.N, or 0 when it is unknown.
func (n *node) kubeletMinor() (minor int) {
	if n.Node != nil {
		_, _ = fmt.Sscanf(n.Node.Status.NodeInfo.KubeletVersion, "v1.%d", &minor)
	}
	return minor
}

// mayHide reports whether a live pod could have an init container that List leaves out.
func (n *node) mayHide(isCandidate func(*pod) bool) bool {
	return slices.ContainsFunc(n.pods, func(p *pod) bool {
		object := p.trace.object
		return isCandidate(p) && (object == nil || p.listed == nil ||
			len(object.Spec.InitContainers)+len(object.Spec.Containers) > len(p.listed.Containers))
	})
}
