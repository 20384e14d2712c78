package placement_test

import (
	"testing"
)

func TestElasticRanges(t *testing.T) {
	twoToEight := "elastic {min: 2 max: 8}"
	anyFour := groupMember(setOf("large", 3, 3, "elastic {}"), "min_pods: 4", "") + groupMember(setOf("small", 3, 1, "elastic {}"), "min_pods: 4", "")
	checkSets(t, map[string]setsCase{
		"fewer than the count start":    {nodes: "a11:3", request: podsOf("w", 5, 1, twoToEight), want: fits, wantText: "3 of its range of 2 to 8 would start"},
		"more than the count could":     {nodes: "a11:7", request: podsOf("w", 5, 1, twoToEight), want: fits, wantText: "7 of its range"},
		"no more than the maximum":      {nodes: "a11:9", request: podsOf("w", 5, 1, twoToEight), want: fits, wantText: "8 of its range"},
		"the minimum does not fit":      {nodes: "a11:1", request: podsOf("w", 5, 1, twoToEight), want: noFit, wantText: "none of its range"},
		"pods come in steps":            {nodes: "a11:5", request: podsOf("w", 6, 1, "elastic {min: 2 step: 2}"), want: fits, wantText: "4 of its range"},
		"any four pods of a group":      {nodes: "a11:6", request: anyFour, want: fits, wantText: "3 of its range of 0 to 3"},
		"only three pods of that group": {nodes: "a11:5", request: anyFour, want: noFit},
		"a gang shrinks to stay in one rack": {
			nodes:    "a11:3 a21:4",
			request:  "gangs {workers {" + setOf("w", 6, 1, twoToEight) + `} required_level: "rack"}`,
			want:     fits,
			wantText: "4 of its range",
		},
	})
}
