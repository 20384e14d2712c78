package extender

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
)

// filterOutcome is what filter makes of a pod at one moment. Each of its lists is in the order of the call's nodes.
type filterOutcome struct {
	*scheduling.Screening
	findings []*placement.Finding
	// enforced has the refusals that the scheduler is told of, and shadow has those that are only recorded.
	// Both have nil for every other node.
	enforced []*placement.Finding
	shadow   []*placement.Finding
	// modelled is set when some node that passes has a model of its kubelet.
	modelled bool
	// awaitsReport is set when a node's next report should end a refusal.
	awaitsReport bool
}

func (o *filterOutcome) anyNodePasses() bool { return slices.Contains(o.enforced, nil) }

// dependsOnOtherPods reports whether another pod's node could change the outcome in a way that the scheduler cannot see.
func (o *filterOutcome) dependsOnOtherPods() bool {
	dependsOnKubelet := o.Managed() && o.modelled
	return o.HoldCount() > 0 || dependsOnKubelet
}

// filter answers the verb of that name. A pod that cannot be judged passes on every node, unless the extender enforces
// for that pod and the cause lies with the cluster.
func (e *Extender) filter(ctx context.Context, body []byte) ([]byte, error) {
	args, err := decodeArgs(body)
	if err != nil {
		return nil, err
	}
	enforcing := e.enforcesForPod(args.pod)
	// Only a watch can tell when a pod that was let through has been bound.
	tracking := enforcing && e.cluster.Watching()
	watched := e.cluster.Watched(args.pod)
	if tracking {
		e.awaitPreviousPod(ctx, args.pod)
	}
	outcome, err := e.filterNodes(ctx, args)
	if tracking && err == nil {
		outcome, err = e.filterWhenCurrent(ctx, args, outcome)
	}
	if err != nil {
		e.metrics.unjudged.Inc()
		if enforcing && !errors.Is(err, service.ErrInvalid) {
			return json.Marshal(extenderv1.ExtenderFilterResult{Error: reasonPrefix + err.Error()})
		}
		noRefusals := make([]*placement.Finding, len(args.names))
		return encodeFilterResult(args, noRefusals), nil
	}
	if args.pod.HoldRef != nil && !outcome.HasPlace() {
		e.metrics.missingHolds.Inc()
	}
	e.metrics.countRefusals("filter", countRefused(outcome.enforced), countRefused(outcome.shadow))
	e.recordShadowRefusals(args, outcome.shadow)
	if tracking {
		e.assume(args, outcome, watched)
		e.noteOutcome(args, outcome)
	}
	return encodeFilterResult(args, outcome.enforced), nil
}

// filterNodes judges the call's nodes once, against the fleet as it stands.
func (e *Extender) filterNodes(ctx context.Context, args *extenderArgs) (*filterOutcome, error) {
	screening, err := e.newScreening(args.pod)
	if err != nil {
		return nil, err
	}
	findings, err := screening.Judge(ctx, args.names, placement.WithoutAlignment)
	if err != nil {
		return nil, err
	}
	outcome := &filterOutcome{
		Screening: screening,
		findings:  findings,
		enforced:  make([]*placement.Finding, len(findings)),
		shadow:    make([]*placement.Finding, len(findings)),
	}
	enforcing := e.enforcesForPod(args.pod)
	for i, found := range findings {
		switch {
		case !e.refuses(found):
			if found.Verdict == reason.Fits || found.Verdict == reason.MayFail {
				outcome.modelled = true
			}
		case enforcing && e.enforcesOnNode(screening, args.names[i], args.labelsOf(i)):
			outcome.enforced[i] = found
			outcome.awaitsReport = outcome.awaitsReport || found.Transient()
		default:
			outcome.shadow[i] = found
		}
	}
	return outcome, nil
}

func countRefused(refusals []*placement.Finding) (count int) {
	for _, refusal := range refusals {
		if refusal != nil {
			count++
		}
	}
	return count
}
