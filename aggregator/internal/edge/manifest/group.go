package manifest

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A group is a gang whose pods are spread over several objects of a file.
type group struct {
	gang    *headroomv1.Gang
	members []podSet
	// size is the group's declared number of pods. If it is 0, the group has just the pods in the files.
	size int
	// minPods is the fewest pods with which the group starts, or 0 if it needs them all.
	minPods int
	// claims is the resource claims of a PodGroup.
	claims []corev1.PodResourceClaim
	// place and sizePath say where the group is defined.
	place, sizePath string
	// format says whose kind of group this is: Kueue's, Sakkara's or a PodGroup.
	format string
	// sakkara is set once a pod with Sakkara's labels has joined the group.
	sakkara bool
	// defined is set once the group's ConfigMap or PodGroup has been read.
	defined bool
	// labelled is the member whose labels define a Sakkara group that has no ConfigMap.
	labelled *podSet
	// doubts names what a PodGroup asks for and advice does not evaluate.
	doubts []string
	// sliced is the member whose annotations give the slices.
	sliced *podSet
}

// maxHardRules bounds the hard rules that a gang's workers get from its members. One is enough for the verdict.
const maxHardRules = 10

type groupKey struct{ format, namespace, name string }

// group finds a group or creates it. A new group's gang is appended to the request, so gangs keep the order of the files.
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

// countGangPods adds to the request's count of gang pods, and fails past the limit.
// It is called before a gang's pods are named, which bounds the memory that a short file can take.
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

// podsInFiles counts the pods of the members that have joined the group.
func (g *group) podsInFiles() (pods int) {
	for _, set := range g.members {
		pods += int(set.pod.Count)
	}
	return pods
}

// finishGangs turns each group into its gang and makes the gangs' names unique. It runs once all files are read.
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
		isGang, err := r.finishPodGroup(g)
		if !isGang {
			return err
		}
	}
	if len(g.members) == 0 {
		return badField("", "no pod or workload of its namespace in this file has the label %s: %s",
			sakkaraNameLabel, clip(g.gang.Name)).at(g.place)
	}
	if g.sakkara {
		if bad := r.defineByLabels(g); bad != nil {
			return bad.at(g.place)
		}
	}
	given := g.podsInFiles()
	g.size = cmp.Or(g.size, given)
	if given > g.size {
		return badField(g.sizePath, "is %d, but this file has %d pods of the group", g.size, given).at(g.place)
	}
	if bad := r.countGangPods(g.size, g.sizePath); bad != nil {
		return bad.at(g.place)
	}
	if !g.sakkara && !g.isOneGang() {
		return r.splitGroup(g)
	}
	if err := g.fillGang(); err != nil {
		return err
	}
	allowFewerPods([]*headroomv1.Gang{g.gang}, int32(g.minPods))
	return nil
}
