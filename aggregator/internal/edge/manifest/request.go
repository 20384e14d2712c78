package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeStateKind is the kind of an object that holds a node, with everything needed to predict its kubelet.
const NodeStateKind = "NodeState"

// MaxRequestBytes is the size limit of a request, and of each file in it.
const MaxRequestBytes = 8 << 20

// RequestKind is the kind of Headroom's own form of a request.
const RequestKind = "PlacementRequest"

const (
	maxNotes     = 50
	requestKinds = "Pod, Deployment or other workload that Headroom reads, and no ResourceClaim or " + RequestKind
)

// File is the content of a file, and the name that messages give it.
type File struct {
	Name    string
	Content []byte
}

// Request is Read for one file, without a fleet. It returns the request and the notes.
func Request(data []byte, source string) (*headroomv1.PlacementRequest, []string, error) {
	reading, err := Read([]File{{source, data}}, "", Fleet{})
	return reading.Request, reading.Notes, err
}

// addAll adds the objects of all files, and completes the request.
func (r *requestReader) addAll(files []File, objects []Object) error {
	for _, o := range objects {
		if err := r.add(o); err != nil {
			return err
		}
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	source := strings.Join(names, ", ")
	if err := r.finishGangs(); err != nil {
		return err
	}
	if isEmptyRequest(r.request) {
		problem := "holds no " + requestKinds
		if r.firstSkipped != "" {
			problem += "; its first object is of kind " + r.firstSkipped
		}
		return &Error{Place: source, Problem: problem}
	}
	if r.notesLeftOut > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s: and %d more notes", source, r.notesLeftOut))
	}
	return nil
}

func checkRequestSize(data []byte, source string) error {
	if len(data) > MaxRequestBytes {
		return &Error{Place: source, Problem: fmt.Sprintf("larger than the limit of %d MiB for a request", MaxRequestBytes>>20)}
	}
	return nil
}

// requestReader builds one request from the objects of its files.
type requestReader struct {
	request      *headroomv1.PlacementRequest
	notes        []string
	notesLeftOut int
	firstSkipped string
	// namespace is the default for objects that name no namespace. It may be empty.
	namespace string

	fleet Fleet
	// needsFleet is set once the files refer to something that they lack and that a fleet may have.
	needsFleet bool
	// described has the WorkloadKinds by the kind that they describe, and nil for a kind that has none.
	described map[string]*workloadKind
	// runtimes has the fleet's objects, and the runtimes of the files. runtimeBytes counts how much of those has been decoded.
	runtimes     *kubeobject.Store
	runtimeBytes int
	deployments  map[namespacedName]Object
	// rayClusters is filled from the fleet's pods when it is first needed.
	rayClusters map[namespacedName]string
	// wrapper is the AppWrapper whose components are being read, or nil.
	wrapper *appWrapper

	groups     []*group
	groupNamed map[groupKey]*group
	// gangPlaces says where each of the request's gangs comes from.
	gangPlaces []string
	gangPods   int
	// groupNameUses counts the groups of gangs that have asked for each name.
	groupNameUses map[string]int
}

func newRequestReader(namespace string, fleet Fleet) *requestReader {
	return &requestReader{
		request:       &headroomv1.PlacementRequest{},
		namespace:     namespace,
		fleet:         fleet,
		described:     map[string]*workloadKind{},
		runtimes:      cmp.Or(fleet.Objects, kubeobject.NewStore()),
		deployments:   map[namespacedName]Object{},
		groupNamed:    map[groupKey]*group{},
		groupNameUses: map[string]int{},
	}
}

func (r *requestReader) add(o Object) error {
	if o.isWorkloadKind() || o.isRuntime() {
		r.firstSkipped = cmp.Or(r.firstSkipped, o.Kind)
		return nil // The first pass has read it.
	}
	if o.Kind == RequestKind {
		return r.addPlacementRequest(o)
	}
	if kind := objectkind.Find(o.APIVersion, o.Kind); kind != nil {
		return r.addObject(o, kind)
	}
	if isClaim, err := o.IsDRA("ResourceClaim", "ResourceClaimTemplate"); isClaim {
		return cmp.Or(err, r.addClaim(o))
	}
	if o.isConfigMapWith(sakkaraGroupLabel) {
		return r.addSakkaraGroup(o).at(o.Place)
	}
	groupKind := o.groupKind()
	switch {
	case o.Kind == NodeStateKind: // An incident's evidence has both the node and the request.
		return nil
	case o.Kind == podGroupKind && slices.Contains(podGroupAPIs, groupKind.Group):
		return r.addPodGroup(o).at(o.Place)
	}
	if read := workloadReaders[groupKind]; read != nil {
		return r.addWorkload(read, o).at(o.Place)
	}
	if kind := findBuiltInKind(groupKind); kind != nil {
		return kind.add(r, o).at(o.Place)
	}
	if kind := r.describedKind(groupKind); kind != nil {
		return r.addDescribed(kind, o, nil).at(o.Place)
	}
	return r.addUnknownKind(o)
}

