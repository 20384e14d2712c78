package message

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParsePurchaseRequest checks and converts the question of what to buy.
func ParsePurchaseRequest(m *headroomv1.PlanPurchaseRequest) (_ reports.PurchaseRequest, err error) {
	request := reports.PurchaseRequest{
		By:            m.GetBy(),
		IgnorePending: m.GetIgnorePending(),
		Survive:       m.GetSurvive(),
		Like:          m.GetLike(),
	}
	if m.GrowthPerMonth != nil {
		request.GrowthPerMonth = new(m.GetGrowthPerMonth())
	}
	if m.GetWorkload() != nil {
		request.Planned, err = ParseQuery(m.GetWorkload())
		if err != nil {
			return request, err
		}
	}
	options := m.GetWorkload().GetOptions()
	if options.GetAt() != "" || len(options.GetCandidates()) > 0 {
		return request, service.Mark(service.ErrInvalid, errors.New("workload.options: a plan is for the whole fleet as it is now, so it takes neither at nor candidates"))
	}
	request.Described, err = parseNodeTypes(m)
	if err != nil {
		return request, service.Mark(service.ErrInvalid, err)
	}
	return request, nil
}

// PurchasePlan converts the answer.
func PurchasePlan(plan *reports.PurchasePlan) *headroomv1.PurchasePlan {
	m := &headroomv1.PurchasePlan{
		By:          timestamppb.New(plan.By),
		NeededBy:    dateOf(plan.NeededOn, plan.Today),
		Verdict:     headroomv1.Verdict(plan.Verdict),
		GrowthPods:  int32(plan.Pods[whatif.Growing]),
		PendingPods: int32(plan.Pods[whatif.Waiting]),
		PlannedPods: int32(plan.Pods[whatif.Planned]),
		Losses:      plan.Losses,
		Warnings:    purchaseWarnings(plan),
		Sample:      plan.Sample,
	}
	if plan.Prices != nil {
		m.Currency = plan.Prices.Currency
	}
	for _, option := range plan.Options {
		m.Options = append(m.Options, purchaseOption(option, plan.Today))
	}
	for i, g := range plan.Growth {
		last := len(g.Expected) - 1
		if g.High[last] == 0 && !plan.WithoutForecast[i] {
			continue
		}
		m.Growth = append(m.Growth, &headroomv1.PlannedGrowth{
			NodeType:         g.NodeType,
			Resource:         g.Resource,
			Now:              g.Now,
			Expected:         max(g.Now, g.Expected[last]),
			Low:              max(g.Now, g.Low[last]),
			High:             max(g.Now, g.High[last]),
			TooLittleHistory: plan.WithoutForecast[i],
		})
	}
	// A plan that leaves out some growth has not shown that its nodes are enough.
	if plan.Verdict == reason.Fits && len(plan.WithoutForecast) > 0 {
		m.Verdict = headroomv1.Verdict_VERDICT_MAY_FAIL
	}
	m.Summary = purchaseSummary(m, plan)
	return m
}

// dateOf returns the date of a day that is counted from today, or nil for nil.
func dateOf(day *int, today time.Time) *timestamppb.Timestamp {
	if day == nil {
		return nil
	}
	return timestamppb.New(today.AddDate(0, 0, *day))
}

func purchaseOption(option whatif.PurchaseOption, today time.Time) *headroomv1.PurchaseOption {
	m := &headroomv1.PurchaseOption{
		Verdict:      headroomv1.Verdict(option.Verdict),
		Doubts:       doubts(option.Doubts),
		CostPerMonth: option.CostPerMonth,
	}
	for _, nodes := range option.Nodes {
		m.Nodes = append(m.Nodes, &headroomv1.PlannedNodes{
			Type:        nodes.Type,
			Description: describeNodeType(nodes.Size, nodes.DeviceModels),
			Count:       int32(nodes.Count),
			Low:         int32(nodes.Low),
			High:        int32(nodes.High),
			NeededBy:    dateOf(nodes.NeededOn, today),
		})
	}
	return m
}

const dateFormat = "2 January 2006"

