package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
)

// NearestMiss says why the closest node refuses a pod, and what would have to change there.
func NearestMiss(miss *placement.NearestMiss) string {
	text := Refusal(miss.Refusal, miss.Node)
	var lowered, ways []string
	for _, s := range miss.Smaller {
		fits := amount.Format(s.Resource, s.Fits)
		asked := amount.Format(s.Resource, s.Asked)
		lowered = append(lowered, fmt.Sprintf("%s at %s, not %s, in container %s", s.Resource, fits, asked, s.Container))
	}
	if lowered != nil {
		ways = append(ways, "with "+strings.Join(lowered, " and "))
	}
	if miss.PodsToFree != nil {
		ways = append(ways, "without "+strings.Join(miss.PodsToFree, " and "))
	}
	if ways == nil {
		return text
	}
	subject := "It"
	if miss.OneOfSeveral {
		subject = "One more pod"
	}
	text += ". " + subject + " would fit " + strings.Join(ways, ", or ")
	if miss.Unevaluated {
		text += ", if what was not evaluated allows it"
	}
	return text
}
