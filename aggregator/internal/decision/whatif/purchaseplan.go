package whatif

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

const (
	hoursPerMonth = 730
	// maxOptions is how many ways to meet a demand a plan lists.
	maxOptions = 4
	// maxPlannedPods is below the most pods that one placement request may have, because the pods of a failed unit are added.
	maxPlannedPods = 80_000
	// maxOutageWork limits the units that are tried beside the largest, times the nodes and the pods that each try handles.
	maxOutageWork = 100_000
	// anyNodeType lets a search buy nodes of several types.
	anyNodeType = -1
)

// PurchaseQuery asks which nodes to buy, so that some demand has a place.
type PurchaseQuery struct {
	// Days is how far the plan looks ahead. Each projection of Growth has an entry for today and for each of these days.
	Days    int
	Growth  []Growth
	Waiting []WaitingWork
	Planned placement.Query
	// Survive is "node", a topology level such as "rack", or empty. The demand must still fit when one such node or unit fails.
	Survive string
	// Like names nodes of the types to choose from, and Described has types that the fleet need not have.
	Like      []string
	Described []*model.Report
	// Prices may be nil.
	Prices *model.Prices
}

// WaitingWork is a workload that has not started.
type WaitingWork struct {
	Name string
	workload.Workload
}

// PurchasePlan is the answer to a PurchaseQuery.
type PurchasePlan struct {
	Verdict reason.Verdict
	// Doubts is why the verdict is MayFail.
	Doubts []reason.Doubt
	// NeededOn is the day, counted from today, on which the fleet stops being enough. It is nil if the fleet lasts.
	NeededOn *int
	// Options has the cheapest first or, without prices, the one with the fewest nodes.
	Options []PurchaseOption
	// Pods counts the pods of each source but Displaced, at the expected growth.
	Pods map[DemandSource]int
	// Losses names the units whose loss was tried.
	Losses []string
	// UntriedUnits counts the units whose loss was not tried, because the fleet is too large.
	UntriedUnits int
	// Unserved has the work that has no place in the fleet and fits on no type. The options leave it out.
	Unserved []UnservedWork
	Warnings []reason.Warning
}

// UnservedWork is work that no purchase helps.
type UnservedWork struct {
	Source DemandSource
	Name   string
}

// PurchaseOption is nodes with which the demand was placed.
type PurchaseOption struct {
	Nodes   []PlannedNodes
	Verdict reason.Verdict
	Doubts  []reason.Doubt
	// CostPerMonth is nil unless every type has a price.
	CostPerMonth *float64
	counts       []int
}

// PlannedNodes is some nodes of one type. Low and High are the counts for the two ends of the growth's range.
type PlannedNodes struct {
	Type             string
	Size             amount.Map
	DeviceModels     []string
	Count, Low, High int
	// NeededOn is the day on which the first of the nodes is needed, at the expected growth. It is nil if Count is 0.
	NeededOn *int
}

// PlanPurchase says which nodes to buy and by when. It checks each option by placing the whole demand.
func PlanPurchase(ctx context.Context, fleet placement.Fleet, query PurchaseQuery) (*PurchasePlan, error) {
	searches, err := newGrowthSearches(fleet, query)
	if err != nil {
		return nil, err
	}
	expected := searches.expected
	plan := &PurchasePlan{Pods: map[DemandSource]int{}, Warnings: staleNodeWarnings(fleet)}
	for _, item := range expected.items {
		plan.Pods[item.source] += item.pods
	}
	if pods := wholeDemand(searches.high.items...).podCount(); pods > maxPlannedPods {
		return nil, badInputf("the demand comes to %d pods, and a plan can place %d; plan for an earlier date", pods, maxPlannedPods)
	}
	plan.Options, err = searches.options(ctx)
	if err != nil {
		return nil, err
	}
	unplaced, err := expected.unplacedWithoutPurchase(ctx)
	if err != nil {
		return nil, err
	}
	for _, ofCase := range unplaced {
		plan.NeededOn = earlierDay(plan.NeededOn, ofCase.firstDay())
	}
	counts := make([]int, len(expected.types))
	if len(plan.Options) > 0 {
		counts = plan.Options[0].counts
	}
	plan.Verdict, plan.Doubts, err = expected.verdict(ctx, counts)
	if err != nil {
		return nil, err
	}
	for _, lost := range expected.outages(counts)[1:] {
		plan.Losses = append(plan.Losses, lost.unit)
	}
	plan.Losses = sets.List(sets.New(plan.Losses...).Insert(expected.otherUnits...))
	plan.UntriedUnits = len(expected.domains.otherUnits) - len(expected.otherUnits)
	plan.Unserved = expected.unservedWork()
	if plan.UntriedUnits > 0 || len(plan.Unserved) > 0 {
		plan.Verdict = reason.MayFail
	}
	// Work that waits and fits on no type may be a mistake of its owner, so it only puts the plan in doubt.
	isNeeded := func(work UnservedWork) bool { return work.Source != Waiting }
	foundNoCounts := plan.NeededOn != nil && len(plan.Options) == 0
	if foundNoCounts || slices.ContainsFunc(plan.Unserved, isNeeded) {
		plan.Verdict = reason.NoFit
	}
	return plan, nil
}

