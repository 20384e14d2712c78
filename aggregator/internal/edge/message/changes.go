package message

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	edgehistory "github.com/headroom/headroom/aggregator/internal/edge/history"
	"github.com/headroom/headroom/aggregator/internal/service/past"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxListedChanges = 10_000

// ChangeList shows how the fleet differs between two times. If there are too many changes, those of pods are left out first.
func ChangeList(comparison *past.Comparison) *headroomv1.ListChangesResponse {
	before := comparison.Before
	after := comparison.After
	var ofNodes, ofPods []*headroomv1.Change
	for _, name := range comparison.Names {
		for _, change := range edgehistory.Changes(before.Get(name), before.StaleBefore, after.Get(name), after.StaleBefore) {
			if change.GetKind() == headroomv1.ChangeKind_CHANGE_KIND_POD {
				ofPods = append(ofPods, change)
			} else {
				ofNodes = append(ofNodes, change)
			}
		}
	}
	all := slices.Concat(ofNodes, ofPods)
	kept := all[:min(len(all), maxListedChanges)]
	slices.SortStableFunc(kept, func(a, b *headroomv1.Change) int { return cmp.Compare(a.GetNode(), b.GetNode()) })
	response := &headroomv1.ListChangesResponse{
		Since:    timestamppb.New(comparison.Since),
		Until:    timestamppb.New(comparison.Until),
		Changes:  kept,
		Omitted:  int32(len(all) - len(kept)),
		Coverage: headroomv1.HistoryCoverage(comparison.Completeness),
		Warnings: HistoryWarnings(comparison.Warnings),
	}
	onSampleNode := func(change *headroomv1.Change) bool { return after.Row(change.GetNode()).Sample }
	if slices.ContainsFunc(kept, onSampleNode) {
		response.Warnings = append(response.Warnings, sampleHistoryWarning)
	}
	return response
}
