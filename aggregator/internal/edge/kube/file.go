package kube

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSkippedKinds bounds the notes on one file.
const maxSkippedKinds = 20

// Files loads the objects of files into one service. It is safe for concurrent use.
type Files struct {
	into   *cluster.Cluster
	mu     sync.Mutex
	loaded map[objectKey]loadedObject
	// workloads has each workload, and each other custom object, since a WorkloadKind for it may come later.
	// The kinds in its keys are KIND.GROUP.
	workloads map[objectKey]workloadObject
}

// NewFiles returns a Files that has loaded no file yet.
func NewFiles(into *cluster.Cluster) *Files {
	f := &Files{into: into, loaded: map[objectKey]loadedObject{}, workloads: map[objectKey]workloadObject{}}
	into.AddWorkloadSource(f)
	return f
}

// Load adds the objects of a file to the fleet. The notes count the objects that it skipped.
func (f *Files) Load(r io.Reader, source string) (notes []string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := loader{
		into:      f.into.Fleet.Batch(),
		service:   f.into,
		file:      &loadedFile{source},
		loaded:    f.loaded,
		workloads: f.workloads,
		skipped:   map[string]int{},
		defined:   map[string]int{},
	}
	err = manifest.Decode(r, source, l.add)
	for _, kind := range manifest.WorkloadKinds(l.into.Publish().Definitions) {
		for _, version := range kind.Versions {
			// A WorkloadKind of this file may describe objects that came before it.
			delete(l.skipped, unknownKind(kind.Kind, kind.Group+"/"+version))
		}
	}
	for _, what := range slices.Sorted(maps.Keys(l.skipped)) {
		notes = append(notes, fmt.Sprintf("%s: passed over %d %s", source, l.skipped[what], what))
	}
	return notes, err
}

// loader loads the objects of one file.
type loader struct {
	into             cache.Writer
	service          *cluster.Cluster
	file             *loadedFile
	loaded           map[objectKey]loadedObject
	workloads        map[objectKey]workloadObject
	skipped, defined map[string]int
	// podObject and encoded are used again for each pod, since they are large and a file can have a great many pods.
	podObject corev1.Pod
	encoded   []byte
}

func (l *loader) skip(what string) {
	if l.skipped[what] == 0 && len(l.skipped) >= maxSkippedKinds {
		what = "of other kinds"
	}
	l.skipped[what]++
}

// add loads one object, or counts it as skipped if Headroom does not read its kind.
func (l *loader) add(o manifest.Object) error {
	d, err := o.Definition()
	if err != nil {
		return err
	}
	if d != nil {
		return l.definition(o, d)
	}
	if o.Kind == manifest.NodeStateKind {
		return l.nodeState(o)
	}
	if o.Kind == manifest.RequestKind {
		return nil // An incident's file has the request beside the fleet, and is given for both.
	}
	load, known, err := l.loaderFor(o)
	switch {
	case err != nil:
		return err
	case !known:
		l.skip(unknownKind(o.Kind, o.APIVersion))
		return l.customObject(o)
	case o.Name == "":
		return &manifest.Error{Place: o.Place, Field: "metadata.name", Problem: "missing"}
	}
	return load(o)
}

func unknownKind(kind, apiVersion string) string {
	return fmt.Sprintf("of kind %.60q in %.60q", kind, apiVersion)
}

// loaderFor returns the method that loads an object's kind, and whether Headroom reads that kind in the object's API version.
func (l *loader) loaderFor(o manifest.Object) (load func(manifest.Object) error, known bool, _ error) {
	isDRA, err := o.IsDRA("ResourceSlice", "ResourceClaim", "ResourceClaimTemplate")
	if err != nil {
		return nil, false, err
	}
	if kind := objectKindOf(o); kind != nil {
		return func(o manifest.Object) error { return l.kubeObject(o, kind) }, true, nil
	}
	if slices.Contains(builtInWorkloadKinds(), groupKindOf(o)) {
		return l.workload, true, nil
	}
	isCore := o.APIVersion == "v1" || o.APIVersion == ""
	group, _, _ := strings.Cut(o.APIVersion, "/")
	switch o.Kind {
	case "Node":
		return l.node, isCore, nil
	case "Pod":
		return l.pod, isCore, nil
	case "NodeResourceTopology":
		return l.numaTotals, group == nrtv1.SchemeGroupVersion.Group, nil
	case "ResourceSlice":
		return l.slice, isDRA, nil
	case "ResourceClaim":
		return l.claim, isDRA, nil
	case "ResourceClaimTemplate":
		return l.template, isDRA, nil
	case taintRuleKind:
		return l.taintRule, group == resourcev1.GroupName, nil
	}
	return nil, false, nil
}

