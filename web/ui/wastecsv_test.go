package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestWasteCSVHasItsPeriodAndLeavesUnknownsEmpty(t *testing.T) {
	november := time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)
	report := &headroomv1.WasteReport{
		Since: timestamppb.New(november),
		Until: timestamppb.New(november.AddDate(0, 1, 0)),
		Cost:  &headroomv1.FleetCost{Currency: "USD", Unallocated: 5},
		Teams: []*headroomv1.TeamWaste{{Team: "=cmd()", Resources: []*headroomv1.ResourceUse{
			{Resource: "nvidia.com/gpu", AllocatedHours: 10, UnmeasuredHours: 10, ChargedCost: new(20.0), IdleCost: new(0.0)},
		}}},
	}
	var file strings.Builder
	if err := WriteWasteCSV(&file, report); err != nil {
		t.Fatal(err)
	}
	const want = `since,until,part,team,resource,allocated_hours,idle_hours,unmeasured_hours,utilization,currency,charged_cost,idle_cost,unallocated_cost,sample
2026-11-01T00:00:00Z,2026-12-01T00:00:00Z,team,'=cmd(),nvidia.com/gpu,10,,10,,USD,20,0,,false
2026-11-01T00:00:00Z,2026-12-01T00:00:00Z,unallocated,,,,,,,USD,,,5,false
`
	if diff := cmp.Diff(want, file.String()); diff != "" {
		t.Error(diff)
	}
}
