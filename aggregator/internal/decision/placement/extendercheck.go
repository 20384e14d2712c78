package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// Finding is what one node has against a pod that a scheduler has found room for.
// It is the same for all nodes with the same problem, so that the scheduler can count nodes by reason.
type Finding struct {
	// Verdict is zero when nothing describes the node's kubelet.
	Verdict reason.Verdict
	// Refusal is zero unless the verdict is NoFit. It does not say how much the node has.
	Refusal reason.Refusal
	// BesideHolds is set on a refusal that counts what holds keep.
	BesideHolds bool
	// BesideUnbound is set on a refusal that counts pods that the scheduler has placed and not yet bound.
	BesideUnbound bool
	// Doubt is zero unless the verdict is MayFail.
	Doubt reason.DoubtKind
	// Alignment is the alignment part of the node's score.
	Alignment float64
}

// Stale reports whether the pod may fail because the node's exporter is silent.
func (f *Finding) Stale() bool { return f.Doubt == reason.DoubtStaleReport }

// Transient reports whether the doubt can end as the node's report catches up. A report that
// catches the kubelet starting or ending a pod leaves the state unknown until the next report.
func (f *Finding) Transient() bool {
	return f.Doubt == reason.DoubtPodsInFlight || f.Doubt == reason.DoubtStateUnknown
}

var (
	noKubeletModel = &Finding{}
	nothingToCheck = &Finding{Verdict: reason.Fits, Alignment: FullScore}
	silentExporter = &Finding{Verdict: reason.MayFail, Doubt: reason.DoubtStaleReport}
)

// ExtenderCheck judges only what a scheduler cannot: the kubelet's resource managers, and the room that holds keep.
// It applies none of the rules, because the scheduler has applied those, and its knowledge of the cluster may be fresher.
// It is not safe for concurrent use.
type ExtenderCheck struct {
	spec *model.PodSpec
	// withoutClaims is the pod as a kubelet sees it. The pod's claims matter only where they compete with a hold.
	withoutClaims *workload.PodSet
	// findings has each distinct finding once, so that callers can group findings by pointer.
	findings map[Finding]*Finding
}

// NewExtenderCheck returns the check for one pod.
func NewExtenderCheck(spec *model.PodSpec) (*ExtenderCheck, error) {
	pod, err := workload.New(spec.OnlyResources())
	if err != nil {
		return nil, err
	}
	return &ExtenderCheck{spec: spec, withoutClaims: pod, findings: map[Finding]*Finding{}}, nil
}

// Managed reports whether a resource manager could have a say on the pod, on some node.
func (c *ExtenderCheck) Managed() bool { return c.withoutClaims.Shape.Managed() }

// ClaimsCompeteWithHolds reports whether the pod's ResourceClaims may compete with holds for multi-node devices.
func (c *ExtenderCheck) ClaimsCompeteWithHolds(snapshot cache.Snapshot) bool {
	return snapshot.MultiNodeHeld && len(c.spec.Claims) > 0
}

// Detail says which fields of a Finding a caller reads.
type Detail int

const (
	// WithoutAlignment is quicker, since more nodes can share a finding. A finding's Alignment may then be another node's.
	WithoutAlignment Detail = iota
	// WithAlignment asks for every field.
	WithAlignment
)

// Nodes returns a finding for each name. It fails only when ctx ends.
func (c *ExtenderCheck) Nodes(ctx context.Context, f Fleet, names []string, detail Detail) ([]*Finding, error) {
	findings := make([]*Finding, len(names))
	if !c.ClaimsCompeteWithHolds(f.Snapshot) && !isSmallPartOf(&f, len(names)) {
		if err := c.fillFromTable(ctx, f, names, detail, findings); err != nil {
			return nil, err
		}
	}
	for i, name := range names {
		if findings[i] != nil {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		findings[i] = c.Node(f, f.Get(name))
	}
	return findings, nil
}

// fillFromTable sets the finding of each named node that shares its decision with others.
func (c *ExtenderCheck) fillFromTable(ctx context.Context, f Fleet, names []string, detail Detail, findings []*Finding) error {
	sharing := f.EmptySet()
	numbers := make([]int, len(names))
	for i, name := range names {
		numbers[i] = f.Number(name)
		if numbers[i] != index.NoNumber {
			sharing.Set(uint(numbers[i]))
		}
	}
	sharing.InPlaceDifference(f.Stale(f.StaleBefore))

	table := f.Shapes.borrow(c.withoutClaims, kubelet.Alignment{}, nodefit.NewClusterResources(f.Snapshot))
	defer f.Shapes.giveBack(table)
	byDecision := map[*sharedDecision]*Finding{}
	column := &table.verdicts
	decide := table.decisionIgnoringScore
	if detail == WithAlignment {
		column = &table.findings
		decide = table.decisionIgnoringAmounts
	}
	err := column.Fill(f.Index, sharing, func(row *index.Row) (*Finding, error) {
		switch {
		case row.HasHeldPods:
			return nil, nil
		case !row.Modelled:
			return c.withoutModel(), nil
		}
		decision := decide(row)
		if byDecision[decision] == nil {
			byDecision[decision] = c.findingOf(row.Node, c.withoutClaims, &decision.Decision, false)
		}
		return byDecision[decision], table.checkContext(ctx)
	})
	if err != nil {
		return err
	}
	for i, number := range numbers {
		if number != index.NoNumber && sharing.Test(uint(number)) {
			findings[i] = column.Values()[number]
		}
	}
	return nil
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

	refusedForGood := decision.Verdict == reason.NoFit && decision.Refusals[0].Permanent
	restsOnReport := node.Kubelet != nil && node.Kubelet.Grants(pod.Shape)
	switch {
	case restsOnReport && node.StaleAt(f.StaleBefore) && !refusedForGood:
		return silentExporter
	case node.Kubelet == nil && decision.Verdict != reason.NoFit:
		return c.withoutModel()
	}
	return c.findingOf(node, pod, &decision, competesWithHolds)
}

func (c *ExtenderCheck) findingOf(node *model.Node, pod *workload.PodSet, decision *nodefit.Decision, besideHolds bool) *Finding {
	finding := Finding{Verdict: decision.Verdict, Alignment: alignmentScore(node, pod, decision)}
	switch decision.Verdict {
	case reason.NoFit:
		finding.Refusal = decision.Refusals[0]
		finding.Refusal.Have = 0
		finding.BesideHolds = besideHolds
	case reason.MayFail:
		finding.Doubt = decision.Doubts[0].DoubtKind()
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
	return nothingToCheck
}

func (c *ExtenderCheck) withClaims(snapshot cache.Snapshot) *workload.PodSet {
	spec := *c.spec
	spec.UnmodelledFeatures = nil
	pod, err := workload.New(&spec)
	if err == nil {
		pod, err = pod.WithDevices(&workload.Names{Fleet: snapshot})
	}
	if err != nil {
		return c.withoutClaims // The pod names a class that the scheduler knows and the fleet does not know yet.
	}
	return pod
}

// Strategy returns a node's score by its totals.
func (c *ExtenderCheck) Strategy(f Fleet, name string, strategy Strategy) float64 {
	row := f.Row(name)
	if row.Node == nil {
		return 0
	}
	var r Request
	r.setStrategy(strategy, f.Snapshot)
	return r.strategyScore(row.Node, load{totals: row.Totals()}, &nodefit.Decision{Shape: c.withoutClaims.Shape})
}