// readsKind reports whether the objects of a kind are read as workloads.
func (r *requestReader) readsKind(groupKind schema.GroupKind) bool {
	return workloadReaders[groupKind] != nil || findBuiltInKind(groupKind) != nil || r.describedKind(groupKind) != nil
}

// addUnknownKind skips an object, unless it is a workload with a mistaken apiVersion, which must not drop out of the advice.
func (r *requestReader) addUnknownKind(o Object) error {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	isCustomGroup := strings.Contains(group, ".")
	for known := range workloadReaders {
		if known.Kind == o.Kind && !isCustomGroup {
			return wrongType("apiVersion", known.WithVersion("v1").GroupVersion().String(), o.APIVersion).at(o.Place)
		}
	}
	for _, known := range builtInKinds() {
		if known.Kind == o.Kind && !isCustomGroup {
			return wrongType("apiVersion", known.apiVersion(), o.APIVersion).at(o.Place)
		}
	}
	kind := clip(fmt.Sprintf("%s in apiVersion %q", o.Kind, o.APIVersion))
	r.firstSkipped = cmp.Or(r.firstSkipped, kind)
	r.skip(o)
	return nil
}

func (r *requestReader) addWorkload(read workloadReader, o Object) *Error {
	w, unknown, bad := read(o.JSON)
	if bad != nil {
		return bad
	}
	w.owner = o.Kind + "/" + namePrefix(w.meta, strings.ToLower(o.Kind))
	r.note(o.Place, unknownNotes(unknown)...)
	return r.addPods(w, unknown, o.Place)
}

// addPods adds a workload of one template as plain pods, a gang, or part of a gang.
func (r *requestReader) addPods(w workload, unknown []string, place string) *Error {
	set, bad := r.readPods(w, unknown, place)
	if bad == nil {
		bad = set.readMinParallelism(w.meta.Annotations)
	}
	switch {
	case bad != nil:
		return bad
	case set.labels[sakkaraNameLabel] != "":
		return r.joinSakkara(set)
	case set.podGroup != "":
		return r.joinPodGroup(set)
	case w.pod.SchedulerName == volcanoScheduler && w.meta.Annotations[volcanoMinMember] != "" && !w.everyNode:
		return r.addVolcanoGang(set, w.meta.Annotations[volcanoMinMember])
	}
	return r.addAnnotated(set)
}

func (r *requestReader) addClaim(o Object) error {
	claim, unknown, bad := readClaim(o)
	r.note(o.Place, unknownNotes(unknown)...)
	r.request.ResourceClaims = append(r.request.ResourceClaims, claim)
	return bad.at(o.Place)
}

func (r *requestReader) addPlacementRequest(o Object) error {
	own := &headroomv1.PlacementRequest{}
	if err := o.IntoHeadroomKind("spec", own); err != nil {
		return err
	}
	if bad := checkRequest(own, "spec"); bad != nil {
		return bad.at(o.Place)
	}
	if own.Options != nil {
		if r.request.Options != nil {
			return badField("spec.options", "an earlier PlacementRequest has options too; keep one set").at(o.Place)
		}
		r.request.Options = own.Options
	}
	for i, g := range own.Gangs {
		if bad := r.countGangPods(gangSize(g), element("spec.gangs", i)); bad != nil {
			return bad.at(o.Place)
		}
		r.appendGang(g, o.Place)
	}
	r.request.Pods = append(r.request.Pods, own.Pods...)
	r.request.ResourceClaims = append(r.request.ResourceClaims, own.ResourceClaims...)
	r.request.SkippedWorkloads = append(r.request.SkippedWorkloads, own.SkippedWorkloads...)
	r.request.Objects = append(r.request.Objects, own.Objects...)
	return nil
}

func (r *requestReader) note(place string, texts ...string) {
	for _, text := range texts {
		if len(r.notes) == maxNotes {
			r.notesLeftOut++
		} else {
			r.notes = append(r.notes, place+": "+text)
		}
	}
}