// growthSearches has a search for the expected growth, and for each end of its range. Those are one search if there is no range.
type growthSearches struct{ expected, low, high *nodeCountSearch }

func newGrowthSearches(fleet placement.Fleet, query PurchaseQuery) (growthSearches, error) {
	fleet.Snapshot = fleet.WithApplied(query.Planned.Objects)
	var waiting []*demandItem
	base := placement.Query{Options: placement.Options{NoPreemption: true}}
	for _, work := range query.Waiting {
		waiting = append(waiting, itemsOf(work.Workload, Waiting, 0, work.Name, fleet.Objects)...)
		base.Claims = append(base.Claims, work.Claims...)
	}
	planned := itemsOf(query.Planned.Workload, Planned, query.Days, "", fleet.Objects)
	base.Claims = append(base.Claims, query.Planned.Claims...)
	fleet = withoutQuotas(fleet)

	domains, err := newFailureDomains(fleet, query.Survive)
	if err != nil {
		return growthSearches{}, err
	}
	work := growingWorkOf(fleet, query.Growth, namedInstanceTypes(fleet, query))
	// Each outage that is tried may place the growth again, so the growth then comes in fewer steps.
	nodesScanned := fleet.Len() * (1 + 4*len(domains.outages))
	selected := sets.New[string]()
	highest := growthDemand(work, query.Days, nodesScanned, func(p capacity.Projection) []float64 { return p.High })
	for _, item := range slices.Concat(waiting, planned, highest, domains.displaced()) {
		maps.Copy(selected, item.selectedNodeLabels())
	}
	types, err := nodeTypesToBuy(fleet, query, selected)
	if err != nil {
		return growthSearches{}, err
	}
	for _, o := range types {
		o.chooseZonesAndRacks(fleet, domains, wholeDemand(slices.Concat(waiting, planned)...).hasGang())
	}
	searchFor := func(peaksOf func(capacity.Projection) []float64) *nodeCountSearch {
		return &nodeCountSearch{
			fleet:    fleet,
			types:    types,
			domains:  domains,
			base:     base,
			items:    slices.Concat(waiting, growthDemand(work, query.Days, nodesScanned, peaksOf), planned),
			unserved: map[unservedItem]bool{},
			results:  map[string]placementResult{},
		}
	}
	expected := searchFor(func(p capacity.Projection) []float64 { return p.Expected })
	expected.otherUnits = domains.otherUnits[:min(len(domains.otherUnits), maxOutageWork/(1+fleet.Len()+wholeDemand(expected.items...).podCount()))]
	hasRange := func(g Growth) bool { return !slices.Equal(g.Low, g.High) }
	if !slices.ContainsFunc(query.Growth, hasRange) {
		return growthSearches{expected: expected, low: expected, high: expected}, nil
	}
	return growthSearches{
		expected: expected,
		low:      searchFor(func(p capacity.Projection) []float64 { return p.Low }),
		high:     searchFor(func(p capacity.Projection) []float64 { return p.High }),
	}, nil
}

// namedInstanceTypes returns the instance types that a query asks to choose among.
func namedInstanceTypes(fleet placement.Fleet, query PurchaseQuery) (names []string) {
	for _, name := range query.Like {
		if node := fleet.Get(name); node != nil {
			names = append(names, node.NodeType())
		}
	}
	for _, report := range query.Described {
		names = append(names, report.Object.Labels[corev1.LabelInstanceTypeStable])
	}
	return names
}

// options returns a mix of types, and each type that is enough alone.
func (cs growthSearches) options(ctx context.Context) ([]PurchaseOption, error) {
	var options []PurchaseOption
	for typeIndex := anyNodeType; typeIndex < len(cs.expected.types); typeIndex++ {
		option, err := cs.option(ctx, typeIndex)
		if err != nil {
			return nil, err
		}
		isListed := slices.ContainsFunc(options, func(other PurchaseOption) bool { return slices.Equal(other.counts, option.counts) })
		if len(option.Nodes) > 0 && !isListed {
			options = append(options, option)
		}
	}
	hasNoPrice := func(option PurchaseOption) bool { return option.CostPerMonth == nil }
	allHavePrices := !slices.ContainsFunc(options, hasNoPrice)
	slices.SortStableFunc(options, func(a, b PurchaseOption) int {
		if allHavePrices {
			return cmp.Compare(*a.CostPerMonth, *b.CostPerMonth)
		}
		return cmp.Compare(a.nodeCount(), b.nodeCount())
	})
	return options[:min(len(options), maxOptions)], nil
}

