package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Pod is a Pod of the Kubernetes API, bound or not. It is immutable.
type Pod struct {
	*model.Pod
	Namespace, BareName string
	// ObjectUID differs from UID for the mirror of a static pod.
	ObjectUID string
	Node      string
	// PendingSpec is the whole spec, with the pod's name and labels. It is nil once the pod has been admitted.
	PendingSpec *model.PodSpec
	// Reason and Message are the scheduler's while it finds no node, or the kubelet's on rejecting it.
	Reason, Message string
	InPodGroup      bool
	// Created is zero if the pod's file has no creationTimestamp.
	Created time.Time
	// Parent is the KIND/NAME of the JobSet or LeaderWorkerSet that made the pod's controller, or is empty.
	Parent string
	// KueueWorkload is the name of the Workload that the pod's labels or annotations give, or is empty.
	KueueWorkload string
	// GatedByKueue is set while the pod has one of Kueue's scheduling gates.
	GatedByKueue bool
}

// AwaitsNode reports whether the pod has no node and still wants one.
func (p *Pod) AwaitsNode() bool { return p.Node == "" && p.Fate == model.Active }

// replaces reports whether p is another pod than the old pod of its name. A bound pod never changes its node.
func (p *Pod) replaces(old *Pod) bool {
	changedNode := old.Node != "" && old.Node != p.Node
	return old.ObjectUID != p.ObjectUID || changedNode
}

// IsMirror reports whether the pod is the mirror of a static pod.
func (p *Pod) IsMirror() bool { return p.ObjectUID != p.UID }

// PodState is how far a pod has come on its way to running. A later state has a greater value.
type PodState int

const (
	// PodUnscheduled is the state of a pod that has no node.
	PodUnscheduled PodState = iota
	// PodBound is the state of a pod whose kubelet has yet to decide.
	PodBound
	// PodAdmitted is the state of a pod that its kubelet has admitted.
	PodAdmitted
	// PodRejected is the state of a pod that its kubelet has rejected.
	PodRejected
)

// State returns how far the pod has come on its way to running.
func (p *Pod) State() PodState {
	switch {
	case p.Node == "":
		return PodUnscheduled
	case p.Fate == model.Rejected:
		return PodRejected
	case p.Pending:
		return PodBound
	}
	return PodAdmitted
}

// pods has the cluster's pods by NAMESPACE/NAME.
type pods struct {
	mu     sync.RWMutex
	byName map[string]*Pod
	// unscheduled has the pods that wait for a node.
	unscheduled map[string]*Pod
	// nominated has the unscheduled pods that have a nominated node.
	nominated map[string]*Pod
	// assumed has the pods that filter has let through. The watch may not have shown them yet.
	assumed map[string]*assumedPod
}

func newPods() pods {
	return pods{
		byName:      map[string]*Pod{},
		unscheduled: map[string]*Pod{},
		nominated:   map[string]*Pod{},
		assumed:     map[string]*assumedPod{},
	}
}

// Pod returns the pod with a NAMESPACE/NAME, or nil.
func (c *Cluster) Pod(name string) *Pod {
	c.pods.mu.RLock()
	defer c.pods.mu.RUnlock()
	return c.pods.byName[name]
}

// KnowsPods reports whether a cluster is watched, or files have given any pod.
func (c *Cluster) KnowsPods() bool {
	if c.Watching() {
		return true
	}
	c.pods.mu.RLock()
	defer c.pods.mu.RUnlock()
	return len(c.pods.byName) > 0
}

// PodsWhere returns the pods that match, in no order. match must not call the cluster.
func (c *Cluster) PodsWhere(match func(*Pod) bool) []*Pod {
	c.pods.mu.RLock()
	defer c.pods.mu.RUnlock()
	var matching []*Pod
	for _, p := range c.pods.byName {
		if match(p) {
			matching = append(matching, p)
		}
	}
	return matching
}

// Unscheduled returns the pods that wait for a node. If there are more than limit, it returns none and false.
func (c *Cluster) Unscheduled(limit int) (_ []*Pod, few bool) {
	c.pods.mu.RLock()
	defer c.pods.mu.RUnlock()
	if len(c.pods.unscheduled) > limit {
		return nil, false
	}
	return slices.Collect(maps.Values(c.pods.unscheduled)), true
}

// SetPod adds or replaces a pod. One caller at a time may change pods.
func (c *Cluster) SetPod(w cache.Writer, p *Pod) {
	old := c.Pod(p.Name)
	if old != nil && p.replaces(old) {
		c.RemovePod(w, old)
		old = nil
	}
	if p.AwaitsNode() {
		w.SetWaiting(p.Name, p.Pod)
	} else {
		w.SetWaiting(p.Name, nil)
	}
	if p.Node != "" {
		c.Events.BoundPodChanging.Fire(PodChange{Old: old, New: p})
		c.placePod(w, p, *p.Pod)
	}
	c.pods.mu.Lock()
	c.pods.byName[p.Name] = p
	delete(c.pods.unscheduled, p.Name)
	if p.AwaitsNode() {
		c.pods.unscheduled[p.Name] = p
	}
	c.pods.trackUnbound(p)
	c.pods.mu.Unlock()
	c.Announce()
}

// RemovePod removes a deleted pod. p is the last state that the pod had.
func (c *Cluster) RemovePod(w cache.Writer, p *Pod) {
	ended := *p.Pod
	if !ended.HasEnded() {
		ended.Fate = model.Ended
	}
	switch {
	case p.Node == "":
		// An unbound pod is on no node of the fleet.
	case p.IsMirror():
		w.ForgetPod(p.Node, p.Pod) // The static pod may run on.
		c.records.markChanged(p.Node)
	default:
		c.placePod(w, p, ended)
	}
	c.Events.PodDeleting.Fire(p)
	w.SetWaiting(p.Name, nil)
	c.pods.mu.Lock()
	c.pods.forgetUnbound(p)
	delete(c.pods.byName, p.Name)
	delete(c.pods.unscheduled, p.Name)
	c.pods.mu.Unlock()
	c.Announce()
}

// placePod gives the fleet the state of a bound pod.
func (c *Cluster) placePod(w cache.Writer, p *Pod, state model.Pod) {
	if state.HasEnded() {
		// The fleet may drop the pod at once, and with the pod the place that it had taken up.
		c.Events.BoundPodEnding.Fire(p)
	}
	w.SetPod(p.Node, state, c.now())
	c.records.markChanged(p.Node)
	c.Events.NodeChanged.Fire(p.Node)
	c.Events.BoundPodChanged.Fire(p)
}
