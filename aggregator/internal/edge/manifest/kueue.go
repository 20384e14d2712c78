package manifest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	podSetPrefix        = kueueGroup + "/podset-"
	podSetRequired      = podSetPrefix + "required-topology"
	podSetPreferred     = podSetPrefix + "preferred-topology"
	podSetUnconstrained = podSetPrefix + "unconstrained-topology"
	podSetSliceLevel    = podSetPrefix + "slice-required-topology"
	podSetSliceSize     = podSetPrefix + "slice-size"
	podSetSlices        = podSetPrefix + "slice-required-topology-constraints"
	podSetGroup         = podSetPrefix + "group-name"

	podGroupLabel = kueueGroup + "/pod-group-name"
	podGroupSize  = kueueGroup + "/pod-group-total-count"
)

var podSetAnnotations = []string{podSetRequired, podSetPreferred, podSetUnconstrained, podSetSliceLevel, podSetSliceSize, podSetSlices, podSetGroup}

func (s podSet) pathOf(annotation string) string { return member(s.annotationPath, annotation) }

// noteAnnotations adds a note for each annotation that looks like Kueue's and has no effect.
func (r *requestReader) noteAnnotations(w workload, set podSet) {
	for _, key := range slices.Sorted(maps.Keys(set.annotations)) {
		if strings.HasPrefix(key, podSetPrefix) && !slices.Contains(podSetAnnotations, key) {
			r.note(set.place, set.pathOf(key)+": unknown annotation, which the advice leaves out")
		}
	}
	for _, key := range podSetAnnotations {
		if w.meta.Annotations[key] != "" && set.annotations[key] == "" {
			r.note(set.place, "metadata.annotations."+key+": has no effect here; it belongs in "+set.annotationPath)
		}
	}
}

// kueueRules returns a gang that has only the topology rules of the annotations, and reports whether
// the annotations ask for a gang. A slice without a size has the size defaultSlice, unless that is 0.
func (s podSet) kueueRules(defaultSlice int32) (rules *headroomv1.Gang, isGang bool, bad *Error) {
	a := s.annotations
	for _, key := range podSetAnnotations {
		if value, given := a[key]; given && value == "" {
			return nil, false, badField(s.pathOf(key), "is empty")
		}
	}
	unconstrained := false
	if a[podSetUnconstrained] != "" {
		unconstrained, bad = parseBool(a[podSetUnconstrained], s.pathOf(podSetUnconstrained))
		if bad != nil {
			return nil, false, bad
		}
	}
	rules = &headroomv1.Gang{RequiredLevel: a[podSetRequired], PreferredLevel: a[podSetPreferred]}
	if countTrue(rules.RequiredLevel != "", rules.PreferredLevel != "", unconstrained) > 1 {
		return nil, false, badField(s.annotationPath, "Kueue takes only one of a required, a preferred and an unconstrained topology")
	}
	rules.Slices, bad = s.kueueSlices(defaultSlice)
	isGang = unconstrained || proto.Size(rules) > 0 || a[podSetGroup] != ""
	return rules, isGang, bad
}

func (s podSet) kueueSlices(defaultSize int32) ([]*headroomv1.GangSlice, *Error) {
	level := s.annotations[podSetSliceLevel]
	size := s.annotations[podSetSliceSize]
	nested := s.annotations[podSetSlices]
	switch {
	case nested != "" && level+size != "":
		return nil, badField(s.pathOf(podSetSlices), "cannot stand beside a slice's own topology or size")
	case nested != "":
		return nestedSlices(nested, s.pathOf(podSetSlices))
	case level == "" && size != "":
		return nil, badField(s.pathOf(podSetSliceLevel), "missing, though a slice has a size")
	case level == "":
		return nil, nil
	case size == "" && defaultSize > 0:
		size = strconv.Itoa(int(defaultSize))
	}
	number, bad := parsePositive(size, s.pathOf(podSetSliceSize))
	return []*headroomv1.GangSlice{{Level: level, Size: int32(number)}}, bad
}