func (l *loader) definition(o manifest.Object, d *model.Definition) error {
	l.defined[d.Kind]++
	if l.defined[d.Kind] > model.MaxDefinitions {
		return &manifest.Error{Place: o.Place, Problem: fmt.Sprintf("past the limit of %d of its kind", model.MaxDefinitions)}
	}
	identity := manifest.Object{Kind: d.Kind, Name: d.Name, ResourceVersion: o.ResourceVersion, Place: o.Place}
	if latest, err := l.isLatest(identity, d.Manifest); !latest {
		return err
	}
	d.Source = model.SourceFile
	l.into.Define(d)
	return nil
}

// objectError adds the object's place in its file to an error. It returns nil for nil.
func objectError(o manifest.Object, err error) error {
	if err == nil {
		return nil
	}
	return &manifest.Error{Place: o.Place, Problem: err.Error()}
}

func (l *loader) node(o manifest.Object) error {
	var node corev1.Node
	if latest, err := l.decode(o, &node); !latest {
		return err
	}
	if err := model.CheckName(node.Name); err != nil {
		return objectError(o, fmt.Errorf("metadata.name: %w", err))
	}
	return objectError(o, l.into.SetObject(node.Name, nodeObject(&node)))
}

func (l *loader) pod(o manifest.Object) error {
	l.podObject = corev1.Pod{}
	if latest, err := l.decode(o, &l.podObject); !latest {
		return err
	}
	l.service.SetPod(l.into, Pod(&l.podObject))
	return nil
}

func (l *loader) numaTotals(o manifest.Object) error {
	var object nrtv1.NodeResourceTopology
	unusable := o.Into(&object)
	var totals *model.NUMATotals
	if unusable == nil {
		if latest, err := l.isLatestObject(o, &object); !latest {
			return err
		}
		totals, unusable = numaTotals(&object)
	}
	if unusable != nil {
		// Other projects' agents write these objects in their own ways. The node is still judged on its totals.
		l.skip(fmt.Sprintf("of kind NodeResourceTopology that cannot be used (%v)", unusable))
		totals = nil
	}
	return objectError(o, l.into.SetNUMATotals(o.Name, totals))
}

func (l *loader) taintRule(o manifest.Object) error {
	var object deviceTaintRule
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	l.into.SetTaintRule(object.Name, taintRule(&object))
	return nil
}

func (l *loader) nodeState(o manifest.Object) error {
	state := &headroomv1.NodeState{}
	if err := o.IntoHeadroomKind("spec", state); err != nil {
		return err
	}
	state.Name = cmp.Or(state.GetName(), o.Name)
	content := jsontext.Value(o.JSON)
	_ = content.Compact() // It was decoded a moment ago.
	if latest, err := l.isLatest(manifest.Object{Kind: "Node", Name: state.GetName(), Place: o.Place}, content); !latest {
		return err
	}
	if err := restore(state, l.into); err != nil {
		return objectError(o, fmt.Errorf("spec.%w", err))
	}
	return nil
}

func (l *loader) slice(o manifest.Object) error {
	var object resourcev1.ResourceSlice
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	s, err := slice(&object)
	if err == nil {
		l.into.SetSlice(object.Name, s)
	}
	return objectError(o, err)
}

func (l *loader) claim(o manifest.Object) error {
	var object resourcev1.ResourceClaim
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	// An allocated claim uses its devices whatever it asked for, so only a pending claim must be readable.
	if object.Status.Allocation == nil {
		if _, err := manifest.ReadClaim(o); err != nil {
			return err
		}
	}
	c, err := claim(&object)
	if err == nil {
		l.into.SetClaim(model.ClaimKey(object.Namespace, object.Name, false), c)
	}
	return objectError(o, err)
}

func (l *loader) template(o manifest.Object) error {
	if latest, err := l.decode(o, &resourcev1.ResourceClaimTemplate{}); !latest {
		return err
	}
	spec, err := manifest.ReadClaim(o)
	if err == nil {
		l.into.SetClaim(model.ClaimKey(o.Namespace, o.Name, true), &model.Claim{Spec: podspec.ParseClaim(spec)})
	}
	return err
}
