package capacity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	defaultMoves, maxMoves = 10, 1000
	// maxPlans is how many sets of moves are put to the full test.
	maxPlans = 50
)

// roomMaker is one search.
type roomMaker struct {
	placement.Fleet
	*movers
	request *headroomv1.PlacementRequest
	// one is a single copy of the pod that room is made for.
	one   *headroomv1.PodSpec
	asks  []kubelet.Request
	limit int
	plans int
	// sawUnevaluated is set once some room was unsure only because a rule was not evaluated.
	// A second search then counts such room too, and has allowUnevaluated set.
	sawUnevaluated, allowUnevaluated bool
}

// MakeRoom takes a request that has passed manifest.Check. budgetsOf returns the disruption budgets that cover a pod.
func MakeRoom(ctx context.Context, f placement.Fleet, ask *headroomv1.MakeRoomRequest, budgetsOf func(pod string) []*Budget) (*headroomv1.MovePlan, error) {
	request := ask.GetRequest()
	f, notes := withoutSilent(f)
	m := &roomMaker{
		Fleet:   f,
		movers:  newMovers(f, budgetsOf),
		request: request,
		limit:   cmp.Or(int(ask.GetMaxMoves()), defaultMoves),
	}
	switch {
	case m.limit < 0 || m.limit > maxMoves:
		return nil, badf("maxMoves: %d is not between 1 and the limit of %d", m.limit, maxMoves)
	case len(request.GetPods())+len(request.GetGangs()) != 1:
		return nil, badf("request: room is made for one pod, which may have a count, or one gang")
	case len(request.GetGangs()) == 1:
		m.one = proto.CloneOf(request.GetGangs()[0].GetWorkers())
	default:
		m.one = proto.CloneOf(request.GetPods()[0])
	}
	m.asks = workload.NewPod("", m.one).Requests
	m.one.Count = 1
	m.one.EveryNode = false
	advice, err := advise(ctx, f, request)
	if err != nil || placed(advice) {
		return &headroomv1.MovePlan{Advice: advice, Warnings: notes}, err
	}
	best, err := m.search(ctx)
	if err == nil && best == nil && m.sawUnevaluated {
		m.allowUnevaluated = true
		m.plans = 0
		best, err = m.search(ctx)
	}
	if err != nil {
		return nil, err
	}
	if best == nil {
		best = &headroomv1.MovePlan{Advice: advice, Warnings: append([]string{fmt.Sprintf("no way was found with at most %d moves", m.limit)}, m.warnings()...)}
	}
	best.Warnings = append(best.Warnings, notes...)
	return best, nil
}

// search returns the shortest plan that it finds, or nil.
func (m *roomMaker) search(ctx context.Context) (*headroomv1.MovePlan, error) {
	var best *headroomv1.MovePlan
	for _, nodes := range m.domains() {
		plan, err := m.within(ctx, nodes)
		if err != nil {
			return nil, err
		}
		if plan != nil {
			best = plan
			m.limit = len(plan.GetMoves()) - 1
		}
		if m.limit == 0 || m.plans >= maxPlans {
			break
		}
	}
	return best, nil
}

// domains returns the sets of nodes of which the request must lie in one, the emptiest first.
func (m *roomMaker) domains() (domains [][]string) {
	eligible := func(names []string) []string {
		candidates := m.request.GetOptions().GetCandidates()
		return slices.DeleteFunc(names, func(name string) bool { return len(candidates) > 0 && !slices.Contains(candidates, name) })
	}
	for _, gang := range m.request.GetGangs() {
		level := gang.GetRequiredLevel()
		for _, c := range gang.GetConstraints() {
			if c.GetHard() && c.GetType() != headroomv1.Distribution_DISTRIBUTION_SPREAD {
				level = cmp.Or(level, c.GetLevel())
			}
		}
		for _, t := range m.Topologies.List() {
			if level == "" || t.Depth(level) <= 0 || cmp.Or(gang.GetTopology(), t.Name) != t.Name {
				continue
			}
			tree := m.Topologies.Tree(t)
			for _, unit := range tree.Units[t.Depth(level)] {
				var names []string
				for _, leaf := range tree.Nodes()[unit.FirstLeaf:unit.EndLeaf] {
					names = append(names, leaf.Name)
				}
				domains = append(domains, eligible(names))
			}
			slices.SortStableFunc(domains, func(a, b []string) int { return cmp.Compare(m.nearness(b...), m.nearness(a...)) })
			return domains
		}
	}
	var names []string
	for node := range m.From("") {
		names = append(names, node.Name)
	}
	return [][]string{eligible(names)}
}

