package message

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/cost"
	"github.com/headroom/headroom/aggregator/internal/service/reports"
	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// WasteRequest converts a request for idle devices and costs.
func WasteRequest(request *headroomv1.GetWasteRequest) reports.WasteRequest {
	return reports.WasteRequest{
		Since:     request.GetSince(),
		Until:     request.GetUntil(),
		Month:     request.GetMonth(),
		TeamLabel: request.GetTeamLabel(),
		Limit:     int(request.GetLimit()),
	}
}

// WasteReport converts the answer. It returns nil for nil.
func WasteReport(waste *reports.Waste) *headroomv1.WasteReport {
	if waste == nil {
		return nil
	}
	answer := &headroomv1.WasteReport{TeamLabel: waste.TeamLabel, Warnings: wasteWarnings(waste), Sample: waste.Sample}
	if !waste.Period.Since.IsZero() {
		answer.Since = timestamppb.New(waste.Period.Since)
		answer.Until = timestamppb.New(waste.Period.Until)
	}
	if waste.Fleet != nil {
		answer.Cost = fleetCost(waste.Fleet, waste.Prices.Currency)
	}

	for _, team := range waste.Teams {
		converted := &headroomv1.TeamWaste{Team: team.Name}
		converted.ChargedCost, converted.IdleCost = costsOf(team.Amounts)
		for _, use := range team.Resources {
			converted.Resources = append(converted.Resources, resourceUse(use))
		}
		answer.Teams = append(answer.Teams, converted)
	}
	for _, workload := range waste.Workloads {
		answer.Workloads = append(answer.Workloads, workloadWaste(workload, waste))
	}
	return answer
}

func costsOf(amounts cost.Amounts) (charged, idle *float64) {
	if !amounts.IsPriced {
		return nil, nil
	}
	return &amounts.Charged, &amounts.Idle
}

func resourceUse(use *cost.ResourceUse) *headroomv1.ResourceUse {
	converted := &headroomv1.ResourceUse{
		Resource:        use.Resource,
		AllocatedHours:  use.Allocated,
		UnmeasuredHours: max(0, use.Allocated-use.Measured),
	}
	converted.ChargedCost, converted.IdleCost = costsOf(use.Amounts)
	if use.Measured > 0 {
		converted.IdleHours = new(use.Use.Idle)
	}
	if use.Measured > 0 && use.IsDevice {
		converted.Utilization = new(use.Busy / use.Measured)
	}
	if use.MemoryMeasured > 0 {
		converted.MemoryBytes = new(use.ByteHours / use.MemoryMeasured)
	}
	return converted
}

func workloadWaste(w cost.Workload, waste *reports.Waste) *headroomv1.WorkloadWaste {
	converted := &headroomv1.WorkloadWaste{
		Namespace: w.Namespace,
		Workload:  w.Workload,
		Team:      w.Team(waste.TeamLabel),
		Model:     w.Model,
		Use:       resourceUse(&cost.ResourceUse{Resource: w.Resource, IsDevice: true, Use: w.Use, Amounts: w.Amounts}),
		HeldHours: w.HoursWithDevices,
		Devices:   w.Allocated / w.HoursWithDevices,
		StillHeld: waste.Now.Sub(w.LastHour) <= 2*time.Hour,
	}

	verb := "held"
	if converted.GetStillHeld() {
		verb = "has held"
	}
	converted.Summary = fmt.Sprintf("%s in %s %s %s %s for %s at %s", w.Workload, w.Namespace, verb,
		figure.Number(converted.GetDevices()), cmp.Or(w.Model, w.Resource), figure.Span(w.HoursWithDevices), figure.Percent(converted.GetUse().GetUtilization()))
	if w.Measured < 0.9*w.Allocated {
		converted.Summary += fmt.Sprintf(" in the %s of that time that was measured", figure.Percent(w.Measured/w.Allocated))
	}
	return converted
}

// These have the API's name of each cause, in the order of a report.
var (
	unallocatedCauses = []namedFigure{
		{"fits_current_pods", capacity.FitsCurrentPods},
		{"numa_fragments", capacity.NUMAFragments},
		{"stranded", capacity.Stranded},
		{"slivers", capacity.Slivers},
		{"remainders", capacity.Remainders},
		{"scattered", capacity.Scattered},
		{"unhealthy", capacity.Unhealthy},
		{"closed", capacity.Closed},
		{"unknown", capacity.Unknown},
		{"silent", capacity.Silent},
	}
	wasteCauses = []namedFigure{
		{"finished_init", capacity.FinishedInit},
		{"misaligned", capacity.Misaligned},
		{"prized", capacity.Oversized},
	}
)

type namedFigure struct {
	name   string
	figure capacity.Figure
}

func fleetCost(fleet *cost.FleetCost, currency string) *headroomv1.FleetCost {
	byCause := func(causes []namedFigure) (costs []*headroomv1.CauseCost) {
		for _, cause := range causes {
			costs = append(costs, &headroomv1.CauseCost{Cause: cause.name, Cost: fleet.ByFigure[cause.figure]})
		}
		return costs
	}
	return &headroomv1.FleetCost{
		Currency:           currency,
		Total:              fleet.Total,
		Charged:            fleet.Charged,
		Idle:               fleet.Idle,
		Unallocated:        fleet.Unallocated,
		UnallocatedByCause: append(byCause(unallocatedCauses), &headroomv1.CauseCost{Cause: "not_assessed", Cost: fleet.NotAssessed}),
		WasteByCause:       byCause(wasteCauses),
	}
}

func wasteWarnings(waste *reports.Waste) (warnings []string) {
	for _, warning := range waste.Warnings {
		warnings = append(warnings, reportWarningText(warning))
	}

	use := waste.Accelerators
	switch {
	case use.Allocated > 0 && waste.Period.Since.IsZero():
		warnings = append(warnings, "it is unknown which devices are idle, because that needs a server's history")
	case use.Measured < 0.95*use.Allocated:
		warnings = append(warnings, fmt.Sprintf(
			"%s of the allocated GPU-hours were not measured, so it is unknown whether they were idle; "+
				"the exporter measures GPUs in its NVML build, through AMD's driver, or with --dcgm-url",
			figure.Percent(1-use.Measured/use.Allocated)))
	}

	for _, hardware := range waste.AbsentFromShares {
		warnings = append(warnings, fmt.Sprintf("the price list gives a share of %s to %s, which those nodes do not have, so that type's shares were ignored",
			hardware.NodeType, hardware.Resource))
	}
	const maxNamed = 10
	if names := waste.UnmatchedClasses; len(names) > 0 {
		warnings = append(warnings, "the price list has classes that match none of the fleet's hardware: "+strings.Join(names[:min(maxNamed, len(names))], ", "))
	}
	var unpriced []string
	for _, hardware := range waste.Unpriced[:min(maxNamed, len(waste.Unpriced))] {
		unpriced = append(unpriced, fmt.Sprintf("%s on %s", hardware.Resource, cmp.Or(hardware.NodeType, "nodes without an instance type")))
	}
	if len(waste.Unpriced) > maxNamed {
		unpriced = append(unpriced, fmt.Sprintf("%d more", len(waste.Unpriced)-maxNamed))
	}
	if unpriced != nil {
		warnings = append(warnings, "the costs leave out what has no price: "+strings.Join(unpriced, ", "))
	}
	return warnings
}
