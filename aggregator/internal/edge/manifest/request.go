package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeStateKind is the kind of an object that holds a node, with everything needed to predict its kubelet.
const NodeStateKind = "NodeState"

// MaxRequestBytes is the size limit of a request, and of each file in it.
const MaxRequestBytes = 8 << 20

const (
	maxNotes     = 50
	requestKind  = "PlacementRequest"
	requestKinds = "Pod, Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob, " +
		"JobSet, LeaderWorkerSet, PodGroup, ResourceClaim or " + requestKind
)

// File is the content of a file, and the name that messages give it.
type File struct {
	Name    string
	Content []byte
}

// Request reads the workloads and PlacementRequests in a file as one request.
// The notes name what it passed over, such as other kinds and unknown fields.
func Request(data []byte, source string) (*headroomv1.PlacementRequest, []string, error) {
	return RequestOfFiles([]File{{source, data}}, "")
}

// RequestOfFiles is Request for files that are applied together. Objects that name no namespace get the namespace given.
func RequestOfFiles(files []File, namespace string) (*headroomv1.PlacementRequest, []string, error) {
	r := requestReader{
		request:    &headroomv1.PlacementRequest{},
		namespace:  namespace,
		groupNamed: map[groupKey]*group{},
	}
	var names []string
	for _, file := range files {
		if err := checkRequestSize(file.Content, file.Name); err != nil {
			return nil, nil, err
		}
		r.objects = 0
		if err := Decode(bytes.NewReader(file.Content), file.Name, r.add); err != nil {
			return nil, nil, err
		}
		if r.objects == 0 {
			// Most often the command before the pipe has failed.
			return nil, nil, &Error{Place: file.Name, Problem: "holds no " + requestKinds}
		}
		names = append(names, file.Name)
	}
	source := strings.Join(names, ", ")
	if err := r.finishGangs(); err != nil {
		return nil, nil, err
	}
	if isEmptyRequest(r.request) {
		problem := "holds no " + requestKinds
		if r.firstSkipped != "" {
			problem += "; its first object is of kind " + r.firstSkipped
		}
		return nil, nil, &Error{Place: source, Problem: problem}
	}
	if r.notesLeftOut > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s: and %d more notes", source, r.notesLeftOut))
	}
	return r.request, r.notes, nil
}

func checkRequestSize(data []byte, source string) error {
	if len(data) > MaxRequestBytes {
		return &Error{Place: source, Problem: fmt.Sprintf("larger than the limit of %d MiB for a request", MaxRequestBytes>>20)}
	}
	return nil
}

// setKinds are the kinds whose objects are gangs by themselves. Any version of their API group is read.
var setKinds = map[string]struct {
	apiVersion string
	add        func(*requestReader, Object) *Error
}{
	"JobSet":          {"jobset.x-k8s.io/v1alpha2", (*requestReader).addJobSet},
	"LeaderWorkerSet": {"leaderworkerset.x-k8s.io/v1", (*requestReader).addLeaderWorkerSet},
}

// requestReader builds one request from the objects of its files.
type requestReader struct {
	request      *headroomv1.PlacementRequest
	notes        []string
	notesLeftOut int
	firstSkipped string
	// namespace is the default for objects that name no namespace. It may be empty.
	namespace string
	// objects counts the objects in the file that is being read.
	objects int

	groups     []*group
	groupNamed map[groupKey]*group
	// gangPlaces says where each of the request's gangs comes from.
	gangPlaces []string
	gangPods   int
}

func (r *requestReader) add(o Object) error {
	r.objects++
	o.Namespace = cmp.Or(o.Namespace, r.namespace)
	if o.Kind == requestKind {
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
	groupKind := schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
	switch {
	case o.Kind == NodeStateKind: // An incident's evidence has both the node and the request.
		return nil
	case o.Kind == podGroupKind && slices.Contains(podGroupAPIs, groupKind.Group):
		return r.addPodGroup(o).at(o.Place)
	}
	if set, known := setKinds[o.Kind]; known {
		switch {
		case strings.HasPrefix(set.apiVersion, groupKind.Group+"/"):
			return set.add(r, o).at(o.Place)
		case !strings.Contains(groupKind.Group, "."):
			return wrongType("apiVersion", set.apiVersion, o.APIVersion).at(o.Place)
		}
	}
	read := workloadReaders[groupKind]
	if read == nil {
		return r.addUnknownKind(o)
	}
	return r.addWorkload(read, o).at(o.Place)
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
	set, bad := r.readPods(w, unknown, o.Place)
	switch {
	case bad != nil:
		return bad
	case set.labels[sakkaraNameLabel] != "":
		return r.joinSakkara(set)
	case set.podGroup != "":
		return r.joinPodGroup(set)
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
	if err := o.IntoOwn("spec", own); err != nil {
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