// within returns the first plan that holds up, or nil.
func (m *roomMaker) within(ctx context.Context, names []string) (*headroomv1.MovePlan, error) {
	// Nodes that come near to having room by their totals are tried first, and not too many of them.
	nearness := map[string]float64{}
	for _, name := range names {
		nearness[name] = m.nearness(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(nearness[b], nearness[a]) })
	names = names[:min(len(names), max(200, 4*m.limit))]
	for m.plans < maxPlans {
		chosen, err := m.choose(ctx, names)
		if err != nil || chosen == nil {
			return nil, err
		}
		m.plans++
		if plan, err := m.verify(ctx, chosen); plan != nil || err != nil {
			return plan, err
		}
	}
	return nil, nil
}

// choose adds the cheapest room for one more pod until the request is placed. It returns the pods to move, by node.
func (m *roomMaker) choose(ctx context.Context, names []string) (map[string][]*model.Pod, error) {
	chosen := map[string][]*model.Pod{}
	options := map[string][]*model.Pod{}
	for moves, changed := 0, names; ; {
		var best string
		for _, name := range names {
			if slices.Contains(changed, name) || !m.allowed(chosen, options[name]) {
				var err error
				options[name], err = m.oneMore(ctx, m.Get(name), chosen)
				if err != nil {
					return nil, err
				}
			}
			if options[name] != nil && (best == "" || len(options[name]) < len(options[best])) {
				best = name
			}
		}
		moves += len(options[best])
		if best == "" || moves > m.limit {
			return nil, nil
		}
		chosen[best] = append(chosen[best], options[best]...)
		changed = []string{best}
		if advice, err := advise(ctx, m.vacated(chosen), m.request); err != nil || placed(advice) {
			return chosen, err
		}
	}
}

func (m *roomMaker) vacated(chosen map[string][]*model.Pod) placement.Fleet {
	f := m.Fleet
	nodes := map[string]*model.Node{}
	for name, pods := range chosen {
		nodes[name] = m.Get(name).WithoutPods()(pods)
	}
	f.Snapshot = f.WithNodes(nodes)
	return f
}

func (m *roomMaker) room(ctx context.Context, node *model.Node) (int32, error) {
	f := m.Fleet
	f.Snapshot = f.WithNodes(map[string]*model.Node{node.Name: node})
	request, err := placement.NewRequest(f, &headroomv1.PlacementRequest{
		Pods:           []*headroomv1.PodSpec{m.one},
		ResourceClaims: m.request.GetResourceClaims(),
		Options:        &headroomv1.PlacementOptions{Candidates: []string{node.Name}, Alignment: m.request.GetOptions().GetAlignment()},
	})
	if err != nil {
		return 0, badInput{err}
	}
	fits, err := placement.CountFits(ctx, request)
	if err != nil {
		return 0, err
	}
	room := fits.GetPods()[0]
	if room.GetPossible() == room.GetCount() {
		return room.GetCount(), nil
	}
	onlyUnevaluated := !slices.ContainsFunc(room.GetNodes()[0].GetDoubts(), func(doubt *headroomv1.Doubt) bool {
		return !workload.IsUnevaluated(doubt.GetCause())
	})
	m.sawUnevaluated = m.sawUnevaluated || onlyUnevaluated
	if onlyUnevaluated && m.allowUnevaluated {
		return room.GetPossible(), nil
	}
	return room.GetCount(), nil
}

