package service

import (
	"context"
	"maps"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL
)

// Outcome is a prediction beside what the kubelet did.
type Outcome struct {
	// Verdict and Basis are unspecified when the binding was not seen in time.
	Verdict  headroomv1.Verdict
	Basis    headroomv1.Basis
	Admitted bool
}

// Decided reports whether the prediction could be wrong.
func (o Outcome) Decided() bool { return o.Verdict == fits || o.Verdict == noFit }

// Agreed reports whether a Decided prediction came true.
func (o Outcome) Agreed() bool { return o.Admitted == (o.Verdict == fits) }

// scores is safe for concurrent use.
type scores struct {
	mu sync.Mutex
	// open is by the UID of each bound pod that its kubelet has yet to decide on.
	open     map[string]*prediction
	outcomes map[Outcome]int64
	// rejections is by the kubelet's reason.
	rejections map[string]int64
}

// prediction is a node as it stood when a pod was bound to it.
type prediction struct {
	node        *model.Node
	staleBefore time.Time
}

// maxReasons bounds a metric's labels, since the reason OutOfX names a resource.
const maxReasons = 50

// Scores returns how often each outcome has come, and each reason for a rejection.
func (s *Service) Scores() (outcomes map[Outcome]int64, rejections map[string]int64) {
	s.scores.mu.Lock()
	defer s.scores.mu.Unlock()
	return maps.Clone(s.scores.outcomes), maps.Clone(s.scores.rejections)
}

func (c *scores) forget(p *Pod) *prediction {
	c.mu.Lock()
	defer c.mu.Unlock()
	made := c.open[p.ObjectUID]
	delete(c.open, p.ObjectUID)
	return made
}

func (c *scores) count(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// score is called with a bound pod before the fleet has its new state.
func (s *Service) score(old, p *Pod) {
	if s.store == nil || p.isMirror() || old != nil && old.state() == p.state() {
		return
	}
	following := s.checkSynced() == nil
	was := headroomv1.PodState_POD_STATE_UNSCHEDULED
	if old != nil {
		was = old.state()
	}
	switch p.state() {
	case headroomv1.PodState_POD_STATE_BOUND:
		if following && s.lost() == "" && was == headroomv1.PodState_POD_STATE_UNSCHEDULED {
			f := s.Now()
			s.scores.count(func() { s.scores.open[p.ObjectUID] = &prediction{f.Get(p.Node), f.StaleBefore} })
		}
	case headroomv1.PodState_POD_STATE_ADMITTED:
		// What a kubelet says of a pod that is being deleted tells nothing of its admission.
		if made := s.scores.forget(p); following && was < p.state() && p.Fate != model.Terminating && (old == nil || old.Fate != model.Terminating) {
			s.chores.think(func(ctx context.Context) { s.judge(ctx, old, p, made) })
		}
	case headroomv1.PodState_POD_STATE_REJECTED:
		made := s.scores.forget(p)
		if following {
			s.scores.count(func() { s.scores.rejections[boundedReason(s.scores.rejections, p.Reason)]++ })
		}
		s.chores.think(func(ctx context.Context) {
			s.judge(ctx, p, p, made)
			if made == nil && following && was < headroomv1.PodState_POD_STATE_ADMITTED {
				s.scores.count(func() { s.scores.outcomes[Outcome{}]++ })
			}
		})
	}
}

func boundedReason(known map[string]int64, reason string) string {
	if known[reason] == 0 && len(known) >= maxReasons {
		return "Other"
	}
	return reason
}

// judge compares a prediction, which may be nil, with what became of a pod. asked has its spec.
func (s *Service) judge(ctx context.Context, asked, p *Pod, made *prediction) {
	outcome := Outcome{Admitted: p.Fate != model.Rejected}
	if made == nil && outcome.Admitted {
		s.scores.count(func() { s.scores.outcomes[outcome]++ })
		return
	}
	incident := newIncident(headroomv1.IncidentKind_INCIDENT_KIND_REJECTION, p)
	predicted := made != nil
	if !predicted {
		now := s.Now()
		made = &prediction{now.Get(p.Node), now.StaleBefore}
	}
	incident.Request = kubeletsRequest(asked)
	var before *model.Node
	if made.node != nil {
		before, incident.Advice = adviseBefore(ctx, made, asked, incident.GetRequest())
	}
	if predicted {
		outcome.Verdict = kubeletsVerdict(incident.GetAdvice())
		outcome.Basis = placement.BasisOf(made.node)
		incident.Predicted = outcome.Verdict
		incident.Basis = outcome.Basis
		s.scores.count(func() { s.scores.outcomes[outcome]++ })
	}
	wrong := outcome.Decided() && !outcome.Agreed()
	if before != nil && (wrong || !outcome.Admitted) {
		incident.NodeState = before.State()
	}
	if wrong {
		disagreement := proto.CloneOf(incident)
		disagreement.Kind = headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT
		s.chores.record(disagreement)
	}
	if !outcome.Admitted {
		s.chores.record(incident)
	}
}

func newIncident(kind headroomv1.IncidentKind, p *Pod) *headroomv1.Incident {
	return &headroomv1.Incident{
		Kind:      kind,
		Time:      timestamppb.Now(),
		Namespace: p.Namespace,
		Pod:       p.BareName,
		Uid:       p.ObjectUID,
		Workload:  p.Workload,
		Node:      p.Node,
		Reason:    p.Reason,
		Message:   p.Message,
	}
}

// kubeletsRequest leaves out the claims, which are the scheduler's to settle.
func kubeletsRequest(p *Pod) *headroomv1.PlacementRequest {
	spec := proto.CloneOf(p.Spec)
	demand := p.ResourceSpec.Spec()
	spec.InitContainers = demand.GetInitContainers()
	spec.Containers = demand.GetContainers()
	spec.Claims = nil
	spec.UnevaluatedRules = nil
	spec.NodeName = p.Node
	spec.Hold = ""
	// The scheduler has checked the hard rules already, and the kubelet does not.
	spec.UnevaluatedHardRules = nil
	spec.AntiAffinity = nil
	spec.Labels = nil
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{spec}}
}

