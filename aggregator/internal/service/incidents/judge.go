package incidents

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// score is called with a bound pod before the fleet has the pod's new state. old is nil for a new pod.
func (r *Recorder) score(old, p *cluster.Pod) {
	if p.IsMirror() || old != nil && old.State() == p.State() {
		return
	}
	// A pod from the watch's first list changed its state at an unknown time.
	synced := r.cluster.CheckSynced() == nil
	was := headroomv1.PodState_POD_STATE_UNSCHEDULED
	if old != nil {
		was = old.State()
	}
	switch p.State() {
	case headroomv1.PodState_POD_STATE_BOUND:
		seenBinding := synced && r.cluster.Lost() == "" && was == headroomv1.PodState_POD_STATE_UNSCHEDULED
		if seenBinding {
			r.scores.setPrediction(p, r.predictionFor(p))
		}
	case headroomv1.PodState_POD_STATE_ADMITTED:
		made := r.scores.takePrediction(p)
		// What a kubelet says of a pod that is being deleted tells nothing of its admission.
		terminating := p.Fate == model.Terminating || old != nil && old.Fate == model.Terminating
		if synced && was < p.State() && !terminating {
			r.queueTask(func(ctx context.Context) { r.judge(ctx, old, p, made) })
		}
	case headroomv1.PodState_POD_STATE_REJECTED:
		made := r.scores.takePrediction(p)
		if synced {
			r.scores.countRejection(p.Reason)
		}
		missedBinding := made == nil && synced && was < headroomv1.PodState_POD_STATE_ADMITTED
		r.queueTask(func(ctx context.Context) {
			r.judge(ctx, p, p, made)
			if missedBinding {
				r.scores.countOutcome(Outcome{})
			}
		})
	}
}

func (r *Recorder) predictionFor(p *cluster.Pod) *prediction {
	now := r.cluster.Now()
	return &prediction{node: now.Get(p.Node), staleBefore: now.StaleBefore}
}

// judge compares a prediction, which may be nil, with what became of a pod. withSpec is the same pod at a time when it
// still had its Spec.
func (r *Recorder) judge(ctx context.Context, withSpec, p *cluster.Pod, made *prediction) {
	outcome := Outcome{Admitted: p.Fate != model.Rejected}
	if made == nil && outcome.Admitted {
		r.scores.countOutcome(outcome)
		return
	}
	incident := r.newIncident(headroomv1.IncidentKind_INCIDENT_KIND_REJECTION, p)
	predicted := made != nil
	if !predicted {
		made = r.predictionFor(p)
	}
	incident.Request = advice.KubeletRequest(withSpec)
	var before *model.Node
	if made.node != nil {
		before, incident.Advice = advice.BeforeAdmission(ctx, made.node, made.staleBefore, withSpec)
	}
	if predicted {
		outcome.Verdict = kubeletsVerdict(incident.GetAdvice())
		outcome.Basis = placement.BasisOf(made.node)
		incident.Predicted = outcome.Verdict
		incident.Basis = outcome.Basis
		r.scores.countOutcome(outcome)
	}
	wrong := outcome.Decided() && !outcome.Agreed()
	if before != nil && (wrong || !outcome.Admitted) {
		incident.NodeState = before.State()
	}
	if wrong {
		disagreement := proto.CloneOf(incident)
		disagreement.Kind = headroomv1.IncidentKind_INCIDENT_KIND_DISAGREEMENT
		r.queueIncident(disagreement)
	}
	if !outcome.Admitted {
		r.queueIncident(incident)
	}
}

// kubeletsVerdict returns what advice predicts of the kubelet. A refusal counts as a prediction only if the kubelet has
// the rule.
func kubeletsVerdict(advised *headroomv1.Advice) headroomv1.Verdict {
	if advised.GetVerdict() == headroomv1.Verdict_VERDICT_NO_FIT && advised.GetRejections()[0].GetKubeletReason() == "" {
		return headroomv1.Verdict_VERDICT_MAY_FAIL
	}
	return advised.GetVerdict()
}
