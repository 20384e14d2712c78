package extender

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
)

const (
	maxShadowReasons = 10
	maxShadowNodes   = 5
)

// recordShadowRefusals records an incident if the extender would have refused some nodes on which it does not enforce.
func (e *Extender) recordShadowRefusals(args *extenderArgs, refusals []*placement.Finding) {
	groups := groupByMessage(args.names, refusals)
	if len(groups) == 0 {
		return
	}
	var reasons []string
	for _, group := range groups {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", group.Message, group.Count))
	}
	summary := fmt.Sprintf("would have refused %d of %d nodes: %s", countRefused(refusals), len(refusals), strings.Join(reasons, "; "))
	e.recorder.NoteShadowRefusal(args.pod, summary, groups)
}

// groupByMessage returns the most common messages, each with the first few of its nodes. The most common message comes first.
func groupByMessage(names []string, refusals []*placement.Finding) []incidents.RefusedNodes {
	var groups []incidents.RefusedNodes
	// Many nodes share one finding, so each finding is worded only once.
	groupOf := map[*placement.Finding]int{}
	for i, refusal := range refusals {
		if refusal == nil {
			continue
		}
		at, known := groupOf[refusal]
		if !known {
			text := wording.Finding(refusal)
			at = slices.IndexFunc(groups, func(group incidents.RefusedNodes) bool { return group.Message == text })
			if at < 0 {
				at = len(groups)
				groups = append(groups, incidents.RefusedNodes{Message: text})
			}
			groupOf[refusal] = at
		}
		group := &groups[at]
		group.Count++
		if len(group.Names) < maxShadowNodes {
			group.Names = append(group.Names, names[i])
		}
	}
	slices.SortStableFunc(groups, func(a, b incidents.RefusedNodes) int { return b.Count - a.Count })
	return groups[:min(len(groups), maxShadowReasons)]
}