func (o PurchaseOption) nodeCount() (nodes int) {
	for _, count := range o.counts {
		nodes += count
	}
	return nodes
}

// option counts the nodes as nodeCountSearch.count does. The option has no nodes if those types are not enough, or if none is needed.
func (cs growthSearches) option(ctx context.Context, typeIndex int) (option PurchaseOption, err error) {
	option.counts, err = cs.expected.count(ctx, typeIndex)
	if err != nil || option.counts == nil {
		return option, err
	}
	low, err := cs.low.count(ctx, typeIndex)
	if err != nil {
		return option, err
	}
	high, err := cs.high.count(ctx, typeIndex)
	if err != nil {
		return option, err
	}
	if high == nil && typeIndex != anyNodeType {
		return option, nil // At the high end of the range, other types are needed too.
	}
	if low == nil || high == nil {
		low = option.counts
		high = option.counts
	}
	neededOn, err := cs.expected.daysNeeded(ctx, option.counts)
	if err != nil {
		return option, err
	}
	option.CostPerMonth = new(0.0)
	for i, o := range cs.expected.types {
		count := option.counts[i]
		if max(count, high[i]) == 0 {
			continue
		}
		option.Nodes = append(option.Nodes, PlannedNodes{
			Type:         o.name,
			Size:         sizeOf(o.example),
			DeviceModels: deviceModelsOf(o.example),
			Count:        count,
			Low:          min(count, low[i]),
			High:         max(count, high[i]),
			NeededOn:     neededOn[i],
		})
		if o.perHour == nil {
			option.CostPerMonth = nil
		} else if option.CostPerMonth != nil {
			*option.CostPerMonth += float64(count) * *o.perHour * hoursPerMonth
		}
	}
	option.Verdict, option.Doubts, err = cs.expected.verdict(ctx, option.counts)
	return option, err
}

// verdict says whether the pods that have a place with some new nodes are sure to start, after every outage.
func (c *nodeCountSearch) verdict(ctx context.Context, counts []int) (verdict reason.Verdict, doubts []reason.Doubt, _ error) {
	const maxDoubts = 10
	verdict = reason.Fits
	for _, lost := range c.outages(counts) {
		result, err := c.try(ctx, counts, lost)
		if err != nil {
			return 0, nil, err
		}
		for _, p := range result.placements {
			if p.Verdict == reason.Fits {
				continue
			}
			verdict = reason.MayFail
			for _, doubt := range p.Doubts {
				if len(doubts) < maxDoubts && !slices.Contains(doubts, doubt) {
					doubts = append(doubts, doubt)
				}
			}
		}
	}
	return verdict, doubts, nil
}

// unplacedWithoutPurchase returns, for each outage, the pods that have no place in the fleet as it is and that new nodes could help.
func (c *nodeCountSearch) unplacedWithoutPurchase(ctx context.Context) ([]demand, error) {
	none := make([]int, len(c.types))
	var unplaced []demand
	for _, lost := range c.outages(none) {
		result, err := c.try(ctx, none, lost)
		if err != nil {
			return nil, err
		}
		unplaced = append(unplaced, c.withoutUnserved(result.unplaced, lost))
	}
	return unplaced, nil
}

// daysNeeded returns, for each type with a count, the day on which the first pod comes that needs one of its nodes.
func (c *nodeCountSearch) daysNeeded(ctx context.Context, counts []int) ([]*int, error) {
	cases, err := c.unplacedWithoutPurchase(ctx)
	if err != nil {
		return nil, err
	}
	days := make([]*int, len(counts))
	var firstOfAll *int
	for _, unplaced := range cases {
		firstOfAll = earlierDay(firstOfAll, unplaced.firstDay())
		for i := range counts {
			if counts[i] == 0 {
				continue
			}
			_, rest, err := c.pack(ctx, i, unplaced)
			if err != nil {
				return nil, err
			}
			days[i] = earlierDay(days[i], unplaced.without(rest).firstDay())
			unplaced = rest
		}
	}
	for i := range counts {
		if counts[i] > 0 {
			days[i] = cmp.Or(days[i], firstOfAll)
		}
	}
	return days, nil
}

// earlierDay returns the earlier of two days, of which either may be nil.
func earlierDay(a, b *int) *int {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

func (c *nodeCountSearch) unservedWork() []UnservedWork {
	var all []UnservedWork
	for item := range c.unserved {
		work := UnservedWork{Source: item.source, Name: item.name}
		if item.failedUnit != "" {
			work.Source = Displaced
		}
		all = append(all, work)
	}
	slices.SortFunc(all, func(a, b UnservedWork) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(all)
}
