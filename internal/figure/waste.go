package figure

import (
	"cmp"
	"math"
	"slices"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Span writes a number of hours as minutes, hours or days.
func Span(hours float64) string {
	amount := hours
	unit := "hour"
	switch {
	case hours >= 48:
		amount = hours / 24
		unit = "day"
	case hours < 1:
		amount = hours * 60
		unit = "minute"
	}
	if math.Round(amount) == 1 {
		return "1 " + unit
	}
	return Number(math.Round(amount)) + " " + unit + "s"
}

// WastePeriod says what time a report on idle devices covers.
func WastePeriod(r *headroomv1.WasteReport) string {
	if r.GetSince() == nil {
		return "One hour at the present rate, without what needs history"
	}
	return timeRange(r.GetSince().AsTime(), r.GetUntil().AsTime()) + " UTC"
}

// WasteTables formats a report on idle devices and costs. A table without rows should not be shown.
func WasteTables(r *headroomv1.WasteReport) []Table {
	return []Table{idleWorkloadTable(r), teamTable(r), costTable(r.GetCost())}
}

// optional formats a figure that may be absent.
func optional(n *float64, format func(float64) string) string {
	if n == nil {
		return ""
	}
	return format(*n)
}

// useCells returns the cells under useHeader.
func useCells(use *headroomv1.ResourceUse) []string {
	var unmeasured string
	if text := Number(use.GetUnmeasuredHours()); text != "0" {
		unmeasured = text
	}
	return []string{
		Number(use.GetAllocatedHours()),
		optional(use.IdleHours, Number),
		unmeasured,
		optional(use.Utilization, Percent),
		optional(use.MemoryBytes, func(bytes float64) string { return Amount("memory", bytes) }),
		optional(use.ChargedCost, Number),
		optional(use.IdleCost, Number),
	}
}

func useHeader(currency string) []string {
	return []string{"Allocated hours", "Idle hours", "Unmeasured hours", "Utilization", "Memory in use", "Charged " + currency, "Idle " + currency}
}

func idleWorkloadTable(r *headroomv1.WasteReport) Table {
	t := Table{
		Title:  "Workloads with idle devices",
		Note:   "In device-hours. A device is idle while its five-minute mean of utilization is below 1%.",
		Header: slices.Concat([]string{"Namespace", "Workload", "Device", "Held for"}, useHeader(r.GetCost().GetCurrency())),
		Names:  3,
	}
	for _, w := range r.GetWorkloads() {
		device := cmp.Or(w.GetModel(), w.GetUse().GetResource())
		names := []string{w.GetNamespace(), w.GetWorkload(), device, Span(w.GetHeldHours())}
		t.Rows = append(t.Rows, append(names, useCells(w.GetUse())...))
	}
	return t.withoutEmptyColumns()
}

func teamTable(r *headroomv1.WasteReport) Table {
	t := Table{
		Title:  "Hours by team",
		Note:   "In device-hours, CPU-hours and GiB-hours. Of CPUs, only exclusive ones count as idle. Unmeasured hours are never counted as idle.",
		Header: slices.Concat([]string{cmp.Or(r.GetTeamLabel(), "Namespace"), "Resource"}, useHeader(r.GetCost().GetCurrency())),
		Names:  2,
	}
	for _, team := range r.GetTeams() {
		for _, use := range team.GetResources() {
			// Whether memory is idle is never measured, so its hours say something only beside a cost.
			if use.GetResource() == "memory" && use.GetChargedCost() == 0 {
				continue
			}
			names := []string{cmp.Or(team.GetTeam(), "(none)"), Name(use.GetResource())}
			t.Rows = append(t.Rows, append(names, useCells(use)...))
		}
	}
	return t.withoutEmptyColumns()
}

// causeNames has the words for the causes whose names in the API do not explain themselves.
var causeNames = map[string]string{
	"numa_fragments": "NUMA fragments",
	"silent":         "on nodes that did not report",
	"closed":         "on nodes that are cordoned or not ready",
	"finished_init":  "kept by finished init containers",
	"prized":         "a lesser device would do",
}

func costTable(cost *headroomv1.FleetCost) Table {
	t := Table{
		Title:  "Cost",
		Note:   "Charged, idle and unallocated sum to the fleet's cost. The kinds of waste are parts of charged and idle, and may overlap.",
		Header: []string{"Part", "Cause", cost.GetCurrency(), "Share"},
		Names:  2,
	}
	if cost.GetTotal() == 0 {
		return t
	}
	add := func(part, cause string, amount float64) {
		t.Rows = append(t.Rows, []string{part, cause, Number(amount), Percent(amount / cost.GetTotal())})
	}
	addCauses := func(part string, causes []*headroomv1.CauseCost) {
		for _, cause := range causes {
			if Number(cause.GetCost()) != "0" {
				add(part, cmp.Or(causeNames[cause.GetCause()], strings.ReplaceAll(cause.GetCause(), "_", " ")), cause.GetCost())
			}
		}
	}
	add("Fleet", "all", cost.GetTotal())
	add("Charged", "all", cost.GetCharged())
	add("Idle", "all", cost.GetIdle())
	add("Unallocated", "all", cost.GetUnallocated())
	addCauses("Unallocated", cost.GetUnallocatedByCause())
	addCauses("Waste", cost.GetWasteByCause())
	return t
}
