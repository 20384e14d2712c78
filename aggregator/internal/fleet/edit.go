package fleet

import (
	"iter"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/class"
)

// Edited returns a view that the fleet never had: with some nodes added or replaced, and those that are nil taken out.
func (v View) Edited(nodes map[string]*Node) View {
	v.copying.Lock()
	v.nodes = v.nodes.Copy()
	v.antiAffinityNodes = v.antiAffinityNodes.Copy()
	v.copying.Unlock()
	v.journal, v.copying = journal{}, &sync.Mutex{}
	var census class.Changes
	moved := false
	for name, node := range nodes {
		old := v.Get(name)
		if old != nil {
			census.Replace(old.Stock, nil)
		}
		if moved = moved || old == nil || node == nil || !samePlace(old.Facts, node.Facts); node == nil {
			v.nodes.Delete(name)
			continue
		}
		census.Replace(nil, node.Stock)
		v.nodes.Set(name, rowOf(node))
		if slices.ContainsFunc(node.Residents, hasAntiAffinity) {
			v.antiAffinityNodes.Insert(name)
		}
	}
	if v.Census = census.Apply(v.Census); moved {
		v.Atlas = newAtlas(v)
	}
	return v
}

// Fresh returns the node as it would be when new: ready, with only the pods
// given, under a name, and with some labels replaced. report is its own without
// any pods, and nil if it has none.
func (n *Node) Fresh(name string, report *Report, pods []*Pod, labels map[string]string) *Node {
	object := n.Object
	object.Labels, object.Cordoned, object.NotReady = withLabels(withLabels(n.Labels, map[string]string{corev1.LabelHostname: name}), labels), false, false
	object.Taints = slices.DeleteFunc(slices.Clone(object.Taints), func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeUnschedulable || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
	s := Sources{Report: report, NodeObject: &object}
	if n.Setting.NoKubelet {
		host := *report
		host.object.Labels, s.Report, s.NodeObject = object.Labels, &host, nil
	}
	for _, pod := range pods {
		own := *pod
		own.Pending, own.Reported, own.Fate = false, false, Staying
		s.Pods = append(s.Pods, &own)
	}
	for _, it := range n.pooled {
		s.pooled = append(s.pooled, class.Item{Device: it.Device, Counters: it.Counters})
	}
	facts := merge(name, s, func(reported class.Stock) shelf {
		return shelve(s.pooled, reported, n.catalog, func(PoolName) bool { return true })
	})
	return &Node{Name: name, Sources: s, Facts: facts}
}

// Emptied returns the node as it would be once all of its pods had ended. Holds stay.
func (n *Node) Emptied() *Node {
	emptied := n.emptied.Load()
	if emptied == nil {
		pods := slices.DeleteFunc(slices.Clone(n.Residents), func(pod *Pod) bool { return pod.Held })
		emptied = n.Vacating()(pods)
		emptied.Report = n.Report // Vacating gave it a decoded report, which takes far more memory.
		n.emptied.Store(emptied)
	}
	return emptied
}

// Claims yields the ResourceClaims and templates.
func (v View) Claims() iter.Seq[*Claim] {
	return func(yield func(*Claim) bool) { v.claims.Scan(func(_ string, c *Claim) bool { return yield(c) }) }
}

// Names returns those of all that has been told about, whether or not it is in the fleet.
func (f *Fleet) Names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.sources))
}
