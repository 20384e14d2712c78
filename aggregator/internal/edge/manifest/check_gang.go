package manifest

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const tooManyGangPods = "past the limit of 100,000 pods in the gangs of one request"

func gangName(g *headroomv1.Gang) string { return cmp.Or(g.GetName(), g.GetWorkers().GetName(), "pod") }

func gangSize(g *headroomv1.Gang) int {
	size := max(int(g.GetWorkers().GetCount()), 1)
	if g.GetLeader() != nil {
		size++
	}
	return size
}

// checkGangs refuses gangs that are malformed on any fleet. The solver decides whether their constraints can be met.
func checkGangs(gangs []*headroomv1.Gang, path string) *Error {
	named := map[string]bool{}
	groups := map[string]*headroomv1.GangGroup{}
	pods := 0
	for i, g := range gangs {
		at := element(path, i)
		if bad := checkGroup(g.GetGroup(), groups, at+".group"); bad != nil {
			return bad
		}
		if bad := checkGang(g, at); bad != nil {
			return bad
		}
		pods += gangSize(g)
		if pods > maxPods {
			return badField(at+".workers.count", tooManyGangPods)
		}
		if named[gangName(g)] {
			return badField(at+".name", "%q names an earlier gang too", clip(gangName(g)))
		}
		named[gangName(g)] = true
	}
	return nil
}

func checkGang(g *headroomv1.Gang, path string) *Error {
	if g.GetWorkers() == nil {
		return badField(path+".workers", "missing")
	}
	bad := checkGangPod(g.Workers, path+".workers")
	if g.Leader != nil {
		bad = cmp.Or(bad, checkGangPod(g.Leader, path+".leader"))
		if bad == nil && g.Leader.Count > 1 {
			bad = badField(path+".leader.count", "a gang has one leader, not %d", g.Leader.Count)
		}
	}
	return cmp.Or(bad, checkConstraints(g.Constraints, path+".constraints"), checkSlices(g, path+".slices"),
		checkNetworkLimits(g, path), checkMembers(g, path), checkExclusive(g.Exclusive, path+".exclusive"))
}

// checkGroup takes the groups of earlier gangs by name, and adds to them. group may be nil.
func checkGroup(group *headroomv1.GangGroup, earlier map[string]*headroomv1.GangGroup, path string) *Error {
	switch {
	case group == nil:
		return nil
	case group.GetName() == "":
		return badField(path+".name", "missing")
	case earlier[group.GetName()] != nil && !proto.Equal(group, earlier[group.GetName()]):
		return badField(path, "differs from group %q of an earlier gang", clip(group.GetName()))
	}
	earlier[group.GetName()] = group
	return checkCount(group.GetMinPods(), path+".minPods")
}

func checkExclusive(exclusive *headroomv1.ExclusiveTopology, path string) *Error {
	switch {
	case exclusive == nil:
		return nil
	case exclusive.TopologyKey == "":
		return badField(path+".topologyKey", "missing")
	case exclusive.GroupLabel == "":
		return badField(path+".groupLabel", "missing")
	}
	return cmp.Or(
		checkFormat(exclusive.TopologyKey, path+".topologyKey", validation.IsQualifiedName),
		checkFormat(exclusive.GroupLabel, path+".groupLabel", validation.IsQualifiedName),
	)
}

func checkGangPod(pod *headroomv1.PodSpec, path string) *Error {
	if pod.EveryNode {
		return badField(path+".everyNode", "a gang needs a count")
	}
	return cmp.Or(checkCount(pod.Count, path+".count"), checkPod(pod, path, ""))
}

// levelSet finds a level that is named twice, as far as that shows without a topology.
type levelSet map[string]bool

func (s levelSet) add(level, path string) *Error {
	key := level
	if level == corev1.LabelHostname {
		key = network.NodeLevel
	}
	switch {
	case level == "":
		return badField(path, "missing")
	case s[key]:
		return badField(path, "an earlier entry is for level %q too", clip(level))
	}
	s[key] = true
	return nil
}

func checkConstraints(constraints []*headroomv1.LevelConstraint, path string) *Error {
	levels := levelSet{}
	for i, c := range constraints {
		pathOf := func(field string) string { return member(element(path, i), field) }
		if bad := levels.add(c.GetLevel(), pathOf("level")); bad != nil {
			return bad
		}
		if bad := checkConstraint(c, pathOf); bad != nil {
			return bad
		}
	}
	return nil
}

// checkConstraint validates one constraint. pathOf gives the path of a field, which differs by the file's format.
func checkConstraint(c *headroomv1.LevelConstraint, pathOf func(field string) string) *Error {
	if _, known := headroomv1.Distribution_name[int32(c.GetType())]; !known {
		return badField(pathOf("type"), "must be pack or spread, not %d", c.GetType())
	}
	numbers := []struct {
		field string
		value *int32
	}{{"partitions", c.Partitions}, {"min", c.Min}, {"max", c.Max}, {"factor", c.Factor}}
	for _, number := range numbers {
		if number.value != nil && *number.value < 1 {
			return badField(pathOf(number.field), "must be at least 1, not %d", *number.value)
		}
	}
	if c.Max != nil && c.GetMin() > c.GetMax() {
		return badField(pathOf("min"), "%d is above the max of %d", c.GetMin(), c.GetMax())
	}
	return nil
}

func checkSlices(g *headroomv1.Gang, path string) *Error {
	levels := levelSet{}
	for i, slice := range g.Slices {
		at := element(path, i)
		if bad := levels.add(slice.GetLevel(), at+".level"); bad != nil {
			return bad
		}
		if bad := checkSliceSize(slice.GetSize(), max(g.Workers.Count, 1), at+".size"); bad != nil {
			return bad
		}
	}
	return nil
}

func checkSliceSize(size, workers int32, path string) *Error {
	switch {
	case size < 1:
		return badField(path, "must be at least 1, not %d", size)
	case workers%size != 0:
		return badField(path, "%d does not divide the %d workers", size, workers)
	}
	return nil
}

func checkNetworkLimits(g *headroomv1.Gang, path string) *Error {
	_, err := network.ParseLink(0, g.MaxLatency, g.MinBandwidth)
	if err == nil {
		return nil
	}
	field, problem, _ := strings.Cut(err.Error(), ": ")
	if field == "latency" {
		return badField(member(path, "maxLatency"), "%s", problem)
	}
	return badField(member(path, "minBandwidth"), "%s", problem)
}

func checkMembers(g *headroomv1.Gang, path string) *Error {
	size := gangSize(g)
	running := map[int32]bool{}
	for i, m := range g.Running {
		at := element(path+".running", i)
		rank := m.GetRank()
		switch {
		case rank < 0 || int(rank) >= size:
			return badField(at+".rank", "%d is not between 0 and %d", rank, size-1)
		case running[rank]:
			return badField(at+".rank", "an earlier member has rank %d too", rank)
		case m.GetNode() == "":
			return badField(at+".node", "missing")
		}
		running[rank] = true
	}
	if len(g.MemberNames) > 0 && len(g.MemberNames) != size {
		return badField(path+".memberNames", "has %d names for %d pods", len(g.MemberNames), size)
	}
	named := map[string]bool{}
	for i, name := range g.MemberNames {
		if name == "" || named[name] {
			return badField(element(path+".memberNames", i), "%q is empty or repeated", clip(name))
		}
		named[name] = true
	}
	return nil
}
