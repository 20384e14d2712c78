package cluster

import (
	"slices"
	"strings"
	"time"
)

const (
	// permitWait is the longest that kube-scheduler lets a pod wait at Permit. Its wait for volumes is shorter.
	permitWait = 15 * time.Minute
	// groupWait is how long the coscheduling plugin waits for the rest of a PodGroup by default.
	groupWait = time.Minute
	// bindingTime is enough for the scheduler to bind a pod that waits for nothing, and for the watch to show the
	// binding.
	bindingTime = 2 * time.Second
)

// assumedPod is a pod that filter has let through, and that is not yet bound.
// The scheduler counts it on the node that it chose, but does not say which that is.
type assumedPod struct {
	// pod is the latest state that is known.
	pod *Pod
	// nodes has the nodes that the scheduler could choose from. It is empty once the scheduler has given up on the
	// pod.
	nodes []string
	since time.Time
	// seen is set once the watch has shown the pod.
	seen bool
	// retried is set when the pod has been let through before, and was not bound then.
	retried bool
}

// lifetime is how long the pod counts unless the watch tells what became of it. When a pod
// fails twice with the same message, the scheduler does not update it. A retried pod therefore
// counts only briefly, or one that can never be bound would keep its room for ever.
func (a *assumedPod) lifetime() time.Duration {
	switch {
	case a.retried && a.pod.InPodGroup:
		return groupWait
	case a.retried || !a.seen:
		return bindingTime
	}
	return permitWait
}

// Assume counts a pod on each of some nodes until it is bound or deleted, or the
// scheduler gives up on it. With no nodes it only ends an earlier assumption.
// watched says whether the watch had the pod when the scheduler's call began.
func (c *Cluster) Assume(p *Pod, nodes []string, watched bool) {
	c.pods.mu.Lock()
	defer c.pods.mu.Unlock()
	earlier := c.pods.assumed[p.Name]
	for name, a := range c.pods.assumed {
		if name == p.Name || c.now().Sub(a.since) > permitWait {
			delete(c.pods.assumed, name)
		}
	}
	known := c.pods.byName[p.Name]
	seen := known != nil && known.ObjectUID == p.ObjectUID
	deleted := watched && !seen
	noLongerWaiting := seen && !known.AwaitsNode()
	mayStillBeBound := len(nodes) > 0 && !deleted && !noLongerWaiting
	if !mayStillBeBound {
		return
	}
	if seen {
		p = known
	}
	c.pods.assumed[p.Name] = &assumedPod{
		pod:     p,
		nodes:   nodes,
		since:   c.now(),
		seen:    seen,
		retried: earlier != nil && earlier.pod.ObjectUID == p.ObjectUID && p.Reason != "",
	}
}

// Watched reports whether the watch has a pod.
func (c *Cluster) Watched(p *Pod) bool {
	known := c.Pod(p.Name)
	return known != nil && known.ObjectUID == p.ObjectUID
}

// trackUnbound follows a change to a pod. The caller holds the lock.
func (all *pods) trackUnbound(p *Pod) {
	delete(all.nominated, p.Name)
	if p.AwaitsNode() && p.NominatedNode != "" {
		all.nominated[p.Name] = p
	}
	a := all.assumed[p.Name]
	if a == nil || a.pod.ObjectUID != p.ObjectUID {
		return
	}
	failed := p.Reason != "" && (p.Reason != a.pod.Reason || p.Message != a.pod.Message)
	switch {
	case !p.AwaitsNode():
		delete(all.assumed, p.Name)
	case failed:
		a.nodes = nil
	case p.NominatedNode != "" && p.NominatedNode != a.pod.NominatedNode:
		// From Kubernetes 1.35 on, the scheduler nominates the node of a pod that has to wait.
		a.nodes = []string{p.NominatedNode}
	}
	a.pod = p
	a.seen = true
}

// forgetUnbound follows the deletion of a pod. The caller holds the lock.
func (all *pods) forgetUnbound(p *Pod) {
	delete(all.nominated, p.Name)
	a := all.assumed[p.Name]
	if a != nil && a.pod.ObjectUID == p.ObjectUID {
		delete(all.assumed, p.Name)
	}
}

// UnboundPod is a pod that may be bound to any of some nodes without another call to filter.
type UnboundPod struct {
	*Pod
	Nodes []string
}

// OtherUnboundPods returns the assumed and nominated pods whose room a pod must leave free, in order of name.
func (c *Cluster) OtherUnboundPods(p *Pod) (unbound []UnboundPod) {
	c.pods.mu.RLock()
	defer c.pods.mu.RUnlock()
	counted := map[string]bool{p.Name: true}
	for name, a := range c.pods.assumed {
		stillAssumed := len(a.nodes) > 0 && c.now().Sub(a.since) < a.lifetime()
		if !counted[name] && stillAssumed {
			counted[name] = true
			unbound = append(unbound, UnboundPod{Pod: a.pod, Nodes: a.nodes})
		}
	}
	for name, nominee := range c.pods.nominated {
		// A nominee that is marked unschedulable waits for its victims to end. The scheduler lets a higher priority take its room.
		yields := nominee.Reason != "" && nominee.Priority < p.Priority
		if !counted[name] && !yields {
			unbound = append(unbound, UnboundPod{Pod: nominee, Nodes: []string{nominee.NominatedNode}})
		}
	}
	slices.SortFunc(unbound, func(a, b UnboundPod) int { return strings.Compare(a.Name, b.Name) })
	return unbound
}
