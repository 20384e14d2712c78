package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fillGang gives the gang its leader, workers and member names from the members of the group.
func (g *group) fillGang() error {
	first, leads, err := firstMember(g.members)
	if err != nil {
		return err
	}
	members := slices.Concat(g.members[first:first+1], g.members[:first], g.members[first+1:])
	g.gang.Workers = proto.CloneOf(members[len(members)-1].pod)
	g.gang.Workers.Name = g.gang.Name
	g.gang.Workers.Count = int32(g.size)
	if len(members) > 1 {
		// The workers stand for several workloads, so they update none.
		g.gang.Workers.Update = nil
		members[0].pod.Update = nil
	}
	if leads {
		g.gang.Leader = members[0].pod
		g.gang.Workers.Count--
	}
	for _, set := range members {
		if set.pod != g.gang.Leader {
			addMember(g.gang.Workers, set.pod)
		}
	}
	g.gang.MemberNames, err = memberNames(members, g.gang.Name, g.size)
	if err != nil {
		return err
	}
	if g.sliced == nil {
		return nil
	}
	return g.sliced.checkSliceSizes(g.gang).at(g.sliced.place)
}

// firstMember finds the member of rank 0, and whether it is a leader unlike the rest.
func firstMember(members []podSet) (first int, leads bool, _ error) {
	master := slices.IndexFunc(members, func(set podSet) bool { return strings.Contains(set.pod.Name, "master") })
	master = max(master, 0)
	odd := findDifferent(members, -1)
	if odd < 0 {
		return master, false, nil
	}
	for _, leader := range []int{master, 0, odd} {
		if findDifferent(members, leader) < 0 && members[leader].pod.Count == 1 {
			return leader, true, nil
		}
	}
	return 0, false, &Error{Place: members[odd].place, Problem: fmt.Sprintf(
		"its pods differ from those of %s; the pods of a gang must be alike, but for one leader", clip(members[0].pod.Name))}
}

// findDifferent returns the index of a member whose pods differ from the first member's, or -1.
// It ignores the member at the index skipped.
func findDifferent(members []podSet, skipped int) int {
	first := 0
	if skipped == 0 {
		first = 1
	}
	for i := first + 1; i < len(members); i++ {
		if i != skipped && !alike(members[first].pod, members[i].pod) {
			return i
		}
	}
	return -1
}

// alike reports whether two pods are the same apart from their names, counts, labels, gates and unevaluated rules.
func alike(a, b *headroomv1.PodSpec) bool {
	b = proto.CloneOf(b)
	b.Name = a.Name
	b.Count = a.Count
	b.Namespace = a.Namespace
	b.Labels = a.Labels
	b.UnknownLabels = a.UnknownLabels
	b.UnevaluatedHardRules = a.UnevaluatedHardRules
	b.Created = a.Created
	b.Update = a.Update
	b.SchedulingGates = a.SchedulingGates
	b.GetsTolerations = a.GetsTolerations
	if a.GetQueue().GetName() == b.GetQueue().GetName() {
		b.Queue = a.Queue
	}
	return proto.Equal(a, b)
}

// addMember makes the one spec of a gang's workers stand for a member that is alike.
// The workers get the member's hard rules, and a label in which the two differ becomes unknown.
func addMember(workers, member *headroomv1.PodSpec) {
	unknown := slices.Concat(workers.UnknownLabels, member.UnknownLabels)
	for _, labels := range []map[string]string{workers.Labels, member.Labels} {
		for key := range labels {
			own, workersHave := workers.Labels[key]
			other, memberHas := member.Labels[key]
			if own != other || workersHave != memberHas {
				unknown = append(unknown, key)
			}
		}
	}
	slices.Sort(unknown)
	workers.UnknownLabels = slices.Compact(unknown)
	if len(workers.SchedulingGates) == 0 {
		workers.SchedulingGates = member.SchedulingGates
	}
	workers.Created = workers.Created && member.Created
	workers.GetsTolerations = workers.GetsTolerations || member.GetsTolerations
	for _, rule := range member.UnevaluatedHardRules {
		if len(workers.UnevaluatedHardRules) < maxHardRules && !slices.Contains(workers.UnevaluatedHardRules, rule) {
			workers.UnevaluatedHardRules = append(workers.UnevaluatedHardRules, rule)
		}
	}
}

// memberNames names a gang's pods. A Pod keeps its name. The pods of a workload, and pods that the files lack, are numbered.
func memberNames(members []podSet, gang string, size int) (names []string, _ error) {
	taken := map[string]bool{}
	for _, set := range members {
		if set.ownName {
			if taken[set.pod.Name] {
				return nil, badField("metadata.name", "an earlier pod of the gang has this name too").at(set.place)
			}
			taken[set.pod.Name] = true
		}
	}
	next := map[string]int{}
	addNumbered := func(prefix string) {
		prefix = clip(prefix)
		name := prefix + "-" + strconv.Itoa(next[prefix])
		for taken[name] {
			next[prefix]++
			name = prefix + "-" + strconv.Itoa(next[prefix])
		}
		taken[name] = true
		names = append(names, name)
	}
	for _, set := range members {
		if set.ownName {
			names = append(names, set.pod.Name)
			continue
		}
		for range set.pod.Count {
			addNumbered(cmp.Or(set.pod.Name, gang))
		}
	}
	for len(names) < size {
		addNumbered(gang)
	}
	return names, nil
}
