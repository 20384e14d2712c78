package ui

import (
	"io"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// wasteFields returns the columns of one CSV record with their values. An unknown value is empty.
func wasteFields(report *headroomv1.WasteReport, part, team string, use *headroomv1.ResourceUse) []field {
	isTeam := part == "team"
	return []field{
		{"since", csvTime(report.GetSince())},
		{"until", csvTime(report.GetUntil())},
		{"part", part},
		{"team", escapeFormulas(team)},
		{"resource", escapeFormulas(use.GetResource())},
		{"allocated_hours", csvNumber(use.GetAllocatedHours(), isTeam)},
		{"idle_hours", csvNumber(use.GetIdleHours(), use.IdleHours != nil)},
		{"unmeasured_hours", csvNumber(use.GetUnmeasuredHours(), isTeam)},
		{"utilization", csvNumber(use.GetUtilization(), use.Utilization != nil)},
		{"currency", escapeFormulas(report.GetCost().GetCurrency())},
		{"charged_cost", csvNumber(use.GetChargedCost(), use.ChargedCost != nil)},
		{"idle_cost", csvNumber(use.GetIdleCost(), use.IdleCost != nil)},
		{"unallocated_cost", csvNumber(report.GetCost().GetUnallocated(), !isTeam)},
		{"sample", strconv.FormatBool(report.GetSample())},
	}
}

func csvTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.RFC3339)
}

// WriteWasteCSV writes a record for each resource of each team. With prices, a last record has the cost of what was
// unallocated, so that the three columns of costs sum to the fleet's cost.
func WriteWasteCSV(w io.Writer, report *headroomv1.WasteReport) error {
	var records [][]field
	for _, team := range report.GetTeams() {
		for _, use := range team.GetResources() {
			records = append(records, wasteFields(report, "team", team.GetTeam(), use))
		}
	}
	unallocated := wasteFields(report, "unallocated", "", &headroomv1.ResourceUse{})
	if report.GetCost() != nil {
		records = append(records, unallocated)
	}
	return writeCSV(w, unallocated, records)
}