func nestedSlices(text, path string) (list []*headroomv1.GangSlice, _ *Error) {
	var layers []struct {
		Topology string
		Size     int32
	}
	if json.Unmarshal([]byte(text), &layers) != nil || len(layers) == 0 {
		return nil, wrongType(path, `a JSON list such as [{"topology": "example.com/rack", "size": 8}]`, text)
	}
	levels := levelSet{}
	for i, layer := range layers {
		if bad := levels.add(layer.Topology, element(path, i)+".topology"); bad != nil {
			return nil, bad
		}
		list = append(list, &headroomv1.GangSlice{Level: layer.Topology, Size: layer.Size})
	}
	return list, nil
}

// checkSliceSizes checks that each slice divides the one before it, and the first slice the workers.
// The gang must have its workers already, who may be more or fewer than the set's own pods.
func (s podSet) checkSliceSizes(g *headroomv1.Gang) *Error {
	whole := g.Workers.Count
	for i, slice := range g.Slices {
		path := s.pathOf(podSetSliceSize)
		if s.annotations[podSetSlices] != "" {
			path = element(s.pathOf(podSetSlices), i) + ".size"
		}
		if bad := checkSliceSize(slice.Size, whole, path); bad != nil {
			if i > 0 && slice.Size > 0 {
				bad.Problem += " of the slice before it"
			}
			return bad
		}
		whole = slice.Size
	}
	return nil
}

// sameLevels reports whether two pod sets of one group ask for the same levels. Slices apply only to workers, and may differ.
func sameLevels(a, b *headroomv1.Gang) bool {
	return a.RequiredLevel == b.RequiredLevel && a.PreferredLevel == b.PreferredLevel
}

func (s podSet) differentLevelsError() *Error {
	return badField(s.annotationPath, "must give the same required or preferred topology as the rest of its group")
}

// addAnnotated adds a workload as plain pods, a gang, or part of a gang.
func (r *requestReader) addAnnotated(set podSet) *Error {
	rules, isGang, bad := set.kueueRules(0)
	name := cmp.Or(set.labels[podGroupLabel], set.annotations[podSetGroup])
	switch {
	case bad != nil:
		return bad
	case set.labels[podGroupLabel] == "" && (!isGang || set.queuedOneByOne):
		r.request.Pods = append(r.request.Pods, set.pod)
		return nil
	case name != "":
		return r.joinKueue(name, set, rules)
	case set.pod.EveryNode:
		return daemonSetInGang()
	}
	rules.Name = cmp.Or(set.pod.Name, "pod")
	rules.Workers = set.pod
	return r.addGang(rules, set)
}

// addGang adds a whole gang, whose workers and slices come from a set.
func (r *requestReader) addGang(g *headroomv1.Gang, workers podSet) *Error {
	r.appendGang(g, workers.place)
	return cmp.Or(r.countGangPods(gangSize(g), ""), workers.checkSliceSizes(g))
}

func (r *requestReader) joinKueue(name string, set podSet, rules *headroomv1.Gang) (bad *Error) {
	g := r.group(kueueGroup, set.pod.Namespace, name, set.place)
	switch {
	case len(g.members) == 0:
		g.gang.RequiredLevel = rules.RequiredLevel
		g.gang.PreferredLevel = rules.PreferredLevel
	case !sameLevels(g.gang, rules) && set.annotations[podSetGroup] != "":
		return set.differentLevelsError()
	}
	set.rules = rules
	if queue := set.pod.Queue; queue != nil && set.labels[podGroupLabel] != "" {
		// Kueue admits the pods of a pod group as one Workload, which has the group's name.
		queue.Workload = "Workload/" + name
		queue.Unit = headroomv1.QueueUnit_QUEUE_UNIT_UNSPECIFIED
	}
	switch {
	case len(rules.Slices) == 0:
	case g.sliced == nil:
		g.gang.Slices = rules.Slices
		g.sliced = &set
	case !slices.EqualFunc(g.gang.Slices, rules.Slices, func(a, b *headroomv1.GangSlice) bool { return proto.Equal(a, b) }):
		return badField(set.annotationPath, "must give the same slices as the rest of its group")
	}
	if size := set.annotations[podGroupSize]; size != "" && g.size == 0 {
		g.place = set.place
		g.sizePath = set.pathOf(podGroupSize)
		g.size, bad = parsePositive(size, g.sizePath)
	}
	return cmp.Or(bad, g.join(set))
}
