package figure

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParseGrowth reads a growth such as "5%", and returns it as a share. It needs the sign, since 5 and 0.05 could mean the same.
func ParseGrowth(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || (!isPercent && percent != 0) {
		return 0, fmt.Errorf("%.20q is not a percentage, such as 5%%", text)
	}
	return percent / 100, nil
}

// PurchaseTables formats a purchase plan. A table without rows should not be shown.
func PurchaseTables(plan *headroomv1.PurchasePlan) []Table {
	return []Table{optionTable(plan), growthTable(plan)}
}

func optionTable(plan *headroomv1.PurchasePlan) Table {
	t := Table{
		Title:  "What to buy",
		Note:   "Buy every row of one option. Low and high are for the two ends of the growth's range.",
		Header: []string{"Option", "Type", "Each node has", "First needed", "Nodes", "Low", "High", plan.GetCurrency() + " a month"},
		Names:  4,
	}
	for i, option := range plan.GetOptions() {
		cost := optional(option.CostPerMonth, Number)
		isMix := len(option.GetNodes()) > 1
		for _, nodes := range option.GetNodes() {
			var neededBy string
			if nodes.GetNeededBy() != nil {
				neededBy = nodes.GetNeededBy().AsTime().Format("2 Jan 2006")
			}
			counts := []string{fmt.Sprint(nodes.GetCount()), fmt.Sprint(nodes.GetLow()), fmt.Sprint(nodes.GetHigh()), cost}
			if isMix {
				counts[len(counts)-1] = ""
			}
			t.Rows = append(t.Rows, append([]string{strconv.Itoa(i + 1), nodes.GetType(), nodes.GetDescription(), neededBy}, counts...))
		}
		if isMix && cost != "" {
			t.Rows = append(t.Rows, []string{strconv.Itoa(i + 1), "together", "", "", "", "", "", cost})
		}
	}
	return t.withoutEmptyColumns()
}

func growthTable(plan *headroomv1.PurchasePlan) Table {
	t := Table{
		Title:  "Growth of the running work",
		Note:   "What is allocated now, and the highest daily peak up to " + plan.GetBy().AsTime().Format("2 Jan 2006") + ".",
		Header: []string{"Node type", "Resource", "Now", "Expected", "Low", "High"},
		Names:  2,
	}
	for _, g := range plan.GetGrowth() {
		peaks := []string{Number(g.GetExpected()), Number(g.GetLow()), Number(g.GetHigh())}
		if g.GetTooLittleHistory() {
			peaks = []string{"unknown", "", ""}
		}
		t.Rows = append(t.Rows, append([]string{cmp.Or(g.GetNodeType(), "(none)"), Name(g.GetResource()), Number(g.GetNow())}, peaks...))
	}
	return t.withoutEmptyColumns()
}

// PurchaseCheck says how a plan was checked.
func PurchaseCheck(plan *headroomv1.PurchasePlan) string {
	text := fmt.Sprintf("The plan tried to place %d pods for the growth, %d that wait and %d planned.",
		plan.GetGrowthPods(), plan.GetPendingPods(), plan.GetPlannedPods())
	const maxNamed = 6
	losses := plan.GetLosses()
	switch {
	case len(losses) > maxNamed:
		text += fmt.Sprintf(" It did so again after the loss of each of %d units.", len(losses))
	case len(losses) > 0:
		text += " It did so again after the loss of each of " + strings.Join(losses, ", ") + "."
	}
	return text
}