// nodesToBuy lists the nodes that the expected growth needs, such as "12 of type h100 (9 to 15) by 3 June 2027".
func nodesToBuy(option *headroomv1.PurchaseOption, today time.Time) string {
	var parts []string
	for _, nodes := range option.GetNodes() {
		if nodes.GetCount() == 0 {
			continue
		}
		part := fmt.Sprintf("%d of type %s", nodes.GetCount(), nodes.GetType())
		if nodes.GetLow() != nodes.GetHigh() {
			part += fmt.Sprintf(" (%d to %d)", nodes.GetLow(), nodes.GetHigh())
		}
		if neededBy := nodes.GetNeededBy().AsTime(); neededBy.After(today) {
			part += " by " + neededBy.Format(dateFormat)
		} else {
			part += " now"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", and ")
}

// purchaseSummary says the answer in a sentence or two.
func purchaseSummary(m *headroomv1.PurchasePlan, plan *reports.PurchasePlan) string {
	by := plan.By.Format(dateFormat)
	var summary string
	switch {
	case m.GetNeededBy() != nil && len(m.GetOptions()) > 0:
		option := m.GetOptions()[0]
		summary = fmt.Sprintf("To last until %s, buy %s.", by, nodesToBuy(option, plan.Today))
		if option.CostPerMonth != nil {
			summary += fmt.Sprintf(" That costs %s %s a month.", figure.Number(option.GetCostPerMonth()), m.GetCurrency())
		}
	case plan.Verdict == reason.NoFit:
		return "No purchase of these types gives all of the work a place."
	case len(m.GetOptions()) > 0:
		summary = fmt.Sprintf("The fleet lasts until %s at the expected growth, but not at the high end of the range.", by)
	default:
		summary = fmt.Sprintf("The fleet lasts until %s.", by)
	}
	if len(plan.WithoutForecast) > 0 {
		summary = unknownGrowth(plan) + " " + summary
	}
	if len(plan.Unserved) > 0 {
		summary += " The plan leaves out some work, which fits on no type of node."
	}
	if plan.UntriedUnits > 0 {
		summary += fmt.Sprintf(" The loss of %d smaller units was not tried, because the fleet is too large.", plan.UntriedUnits)
	}
	return summary
}

// unknownGrowth says whose growth a plan has left out.
func unknownGrowth(plan *reports.PurchasePlan) string {
	if len(plan.WithoutForecast) == len(plan.Growth) {
		return "Growth is unknown for lack of history, and was left out."
	}
	var types []string
	for _, i := range slices.Sorted(maps.Keys(plan.WithoutForecast)) {
		types = append(types, cmp.Or(plan.Growth[i].NodeType, "the nodes without an instance type"))
	}
	return "The growth on " + strings.Join(types, ", ") + " is unknown for lack of history, and was left out."
}

// unservedWords introduces the work of each source that no purchase helps.
var unservedWords = map[whatif.DemandSource]string{
	whatif.Displaced: "these pods would not come back after the loss, whatever is bought",
	whatif.Waiting:   "this waiting work fits on no type, and is left out",
	whatif.Growing:   "more pods like these fit on no type",
	whatif.Planned:   "these planned pods fit on no type",
}

func purchaseWarnings(plan *reports.PurchasePlan) []string {
	const maxNamed = 5
	var warnings []string
	for _, source := range slices.Sorted(maps.Keys(unservedWords)) {
		var names []string
		for _, work := range plan.Unserved {
			if work.Source == source {
				names = append(names, work.Name)
			}
		}
		if len(names) > maxNamed {
			names = append(names[:maxNamed], fmt.Sprintf("%d more", len(names)-maxNamed))
		}
		if names != nil {
			warnings = append(warnings, unservedWords[source]+": "+strings.Join(names, ", "))
		}
	}
	if len(plan.WithoutForecast) > 0 {
		warnings = append(warnings, "there is too little history for a forecast, which needs 21 whole days up to now; state the growth, as with --growth 5%")
	}
	if plan.PodsWaitingInQueues > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the pods wait in a queue, and also need quota, which new nodes do not give; "+
			"--ignore-pending leaves out the work that waits", plan.PodsWaitingInQueues))
	}
	if plan.PendingUnknown {
		warnings = append(warnings, "work may wait that the plan does not know of; 'headroom pending' says what is missing")
	}
	if len(plan.Options) == 0 {
		for _, doubt := range plan.Doubts {
			warnings = append(warnings, wording.Doubt(doubt))
		}
	}
	for _, warning := range plan.PriceWarnings {
		warnings = append(warnings, reportWarningText(warning))
	}
	return append(warnings, wording.Warnings(plan.Warnings)...)
}
