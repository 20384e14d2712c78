package figure

import headroomv1 "github.com/headroom/headroom/proto/headroom/v1"

// NothingKnown is the answer about a time or a thing of which history has no record.
const NothingKnown = "Nothing is known of that for this time."

// NoAllocations says what an empty list of allocations means.
func NoAllocations(coverage headroomv1.HistoryCoverage) string {
	switch coverage {
	case headroomv1.HistoryCoverage_HISTORY_COVERAGE_COMPLETE:
		return "No one had that in this period."
	case headroomv1.HistoryCoverage_HISTORY_COVERAGE_NONE:
		return NothingKnown
	}
	return "No allocations were recorded, but history does not cover all of this period."
}

// NoChanges says what an empty list of changes means.
func NoChanges(coverage headroomv1.HistoryCoverage) string {
	switch coverage {
	case headroomv1.HistoryCoverage_HISTORY_COVERAGE_COMPLETE:
		return "Nothing differs between these times."
	case headroomv1.HistoryCoverage_HISTORY_COVERAGE_NONE:
		return NothingKnown
	}
	return "No changes were recorded, but history does not cover all that was asked about."
}
