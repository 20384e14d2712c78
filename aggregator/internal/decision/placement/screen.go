package placement

import (
	"context"
	"strings"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Finding is what one node has against a pod that a scheduler has found room for.
type Finding struct {
	// Verdict is unspecified when nothing describes the node's kubelet.
	Verdict headroomv1.Verdict
	// Reason is short, and the same for all nodes with the same trouble.
	Reason string
	// Permanent is set when no pod's going would help.
	Permanent bool
	// Passing is set for a doubt that can end as the node's report catches up.
	Passing bool
	// Stale is set when the node's exporter is silent.
	Stale bool
	// Alignment is as in a Score.
	Alignment float64
}

var (
	unmodelled = &Finding{Reason: "no exporter describes the kubelet"}
	silent     = &Finding{Verdict: mayFail, Stale: true, Reason: "may fail, since the node's exporter is silent"}
)

// ExtenderCheck judges only what a scheduler cannot: the kubelet's resource managers,
// and the room that holds keep. It leaves the rest to the scheduler, whose
// knowledge of the cluster may be fresher.
type ExtenderCheck struct {
	// raw is the pod without its claims, which only a hold gives a reason to look at.
	raw   *workload.PodSet
	spec  *headroomv1.PodSpec
	asked map[Finding]*Finding
}

// NewExtenderCheck takes a spec that has passed manifest.Check. It is not safe for concurrent use.
func NewExtenderCheck(spec *headroomv1.PodSpec) (*ExtenderCheck, error) {
	raw, err := workload.New(model.EncodeResources(spec).Spec())
	return &ExtenderCheck{raw: raw, spec: spec, asked: map[Finding]*Finding{}}, err
}

// Managed reports whether a resource manager could have a say on the pod, on some node.
func (s *ExtenderCheck) Managed() bool { return s.raw.Shape.Managed() }

// ClaimsCompeteWithHolds reports whether the pod's ResourceClaims may compete with holds for devices that several nodes
// reach.
func (s *ExtenderCheck) ClaimsCompeteWithHolds(v cache.Snapshot) bool {
	return v.MultiNodeHeld && len(s.spec.GetClaims()) > 0
}

// Nodes returns a finding for each name. It fails only when ctx ends.
func (s *ExtenderCheck) Nodes(ctx context.Context, f Fleet, names []string) ([]*Finding, error) {
	byKind := map[unique.Handle[string]]*Finding{}
	var lookup *index.NameLookup
	if len(names) > 1 && f.Shapes != nil {
		kept := f.Shapes.borrow(s.raw, kubelet.Alignment{})
		defer f.Shapes.giveBack(kept)
		kept.dropUnusedFindings(f.Index)
		byKind = kept.findings
		lookup = &f.Shapes.nodes
	}
	findings := make([]*Finding, len(names))
	sieve := kubelet.NewAnswerCache[*Finding](s.raw.Shape)
	for i, row := range lookup.Named(f.Index, names) {
		needsOwnFinding := row.StaleAt(f.StaleBefore) || !row.Modelled || row.HasHeldPods || s.ClaimsCompeteWithHolds(f.Snapshot)
		if needsOwnFinding {
			findings[i] = s.Node(f, row.Node)
		} else {
			findings[i] = sieve.Answer(&row.NUMAFree, func() *Finding {
				if byKind[row.KubeletSignature] == nil {
					byKind[row.KubeletSignature] = s.Node(f, row.Node)
				}
				return byKind[row.KubeletSignature]
			})
		}
		if i%256 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return findings, nil
}

// Node judges one node, which may be nil or a variant of one of the fleet's.
func (s *ExtenderCheck) Node(f Fleet, node *model.Node) *Finding {
	if node == nil {
		return s.withoutModel()
	}
	pod := s.raw
	held := node.HasHeldPods() || s.ClaimsCompeteWithHolds(f.Snapshot)
	if held {
		pod = s.withDevices(f.Snapshot)
	}
	state := nodefit.New(node, kubelet.Alignment{})
	d := state.Admit(pod, nodefit.NewClusterResources(f.Snapshot), kubelet.Options{IgnoreTotals: !held})
	stale := node.StaleAt(f.StaleBefore) && node.Kubelet != nil && node.Kubelet.Grants(pod.Shape)
	found := Finding{Verdict: d.Verdict, Alignment: alignment(node, pod, &d)}
	switch {
	case stale && (d.Verdict != noFit || !d.Refusals[0].Permanent):
		return silent
	case d.Verdict == noFit:
		found.Reason = d.Refusals[0].Wanting()
		found.Permanent = d.Refusals[0].Permanent
		if held {
			found.Reason += " beside what is held"
		}
	case node.Kubelet == nil:
		return s.withoutModel()
	case d.Verdict == mayFail:
		// A report that catches the kubelet starting or ending a pod leaves the state unknown until the next.
		cause := d.Doubts[0].Cause
		found.Reason = "may fail, " + shortDoubt(d.Doubts[0])
		found.Passing = cause == inFlight || cause == headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN
	}
	if s.asked[found] == nil {
		s.asked[found] = &found
	}
	return s.asked[found]
}

// withoutModel lets a pod pass that no kubelet's managers would look at.
func (s *ExtenderCheck) withoutModel() *Finding {
	if s.Managed() {
		return unmodelled
	}
	return &Finding{Verdict: fits, Alignment: FullScore}
}

func (s *ExtenderCheck) withDevices(v cache.Snapshot) *workload.PodSet {
	spec := proto.CloneOf(s.spec)
	spec.UnmodelledFeatures = nil
	pod, err := workload.New(spec)
	if err == nil {
		pod, err = pod.WithDevices(&workload.Names{Fleet: v})
	}
	if err != nil {
		return s.raw // It names a class that the scheduler knows and the fleet does not yet.
	}
	return pod
}

// shortDoubt leaves out what differs from node to node, so that the scheduler can count nodes by reason.
func shortDoubt(d kubelet.Doubt) string {
	switch d.Cause {
	case headroomv1.DoubtCause_DOUBT_CAUSE_RANDOM_DEVICE_CHOICE:
		return "depending on which devices the kubelet picks"
	case inFlight:
		return "while other pods start or end"
	case headroomv1.DoubtCause_DOUBT_CAUSE_POLICY_UNKNOWN:
		return "since the kubelet's policy is unknown"
	case headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN:
		return "since the node's state is not fully known"
	case headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED:
		return "since the kubelet has a setting that is not modelled"
	}
	return "for " + strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(d.Cause.String(), "DOUBT_CAUSE_")), "_", " ")
}

// Strategy returns a node's score by its totals.
func (s *ExtenderCheck) Strategy(f Fleet, name string, strategy headroomv1.Strategy) float64 {
	row := f.Row(name)
	if row.Node == nil {
		return 0
	}
	var r Request
	r.setStrategy(strategy, f.Snapshot)
	return r.strategyScore(row.Node, load{totals: row.Totals()}, &nodefit.Decision{Shape: s.raw.Shape})
}
