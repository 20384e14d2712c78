package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

const sharedDevices = "the devices or claims that its pods share"

// Gang says how a gang lies in its topology, or why it has no place.
func Gang(g *placement.GangAdvice) string {
	if g.Place != nil {
		return gangPlace(g)
	}
	switch g.Refusal.Cause {
	case placement.SearchIncomplete:
		return "no place was found, but not every one could be tried"
	case placement.NotAdmitted:
		return "not all of its pods can start: " + Refusal(g.Refusal.ByAPIServer, "")
	case placement.OnlyInOtherOrder:
		return "it has no room beside the pods before it, and not every other way to place them could be tried"
	case placement.NoPlaceBesideOthers:
		return "it has room alone, but there is no way to place it together with the other pods"
	case placement.OtherSetRefused:
		return "it starts only together with the other pod sets of " + g.Group + ", and one of those has no place"
	case placement.GroupInNoOneUnit:
		return "no one " + g.Refusal.GroupLevel + " was found with room for all pod sets of " + g.Group
	case placement.SharedDevicesOutOfReach:
		return sharedDevices + " cannot be reached from every chosen node, and no other nodes were tried"
	case placement.TooFewSharedDevices:
		workers := counted(g.Refusal.Workers, "worker")
		return fmt.Sprintf("at most %d of its %s fit; the limiting constraint is %s", g.Refusal.Unconstrained, workers, sharedDevices)
	}
	return gangWithoutPlace(g)
}

func unitName(g *placement.GangAdvice, unit placement.Unit) string {
	if unit.Level == "" {
		return "topology " + g.Topology
	}
	return unit.Level + " " + unit.Path
}

func gangPlace(g *placement.GangAdvice) string {
	place := g.Place
	parts := []string{counted(g.Size, "pod") + " in " + unitName(g, place.Unit)}
	if place.Preferred.Units > 1 {
		parts = append(parts, fmt.Sprintf("one %s was preferred, but the gang spans %d", place.Preferred.Level, place.Preferred.Units))
	}
	for _, doubt := range place.Doubts {
		parts = append(parts, Doubt(doubt))
	}
	if !place.Optimal {
		parts = append(parts, "not every place could be tried, so a better one may exist")
	}
	return strings.Join(parts, "; ")
}

func gangWithoutPlace(g *placement.GangAdvice) string {
	refusal := g.Refusal
	text := fmt.Sprintf("%d of its %s fit", refusal.Fits, counted(g.Size, "pod"))
	switch {
	case refusal.FitsUnproved && refusal.Fits == 0:
		text = "how many of its pods fit could not be counted"
	case refusal.FitsUnproved:
		text = "at least " + text + ", in " + unitName(g, refusal.Unit)
	case refusal.Fits > 0:
		text += ", in " + unitName(g, refusal.Unit)
	}
	if len(refusal.Blocking) == 0 {
		text += fmt.Sprintf("; the nodes have room for %d in all", refusal.Unconstrained)
	} else {
		text += "; the limiting constraint is " + strings.Join(GangLimits(refusal.Blocking), ", and ")
	}
	if refusal.UnlabelledNodes > 0 && len(refusal.Blocking) > 0 {
		text += "; a topology label is missing on " + counted(refusal.UnlabelledNodes, "node") + " with room"
	}
	if refusal.NodesOutside > 0 {
		text += fmt.Sprintf("; topology %s leaves out %s of the fleet", g.Topology, counted(refusal.NodesOutside, "node"))
	}
	return text
}

// GangLimits names each thing that keeps a gang from having a place.
func GangLimits(limits []reason.GangLimit) []string {
	var phrases []string
	for _, limit := range limits {
		phrases = append(phrases, gangLimit(limit))
	}
	return phrases
}

func gangLimit(l reason.GangLimit) string {
	perParent := "in all"
	if l.Parent != "" {
		perParent = "in each " + l.Parent + " used"
	}
	switch l.Kind {
	case reason.AllInOneUnit:
		return "all in one " + l.Level
	case reason.NoLinkBetweenUnits:
		return "all in one " + l.Level + ", since no link joins two"
	case reason.OneUnitPerParent:
		return "one " + l.Level + " " + perParent
	case reason.UnitsPerParent:
		return fmt.Sprintf("exactly %d of level %s %s", l.Count, l.Level, perParent)
	case reason.OnePodPerUnit:
		return "one pod in each " + l.Level
	case reason.MinPodsPerUnit:
		return fmt.Sprintf("at least %d pods in each %s used", l.Count, l.Level)
	case reason.MaxPodsPerUnit:
		return fmt.Sprintf("at most %d pods in each %s", l.Count, l.Level)
	case reason.MultiplePerUnit:
		return fmt.Sprintf("a multiple of %d pods in each %s", l.Count, l.Level)
	case reason.SlicePerUnit:
		return fmt.Sprintf("slices of %d within one %s each", l.Count, l.Level)
	case reason.MaxLatency:
		return "a latency of at most " + l.Bound
	case reason.MinBandwidth:
		return "a bandwidth of at least " + l.Bound
	case reason.LeaderFitsNowhere:
		return "the leader, which no node takes"
	case reason.LeaderTakesWorkersRoom:
		return "the leader, which takes room that the workers need"
	case reason.PodRules:
		return "its pods' affinity, spread constraints or volumes"
	case reason.SharedDevices:
		return sharedDevices
	}
	return ""
}

// Elastic says how many of an elastic workload's pods would start.
func Elastic(e *placement.ElasticAdvice) string {
	span := fmt.Sprintf("its range of %d to %d", e.Min, e.Max)
	switch {
	case e.IsLowerBound:
		return fmt.Sprintf("at least %d of %s would start", e.Starts, span)
	case e.Starts == 0:
		return "none of " + span + " would start"
	}
	return fmt.Sprintf("%d of %s would start", e.Starts, span)
}
