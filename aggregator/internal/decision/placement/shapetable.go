package placement

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// shapeTable is what a fleet's nodes decide on one pod shape, apart from the rules. It is a shortcut in two ways.
// Nodes whose resource managers and devices are in the same state share one decision. And each column keeps a node's
// result until that node changes. Property tests compare both with asking every node.
//
// It is not safe for concurrent use.
type shapeTable struct {
	key shapeKey
	// pod and clusterResources are those of the question that has borrowed the table.
	pod              *workload.PodSet
	clusterResources *nodefit.ClusterResources

	decisions map[nodeSignature]*sharedDecision
	// byNUMAFree shares a decision among nodes with different signatures that have enough free on the same NUMA nodes.
	byNUMAFree *kubelet.AnswerCache[*sharedDecision]
	freeReader *kubelet.FreeReader
	sequences  map[nodeSignature]*copySequence
	// decisionCount counts the decisions in the three fields above, and countAtLastCheck is its value when ctx was last checked.
	decisionCount, countAtLastCheck int
	// refusals has each kind of refusal once, by its refusalID less 1.
	refusals   []reason.Refusal
	refusalIDs map[reason.Refusal]refusalID

	// firstCopies serves advice, and copyCounts serves gangs. verdicts and findings serve the extender's filter and prioritize.
	firstCopies map[Strategy]*index.Column[firstCopy]
	copyCounts  index.Column[copyCount]
	verdicts    index.Column[*Finding]
	findings    index.Column[*Finding]
	// keptByColumns bounds the decisions that only the columns still refer to.
	keptByColumns int
}

func newShapeTable(key shapeKey) *shapeTable {
	return &shapeTable{
		key:         key,
		decisions:   map[nodeSignature]*sharedDecision{},
		sequences:   map[nodeSignature]*copySequence{},
		refusalIDs:  map[reason.Refusal]refusalID{},
		firstCopies: map[Strategy]*index.Column[firstCopy]{},
	}
}

// nodeSignature is equal for nodes that decide alike on a pod, apart from the scheduler's rules and their totals.
type nodeSignature struct {
	kubelet model.Signature
	// devices is zero for a pod that asks for no class or claim.
	devices     model.Signature
	sample      bool
	approximate bool
}

func (t *shapeTable) signatureOf(row *index.Row) nodeSignature {
	signature := nodeSignature{kubelet: row.KubeletSignature, sample: row.Sample, approximate: row.Approximate}
	if len(t.pod.Requests) > 0 {
		signature.devices = row.DeviceSignature
	}
	if t.pod.BySelectors != nil {
		signature.devices = model.SignatureOf(row.Node.Devices.Signature(row.Modelled, t.pod.BySelectors...))
	}
	return signature
}

// sharedDecision is the decision of several nodes on one pod, apart from their totals.
type sharedDecision struct {
	nodefit.Decision
	// sample is set if the node on which the decision was made is a sample node.
	sample bool
	// score lacks the strategy's part, which depends on a node's totals.
	score score
	// refusal is set if the decision has exactly one refusal.
	refusal refusalID
}

// exactDecision returns a decision that has the node's own verdict, score, doubts and refusals.
func (t *shapeTable) exactDecision(row *index.Row) *sharedDecision {
	signature := t.signatureOf(row)
	if known := t.decisions[signature]; known != nil {
		return known
	}
	own := func() *sharedDecision { return t.decisionBySignature(row) }
	decision := t.decisionIgnoringAmounts(row)
	switch {
	case decision.sample != row.Sample || len(decision.Refusals) > 1:
		decision = own()
	case decision.Verdict == reason.NoFit && t.canShareByNUMAFree(row):
		// A refusal gives the amount that the node has, so it is shared only among nodes that have the same.
		decision = t.byNUMAFree.AnswerAlikeIn(decision.Refusals[0].Resource, &row.NUMAFree, own)
		if decision.sample != row.Sample {
			decision = own()
		}
	}
	t.decisions[signature] = decision
	return decision
}

// decisionIgnoringAmounts is like exactDecision, but the amounts that the node has in its refusals may be another node's.
func (t *shapeTable) decisionIgnoringAmounts(row *index.Row) *sharedDecision {
	if !t.canShareByNUMAFree(row) {
		return t.decisionBySignature(row)
	}
	return t.byNUMAFree.Answer(&row.NUMAFree, func() *sharedDecision { return t.decisionBySignature(row) })
}