// adviseBefore returns no advice for a pod that Headroom would refuse as bad input.
func adviseBefore(ctx context.Context, made *prediction, p *Pod, request *headroomv1.PlacementRequest) (*model.Node, *headroomv1.Advice) {
	alone := placement.Fleet{Snapshot: cache.SnapshotOfNode(made.node.Name, made.node.SourcesBefore(p.Pod)), StaleBefore: made.staleBefore}
	checked, err := placement.NewRequest(alone, request)
	if err != nil {
		return alone.Get(p.Node), nil
	}
	advice, _ := placement.Advise(ctx, checked) // It fails only as the server stops.
	return alone.Get(p.Node), advice
}

// kubeletsVerdict takes no refusal for a prediction unless the kubelet has the rule.
func kubeletsVerdict(advice *headroomv1.Advice) headroomv1.Verdict {
	if advice.GetVerdict() == noFit && advice.GetRejections()[0].GetKubeletReason() == "" {
		return mayFail
	}
	return advice.GetVerdict()
}

// noteUnscheduled keeps why a deleted pod found no node, for whoever asks later.
func (s *Service) noteUnscheduled(p *Pod) {
	if s.store == nil || p.Reason == "" {
		return
	}
	incident := newIncident(headroomv1.IncidentKind_INCIDENT_KIND_UNSCHEDULED, p)
	incident.Request = &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{p.Spec}}
	s.chores.think(func(ctx context.Context) {
		incident.Advice, _ = s.adviseWaiting(ctx, p) // The scheduler's words are worth keeping without it.
		s.chores.record(incident)
	})
}

// NoteShadowRefusal stores what the extender would have refused.
func (s *Service) NoteShadowRefusal(p *Pod, message string, rejections []*headroomv1.Rejection) {
	incident := newIncident(headroomv1.IncidentKind_INCIDENT_KIND_SHADOW_REFUSAL, p)
	incident.Reason = ""
	incident.Message = message
	incident.Request = &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{p.Spec}}
	incident.Advice = &headroomv1.Advice{Rejections: rejections}
	s.chores.record(incident)
}
