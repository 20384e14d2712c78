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
	// Reason is short, and is the same for all nodes with the same problem.
	Reason string
	// Permanent is set when ending the node's pods would not help.
	Permanent bool
	// Passing is set for a doubt that can end as the node's report catches up.
	Passing bool
	// Stale is set when the node's exporter is silent.
	Stale bool
	// Alignment is the alignment part of the node's score.
	Alignment float64
}

var (
	noKubeletModel = &Finding{Reason: "no exporter describes the kubelet"}
	silentExporter = &Finding{Verdict: mayFail, Stale: true, Reason: "may fail, since the node's exporter is silent"}
)

// ExtenderCheck judges only what a scheduler cannot: the kubelet's resource managers, and the room that holds keep.
// It applies none of the rules, because the scheduler has applied those, and its knowledge of the cluster may be fresher.
// It is not safe for concurrent use.
type ExtenderCheck struct {
	spec *headroomv1.PodSpec
	// withoutClaims is the pod as a kubelet sees it. The pod's claims matter only where they compete with a hold.
	withoutClaims *workload.PodSet
	// findings has each distinct finding once, so that callers can compare findings by pointer.
	findings map[Finding]*Finding
}

// NewExtenderCheck takes a spec that has passed manifest.Check.
func NewExtenderCheck(spec *headroomv1.PodSpec) (*ExtenderCheck, error) {
	pod, err := workload.New(model.EncodeResources(spec).Spec())
	if err != nil {
		return nil, err
	}
	return &ExtenderCheck{spec: spec, withoutClaims: pod, findings: map[Finding]*Finding{}}, nil
}

// Managed reports whether a resource manager could have a say on the pod, on some node.
func (c *ExtenderCheck) Managed() bool { return c.withoutClaims.Shape.Managed() }

// ClaimsCompeteWithHolds reports whether the pod's ResourceClaims may compete with holds for multi-node devices.
func (c *ExtenderCheck) ClaimsCompeteWithHolds(snapshot cache.Snapshot) bool {
	return snapshot.MultiNodeHeld && len(c.spec.GetClaims()) > 0
}

// Nodes returns a finding for each name. It fails only when ctx ends.
func (c *ExtenderCheck) Nodes(ctx context.Context, f Fleet, names []string) ([]*Finding, error) {
	bySignature := map[unique.Handle[string]]*Finding{}
	var lookup *index.NameLookup
	if len(names) > 1 && f.Shapes != nil {
		known := f.Shapes.borrow(c.withoutClaims, kubelet.Alignment{})
		defer f.Shapes.giveBack(known)
		known.dropUnusedFindings(f.Index)
		bySignature = known.findings
		lookup = &f.Shapes.nodes
	}
	byNUMAFree := kubelet.NewAnswerCache[*Finding](c.withoutClaims.Shape)
	claimsCompete := c.ClaimsCompeteWithHolds(f.Snapshot)
	findings := make([]*Finding, len(names))
	for i, entry := range lookup.Named(f.Index, names) {
		if i%256 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		needsOwnFinding := claimsCompete || entry.HasHeldPods || !entry.Modelled || entry.StaleAt(f.StaleBefore)
		if needsOwnFinding {
			findings[i] = c.Node(f, entry.Node)
			continue
		}
		findings[i] = byNUMAFree.Answer(&entry.NUMAFree, func() *Finding {
			if bySignature[entry.KubeletSignature] == nil {
				bySignature[entry.KubeletSignature] = c.Node(f, entry.Node)
			}
			return bySignature[entry.KubeletSignature]
		})
	}
	return findings, nil
}

// Node judges one node. The node may be nil, or a variant of one of the fleet's nodes.
func (c *ExtenderCheck) Node(f Fleet, node *model.Node) *Finding {
	if node == nil {
		return c.withoutModel()
	}
	pod := c.withoutClaims
	competesWithHolds := node.HasHeldPods() || c.ClaimsCompeteWithHolds(f.Snapshot)
	if competesWithHolds {
		pod = c.withClaims(f.Snapshot)
	}
	state := nodefit.New(node, kubelet.Alignment{})
	decision := state.Admit(pod, nodefit.NewClusterResources(f.Snapshot), kubelet.Options{IgnoreTotals: !competesWithHolds})
	refusedForGood := decision.Verdict == noFit && decision.Refusals[0].Permanent
	restsOnStaleReport := node.StaleAt(f.StaleBefore) && node.Kubelet != nil && node.Kubelet.Grants(pod.Shape)
	finding := Finding{Verdict: decision.Verdict, Alignment: alignmentScore(node, pod, &decision)}
	switch {
	case restsOnStaleReport && !refusedForGood:
		return silentExporter
	case decision.Verdict == noFit:
		finding.Reason = decision.Refusals[0].Wanting()
		finding.Permanent = refusedForGood
		if competesWithHolds {
			finding.Reason += " beside what is held"
		}
	case node.Kubelet == nil:
		return c.withoutModel()
	case decision.Verdict == mayFail:
		doubt := decision.Doubts[0]
		finding.Reason = "may fail, " + shortDoubt(doubt)
		// A report that catches the kubelet starting or ending a pod leaves the state unknown until the next report.
		finding.Passing = doubt.Cause == inFlight || doubt.Cause == headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN
	}
	if c.findings[finding] == nil {
		c.findings[finding] = &finding
	}
	return c.findings[finding]
}

// withoutModel is the finding on a node whose kubelet is unknown. A pod that no resource manager would look at passes.
func (c *ExtenderCheck) withoutModel() *Finding {
	if c.Managed() {
		return noKubeletModel
	}
	return &Finding{Verdict: fits, Alignment: FullScore}
}

func (c *ExtenderCheck) withClaims(snapshot cache.Snapshot) *workload.PodSet {
	spec := proto.CloneOf(c.spec)
	spec.UnmodelledFeatures = nil
	pod, err := workload.New(spec)
	if err == nil {
		pod, err = pod.WithDevices(&workload.Names{Fleet: snapshot})
	}
	if err != nil {
		return c.withoutClaims // The pod names a class that the scheduler knows and the fleet does not know yet.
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
func (c *ExtenderCheck) Strategy(f Fleet, name string, strategy headroomv1.Strategy) float64 {
	row := f.Row(name)
	if row.Node == nil {
		return 0
	}
	var r Request
	r.setStrategy(strategy, f.Snapshot)
	return r.strategyScore(row.Node, load{totals: row.Totals()}, &nodefit.Decision{Shape: c.withoutClaims.Shape})
}
