package manifest

import (
	"cmp"
	"slices"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file turns a group whose members differ into a group of gangs, with one gang for each sort of pod.

// isOneGang reports whether the group's pods are alike but for one leader, and ask for the same levels.
func (g *group) isOneGang() bool {
	_, _, err := firstMember(g.members)
	return err == nil && !slices.ContainsFunc(g.members, func(set podSet) bool { return !sameRules(set, g.members[0]) })
}

// sameRules reports whether two members of a group ask for the same levels in their own annotations.
func sameRules(a, b podSet) bool {
	return a.rules == nil || b.rules == nil || sameLevels(a.rules, b.rules)
}

// splitGroup replaces the group's gang in the request with one gang for each of its pod sets.
func (r *requestReader) splitGroup(g *group) error {
	parts, err := g.parts()
	if err != nil {
		return err
	}
	policy := gangPolicy{minPods: int32(g.minPods)}
	// The pod sets of a Kueue pod group each have their own level, unless an annotation ties them together.
	sharesLevels := g.format != kueueGroup || g.members[0].annotations[podSetGroup] != ""
	if sharesLevels {
		policy.requiredLevel = g.gang.RequiredLevel
		policy.preferredLevel = g.gang.PreferredLevel
	}
	var gangs []*headroomv1.Gang
	for _, part := range parts {
		if rules := part.members[0].rules; rules != nil {
			part.gang.Slices = rules.Slices
			part.sliced = &part.members[0]
			if !sharesLevels {
				part.gang.RequiredLevel = rules.RequiredLevel
				part.gang.PreferredLevel = rules.PreferredLevel
			}
		}
		if err := part.fillGang(); err != nil {
			return err
		}
		gangs = append(gangs, part.gang)
	}
	gangs = r.joinGangs(g.gang.Name, gangs, policy)
	at := slices.Index(r.request.Gangs, g.gang)
	r.request.Gangs = slices.Replace(r.request.Gangs, at, at+1, gangs...)
	r.gangPlaces = slices.Replace(r.gangPlaces, at, at+1, slices.Repeat([]string{g.place}, len(gangs))...)
	return nil
}

// parts returns a group for each workload among the members, and one for each set of Pods that are alike.
// The pods that the files lack are taken to be like the last member.
func (g *group) parts() ([]*group, error) {
	var parts []*group
	var last *group
	for _, set := range g.members {
		at := slices.IndexFunc(parts, func(part *group) bool {
			first := part.members[0]
			return set.ownName && first.ownName && sameRules(first, set) && alike(first.pod, set.pod)
		})
		if at < 0 && len(parts) == maxPodTemplates {
			return nil, badField("", "its group is past the limit of %d unlike pod sets", maxPodTemplates).at(set.place)
		}
		if at < 0 {
			at = len(parts)
			parts = append(parts, &group{gang: &headroomv1.Gang{Name: cmp.Or(set.pod.Name, g.gang.Name)}})
		}
		last = parts[at]
		last.members = append(last.members, set)
		last.size += int(set.pod.Count)
	}
	last.size += g.size - g.podsInFiles()
	return parts, nil
}