// decisionIgnoringScore is like decisionIgnoringAmounts, but the score may be another node's too.
func (t *shapeTable) decisionIgnoringScore(row *index.Row) *sharedDecision {
	if !t.canShareByNUMAFree(row) {
		return t.decisionBySignature(row)
	}
	return t.byNUMAFree.Verdict(&row.NUMAFree, func() *sharedDecision { return t.decisionBySignature(row) })
}

func (t *shapeTable) canShareByNUMAFree(row *index.Row) bool {
	return len(t.pod.Requests) == 0 && t.key.alignment == (kubelet.Alignment{}) && !row.Approximate
}

// decisionBySignature returns the decision of the node's signature, and makes it if there is none yet.
func (t *shapeTable) decisionBySignature(row *index.Row) *sharedDecision {
	signature := t.signatureOf(row)
	if known := t.decisions[signature]; known != nil {
		return known
	}
	state := nodefit.New(row.Node, t.key.alignment)
	decision := state.Admit(t.pod, t.clusterResources, kubelet.Options{IgnoreTotals: true})
	shared := &sharedDecision{
		Decision: decision.WithoutState(),
		sample:   row.Sample,
	}
	if decision.Verdict != reason.NoFit {
		shared.score = scoreWithoutStrategy(rules.NodeInfo{Node: row.Node}, t.pod, &decision)
	} else if len(decision.Refusals) == 1 {
		shared.refusal = t.idOf(decision.Refusals[0])
	}
	t.decisions[signature] = shared
	t.decisionCount++
	return shared
}

// checkContext returns the error of ctx. It looks only after a decision has been made, since all else is quick.
func (t *shapeTable) checkContext(ctx context.Context) error {
	if t.decisionCount == t.countAtLastCheck {
		return nil
	}
	t.countAtLastCheck = t.decisionCount
	return ctx.Err()
}

// refusalID stands for the refusals in a table that differ only in how much the node has. 0 stands for none.
type refusalID int32

func (t *shapeTable) idOf(refusal reason.Refusal) refusalID {
	kind := withoutNodeDetails(refusal)
	if t.refusalIDs[kind] == 0 {
		t.refusals = append(t.refusals, kind)
		t.refusalIDs[kind] = refusalID(len(t.refusals))
	}
	return t.refusalIDs[kind]
}

func (t *shapeTable) refusal(id refusalID) reason.Refusal { return t.refusals[id-1] }

func (t *shapeTable) firstCopiesUnder(strategy Strategy) *index.Column[firstCopy] {
	if strategy == LeastFragmentation {
		return &index.Column[firstCopy]{} // That score depends on all of the fleet's pods, so it cannot be kept.
	}
	if t.firstCopies[strategy] == nil {
		t.firstCopies[strategy] = &index.Column[firstCopy]{}
	}
	return t.firstCopies[strategy]
}

// cellsPerDecision is about how many cells of a column take as much memory as one decision.
const cellsPerDecision = 24

// size returns about how much memory the table takes, counted in decisions.
func (t *shapeTable) size() int {
	cells := len(t.decisions) + len(t.copyCounts.Values()) + len(t.verdicts.Values()) + len(t.findings.Values())
	for _, column := range t.firstCopies {
		cells += len(column.Values())
	}
	return t.decisionCount + t.keptByColumns + cells/cellsPerDecision
}

// minSignatures is how many signatures a table may keep however small its fleet is.
const minSignatures = 64

// dropOldSignatures forgets all signatures once most of them must be of states that no node is in any more.
// The columns keep their values, so only the nodes that change later are decided again.
func (t *shapeTable) dropOldSignatures() {
	nodes := max(len(t.copyCounts.Values()), len(t.verdicts.Values()), len(t.findings.Values()))
	for _, column := range t.firstCopies {
		nodes = max(nodes, len(column.Values()))
	}
	if nodes == 0 || max(len(t.decisions), len(t.sequences)) <= 2*nodes+minSignatures {
		return
	}
	t.keptByColumns = min(nodes, t.keptByColumns+t.decisionCount)
	t.decisionCount = 0
	t.decisions = map[nodeSignature]*sharedDecision{}
	t.sequences = map[nodeSignature]*copySequence{}
	t.byNUMAFree = nil
	t.freeReader = nil
}