// oneMore returns few pods, beside those chosen, without which a node is sure to take one more copy. It returns nil if there are none.
func (m *roomMaker) oneMore(ctx context.Context, node *model.Node, chosen map[string][]*model.Pod) ([]*model.Pod, error) {
	without := node.WithoutPods()
	gone := chosen[node.Name]
	now, failure := m.room(ctx, without(gone))
	helps := func(pods []*model.Pod) bool {
		room, err := m.room(ctx, without(slices.Concat(gone, pods)))
		failure = cmp.Or(failure, err)
		return room > now
	}
	pods, err := m.movable(ctx, node)
	pods = slices.DeleteFunc(pods, func(p *model.Pod) bool { return slices.Contains(gone, p) || !m.allowed(chosen, []*model.Pod{p}) })
	if err != nil || len(pods) == 0 || !helps(pods) {
		return nil, cmp.Or(err, failure)
	}
	// pods has the smallest first. One alone is best, and else the small ones are spared while they can be.
	if at := slices.IndexFunc(pods, func(p *model.Pod) bool { return helps([]*model.Pod{p}) }); at >= 0 {
		return pods[at : at+1], failure
	}
	for i := 0; i < len(pods); i++ {
		if fewer := slices.Delete(slices.Clone(pods), i, i+1); helps(fewer) {
			pods = fewer
			i = i - 1
		}
	}
	if !m.allowed(chosen, pods) {
		m.stays[pods[len(pods)-1]] = overBudget
		return m.oneMore(ctx, node, chosen)
	}
	return pods, failure
}

// verify places the moved pods on the fleet as it stands, but off the nodes that
// are being cleared and those that the request is to have. If one has no sure place, it stays from now on.
func (m *roomMaker) verify(ctx context.Context, chosen map[string][]*model.Pod) (*headroomv1.MovePlan, error) {
	own, err := advise(ctx, m.vacated(chosen), m.request)
	if err != nil {
		return nil, err
	}
	taken := slices.Collect(maps.Keys(chosen))
	for _, p := range own.GetPlacements() {
		taken = append(taken, p.GetNode())
	}
	slices.Sort(taken)
	taken = slices.Compact(taken)
	type mover struct {
		pod  *model.Pod
		spec *headroomv1.PodSpec
		from string
	}
	var all []mover
	for _, name := range taken {
		for _, pod := range chosen[name] {
			all = append(all, mover{pod, keptOff(specOf(m.Get(name), pod), taken), name})
		}
	}
	slices.SortStableFunc(all, func(a, b mover) int { return slices.Compare(new(sizeOf(b.spec))[:], new(sizeOf(a.spec))[:]) })
	request := &headroomv1.PlacementRequest{}
	for _, one := range all {
		request.Pods = append(request.Pods, one.spec)
	}
	moved, err := advise(ctx, m.Fleet, request)
	if err != nil {
		return nil, err
	}
	plan := &headroomv1.MovePlan{Advice: own, Warnings: moved.GetWarnings()}
	for i, one := range all {
		at := slices.IndexFunc(moved.GetPlacements(), func(p *headroomv1.Placement) bool { return int(p.GetRank()) == i })
		if at < 0 || moved.GetPlacements()[at].GetVerdict() != headroomv1.Verdict_VERDICT_FITS {
			m.stays[one.pod] = noPlace
			return nil, nil
		}
		plan.Moves = append(plan.Moves, &headroomv1.Move{
			Namespace: one.spec.GetNamespace(),
			Pod:       one.spec.GetName(),
			Workload:  one.pod.Workload,
			From:      one.from,
			To:        moved.GetPlacements()[at].GetNode(),
		})
	}
	return plan, nil
}

// keptOff changes a spec so that it avoids some nodes.
func keptOff(spec *headroomv1.PodSpec, nodes []string) *headroomv1.PodSpec {
	if len(spec.GetNodeAffinity()) == 0 && len(nodes) > 0 {
		spec.NodeAffinity = []*headroomv1.NodeSelectorTerm{{}}
	}
	for _, term := range spec.GetNodeAffinity() {
		for _, node := range nodes {
			term.MatchFields = append(term.MatchFields, &headroomv1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: "NotIn", Values: []string{node}})
		}
	}
	return spec
}

// nearness is how many copies some nodes' free totals come to, with parts of one counted.
func (m *roomMaker) nearness(names ...string) (sum float64) {
	for _, name := range names {
		least := float64(model.MaxPods)
		for _, ask := range m.asks {
			total, _ := m.Get(name).Setting.Totals.Find(ask.Resource)
			least = min(least, float64(total.Allocatable-total.Least)/float64(ask.Amount))
		}
		sum += least
	}
	return sum
}
