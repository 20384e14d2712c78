package service

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Pod is a Pod of the Kubernetes API, bound or not. It is immutable.
type Pod struct {
	*model.Pod
	Namespace, BareName string
	// ObjectUID differs from UID for the mirror of a static pod.
	ObjectUID string
	Node      string
	// Spec is nil once the pod has been admitted.
	Spec *headroomv1.PodSpec
	// Reason and Message are the scheduler's while it finds no node, or the kubelet's on rejecting it.
	Reason, Message string
	Scheduling
}

func (p *Pod) awaitsNode() bool { return p.Node == "" && p.Fate == model.Staying }

func (p *Pod) isMirror() bool { return p.ObjectUID != p.UID }

func (p *Pod) state() headroomv1.PodState {
	switch {
	case p.Node == "":
		return headroomv1.PodState_POD_STATE_UNSCHEDULED
	case p.Fate == model.Rejected:
		return headroomv1.PodState_POD_STATE_REJECTED
	case p.Pending:
		return headroomv1.PodState_POD_STATE_BOUND
	}
	return headroomv1.PodState_POD_STATE_ADMITTED
}

// pods is the cluster's, by NAMESPACE/NAME.
type pods struct {
	mu     sync.RWMutex
	byName map[string]*Pod
	// unscheduled has those of them that wait for a node.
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

// Pod returns one by NAMESPACE/NAME, or nil.
func (s *Service) Pod(name string) *Pod {
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	return s.pods.byName[name]
}

// Unscheduled returns the pods that wait for a node, unless they are more than most.
func (s *Service) Unscheduled(most int) (_ []*Pod, few bool) {
	s.pods.mu.RLock()
	defer s.pods.mu.RUnlock()
	if len(s.pods.unscheduled) > most {
		return nil, false
	}
	return slices.Collect(maps.Values(s.pods.unscheduled)), true
}

// SetPod adds or replaces a pod. One caller at a time may change pods.
func (s *Service) SetPod(w cache.Writer, p *Pod) {
	old := s.Pod(p.Name)
	if old != nil && (old.ObjectUID != p.ObjectUID || old.Node != "" && old.Node != p.Node) {
		s.RemovePod(w, old)
		old = nil
	}
	// What a claim will take is unknown until it is allocated.
	if p.awaitsNode() && len(p.Spec.GetClaims()) == 0 {
		w.SetWaiting(p.Name, p.Pod)
	} else {
		w.SetWaiting(p.Name, nil)
	}
	if p.Node != "" {
		s.score(old, p)
		s.placePod(w, p, *p.Pod)
	}
	s.pods.mu.Lock()
	s.pods.byName[p.Name] = p
	delete(s.pods.unscheduled, p.Name)
	if p.awaitsNode() {
		s.pods.unscheduled[p.Name] = p
	}
	s.pods.trackUnbound(p)
	s.pods.mu.Unlock()
	s.changes.announce()
}

// RemovePod takes a pod as it last was.
func (s *Service) RemovePod(w cache.Writer, p *Pod) {
	ended := *p.Pod
	if !ended.HasEnded() {
		ended.Fate = model.Ended
	}
	switch {
	case p.Node == "":
		s.forfeit(p)
		s.noteUnscheduled(p)
	case p.isMirror():
		w.ForgetPod(p.Node, p.Pod) // The static pod may run on.
		s.records.change(p.Node, nil)
	default:
		s.placePod(w, p, ended)
	}
	s.scores.forget(p)
	w.SetWaiting(p.Name, nil)
	s.pods.mu.Lock()
	s.pods.forgetUnbound(p)
	delete(s.pods.byName, p.Name)
	delete(s.pods.unscheduled, p.Name)
	s.pods.mu.Unlock()
	s.changes.announce()
}

func (s *Service) placePod(w cache.Writer, p *Pod, resident model.Pod) {
	if resident.HasEnded() {
		// The fleet may drop it at once, and with it what it had taken up.
		s.finishTakenBy(p)
	}
	w.SetPod(p.Node, resident, time.Now())
	s.records.change(p.Node, nil)
	s.chores.touch(p.Node)
	if p.HoldRef != nil {
		s.forfeitElsewhere(p)
	}
}
