package incidents

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// score is called with a bound pod before the fleet has the pod's new state. old is nil for a new pod.
func (r *Recorder) score(old, p *cluster.Pod) {
	sameState := old != nil && old.State() == p.State()
	if p.IsMirror() || sameState {
		return
	}
	// A pod from the watch's first list changed its state at an unknown time.
	synced := r.cluster.CheckSynced() == nil
	was := cluster.PodUnscheduled
	if old != nil {
		was = old.State()
	}
	switch p.State() {
	case cluster.PodBound:
		seenBinding := synced && r.cluster.Lost() == nil && was == cluster.PodUnscheduled
		if seenBinding {
			r.scores.setPrediction(p, r.predictionFor(p))
		}
	case cluster.PodAdmitted:
		made := r.scores.takePrediction(p)
		// What a kubelet says of a pod that is being deleted tells nothing of its admission.
		terminating := p.Fate == model.Terminating || old != nil && old.Fate == model.Terminating
		seenAdmission := synced && was < cluster.PodAdmitted && !terminating
		if seenAdmission {
			r.queueTask(func(ctx context.Context) { r.judge(ctx, old, p, made) })
		}
	case cluster.PodRejected:
		made := r.scores.takePrediction(p)
		if synced {
			r.scores.countRejection(p.Reason)
		}
		missedBinding := made == nil && synced && was < cluster.PodAdmitted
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
// still had its PendingSpec.
func (r *Recorder) judge(ctx context.Context, withSpec, p *cluster.Pod, made *prediction) {
	outcome := Outcome{Admitted: p.Fate != model.Rejected}
	if made == nil && outcome.Admitted {
		r.scores.countOutcome(outcome)
		return
	}
	incident := r.newIncident(Rejection, p)
	predicted := made != nil
	if !predicted {
		made = r.predictionFor(p)
	}
	incident.Spec = advice.KubeletSpec(withSpec)
	if made.node != nil {
		incident.NodeBefore, incident.Advice = advice.BeforeAdmission(ctx, made.node, made.staleBefore, withSpec)
	}
	if predicted {
		outcome.Verdict = kubeletsVerdict(incident.Advice)
		outcome.Basis = placement.BasisOf(made.node)
		incident.Predicted = outcome.Verdict
		incident.Basis = outcome.Basis
		r.scores.countOutcome(outcome)
	}
	wrong := outcome.Decided() && !outcome.Agreed()
	if wrong {
		disagreement := *incident
		disagreement.Kind = Disagreement
		r.queueIncident(&disagreement)
	}
	if !outcome.Admitted {
		r.queueIncident(incident)
	}
}

// kubeletsVerdict returns what advice, which may be nil, predicts of the kubelet. A refusal
// counts as a prediction only if the kubelet has the rule.
func kubeletsVerdict(advised *placement.Advice) reason.Verdict {
	if advised == nil {
		return 0
	}
	if advised.Verdict == reason.NoFit && advised.Rejections[0].KubeletReason == "" {
		return reason.MayFail
	}
	return advised.Verdict
}
