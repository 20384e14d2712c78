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

// A group is a gang whose pods are spread over several objects of a file.
type group struct {
	gang    *headroomv1.Gang
	members []podSet
	// size is the number of pods given when 0.
	size int
	// place and sizePath say where the group is defined.
	place, sizePath string
	// format is that of the group's key.
	format string
	// A Sakkara group is defined by its ConfigMap, or else by the labels of a member.
	sakkara, defined bool
	labelled         *podSet
	// hasMinResources is set for a PodGroup that waits until the cluster has some amounts free.
	hasMinResources bool
	// sliced is the member whose annotations give the slices.
	sliced *podSet
}

// maxHardRules bounds the hard rules that a gang's workers get from its members. One is enough for the verdict.
const maxHardRules = 10

type groupKey struct{ format, namespace, name string }

// group finds a group, or starts one, which gives its gang its turn in the request.
func (r *requestReader) group(format, namespace, name, place string) *group {
	key := groupKey{format, cmp.Or(namespace, "default"), name}
	if r.groupNamed[key] == nil {
		g := &group{gang: &headroomv1.Gang{Name: name}, place: place, format: format}
		r.groupNamed[key] = g
		r.groups = append(r.groups, g)
		r.appendGang(g.gang, place)
	}
	return r.groupNamed[key]
}

func (r *requestReader) appendGang(g *headroomv1.Gang, place string) {
	r.request.Gangs = append(r.request.Gangs, g)
	r.gangPlaces = append(r.gangPlaces, place)
}

// countGangPods comes before a gang's pods are named, which bounds the memory that a short file can take.
func (r *requestReader) countGangPods(pods int, path string) *Error {
	r.gangPods += pods
	if r.gangPods > maxPods {
		return badField(path, tooManyGangPods)
	}
	return nil
}

func daemonSetInGang() *Error {
	return badField("kind", "a DaemonSet has no count, so it cannot be part of a gang")
}

func (g *group) join(set podSet) *Error {
	if set.pod.EveryNode {
		return daemonSetInGang()
	}
	g.members = append(g.members, set)
	return nil
}

func (g *group) given() (pods int) {
	for _, set := range g.members {
		pods += int(set.pod.Count)
	}
	return pods
}

// finishGangs runs once the whole file is read.
func (r *requestReader) finishGangs() error {
	for _, g := range r.groups {
		if err := r.finishGroup(g); err != nil {
			return err
		}
	}
	named := map[string]bool{}
	for i, g := range r.request.Gangs {
		name := gangName(g)
		full := cmp.Or(g.Workers.Namespace, "default") + "/" + name
		if named[full] {
			return &Error{Place: r.gangPlaces[i], Problem: fmt.Sprintf("%q names an earlier gang too", clip(name))}
		}
		if named[name] {
			g.Name = full
		}
		named[name] = true
		named[full] = true
	}
	return nil
}

func (r *requestReader) finishGroup(g *group) error {
	if g.format == podGroupKind {
		if gang, err := r.settlePodGroup(g); !gang {
			return err
		}
	}
	if len(g.members) == 0 {
		return &Error{Place: g.place, Problem: fmt.Sprintf("no pod or workload of its namespace in this file has the label %s: %s", sakkaraNameLabel, clip(g.gang.Name))}
	}
	if g.sakkara {
		if bad := r.defineByLabels(g); bad != nil {
			return bad.at(g.place)
		}
	}
	given := g.given()
	g.size = cmp.Or(g.size, given)
	if given > g.size {
		return badField(g.sizePath, "is %d, but this file has %d pods of the group", g.size, given).at(g.place)
	}
	if bad := r.countGangPods(g.size, g.sizePath); bad != nil {
		return bad.at(g.place)
	}
	first, leads, err := firstMember(g.members)
	if err != nil {
		return err
	}
	members := slices.Concat(g.members[first:first+1], g.members[:first], g.members[first+1:])
	g.gang.Workers = proto.CloneOf(members[len(members)-1].pod)
	g.gang.Workers.Name = g.gang.Name
	g.gang.Workers.Count = int32(g.size)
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
	master := max(slices.IndexFunc(members, func(set podSet) bool { return strings.Contains(set.pod.Name, "master") }), 0)
	// unlike finds a member that differs from the first, leaving one out.
	unlike := func(but int) int {
		model := 0
		if but == 0 {
			model = 1
		}
		for i := model + 1; i < len(members); i++ {
			if i != but && !alike(members[model].pod, members[i].pod) {
				return i
			}
		}
		return -1
	}
	odd := unlike(-1)
	if odd < 0 {
		return master, false, nil
	}
	for _, leader := range []int{master, 0, odd} {
		if unlike(leader) < 0 && members[leader].pod.Count == 1 {
			return leader, true, nil
		}
	}
	return 0, false, &Error{Place: members[odd].place, Problem: fmt.Sprintf(
		"its pods differ from those of %s; the pods of a gang must be alike, but for one leader", clip(members[0].pod.Name))}
}

func alike(a, b *headroomv1.PodSpec) bool {
	b = proto.CloneOf(b)
	b.Name = a.Name
	b.Count = a.Count
	b.Namespace = a.Namespace
	b.Labels = a.Labels
	b.UnknownLabels = a.UnknownLabels
	b.UnevaluatedHardRules = a.UnevaluatedHardRules
	b.Created = a.Created
	b.GetsTolerations = a.GetsTolerations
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
	workers.Created = workers.Created && member.Created
	workers.GetsTolerations = workers.GetsTolerations || member.GetsTolerations
	for _, rule := range member.UnevaluatedHardRules {
		if len(workers.UnevaluatedHardRules) < maxHardRules && !slices.Contains(workers.UnevaluatedHardRules, rule) {
			workers.UnevaluatedHardRules = append(workers.UnevaluatedHardRules, rule)
		}
	}
}

// memberNames numbers the pods of workloads, and those that the file leaves out.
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
	number := func(stem string) {
		for stem = clip(stem); ; next[stem]++ {
			if name := stem + "-" + strconv.Itoa(next[stem]); !taken[name] {
				taken[name] = true
				names = append(names, name)
				return
			}
		}
	}
	for _, set := range members {
		if set.ownName {
			names = append(names, set.pod.Name)
			continue
		}
		for range set.pod.Count {
			number(cmp.Or(set.pod.Name, gang))
		}
	}
	for len(names) < size {
		number(gang)
	}
	return names, nil
}
