package manifest

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file reads a request's files in two passes, since a workload may come before the objects that say what its pods are.

// Fleet has what a fleet knows that workloads refer to. The zero value knows nothing.
type Fleet struct {
	Definitions []*model.Definition
	Objects     *kubeobject.Store
	// Claim returns a claim or a template by its model.ClaimKey, or nil.
	Claim func(key string) *model.Claim
	Pods  iter.Seq[index.PodOnNode]
}

// FleetOf returns what a snapshot knows.
func FleetOf(snapshot cache.Snapshot) Fleet {
	return Fleet{Definitions: snapshot.Definitions, Objects: snapshot.Objects, Claim: snapshot.Claim, Pods: snapshot.AllPods()}
}

// Reading is what files ask for.
type Reading struct {
	Request *headroomv1.PlacementRequest
	// Notes names what was assumed or passed over, such as other kinds and unknown fields.
	Notes []string
	// ForFleet is set, even beside an error, if a fleet may know a kind, a runtime, a template or a RayCluster that the files lack.
	// It has the files to read again with that fleet, without the content of their Secrets.
	ForFleet []File
}

// Read reads files that are applied together as one request. Objects that name no namespace get the namespace given.
func Read(files []File, namespace string, fleet Fleet) (Reading, error) {
	r := newRequestReader(namespace, fleet)
	objects := make([][]Object, len(files))
	for i, file := range files {
		var err error
		objects[i], err = r.collect(file)
		if err != nil {
			return Reading{}, err
		}
	}
	err := r.addAll(files, slices.Concat(objects...))
	var reading Reading
	if r.needsFleet {
		for i, file := range files {
			reading.ForFleet = append(reading.ForFleet, withoutSecrets(file, objects[i]))
		}
	}
	if err == nil {
		reading.Request = r.request
		reading.Notes = r.notes
	}
	return reading, err
}

// collect returns a file's objects, and remembers those that other objects refer to.
func (r *requestReader) collect(file File) ([]Object, error) {
	if err := checkRequestSize(file.Content, file.Name); err != nil {
		return nil, err
	}
	var objects []Object
	err := Decode(bytes.NewReader(file.Content), file.Name, func(o Object) error {
		o.Namespace = cmp.Or(o.Namespace, r.namespace)
		o.JSON = bytes.Clone(o.JSON)
		objects = append(objects, o)
		return r.remember(o)
	})
	if err == nil && len(objects) == 0 {
		// Most often the command before the pipe has failed.
		err = &Error{Place: file.Name, Problem: "holds no " + requestKinds}
	}
	return objects, err
}

type namespacedName struct{ namespace, name string }

func (o Object) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

// isRuntime reports whether the object holds pod templates for other objects.
func (o Object) isRuntime() bool {
	return slices.Contains(runtimeKinds, o.Kind) && objectkind.Find(o.APIVersion, o.Kind) != nil
}

func (r *requestReader) remember(o Object) error {
	switch {
	case o.isWorkloadKind():
		d, err := o.Definition()
		if err != nil {
			return err
		}
		r.described[d.Describes] = workloadKindOf(d)
	case o.isRuntime():
		kind := objectkind.Find(o.APIVersion, o.Kind)
		object := kind.New()
		if err := o.Into(object); err != nil {
			return err
		}
		object.(metav1.Object).SetNamespace(o.Namespace)
		runtime, err := kind.Convert(object)
		if err != nil {
			return &Error{Place: o.Place, Problem: err.Error()}
		}
		r.runtimes = r.runtimes.With(runtime)
	case o.groupKind() == schema.GroupKind{Group: "apps", Kind: "Deployment"}:
		r.deployments[namespacedName{namespace: cmp.Or(o.Namespace, corev1.NamespaceDefault), name: o.Name}] = o
	}
	return nil
}

// describedKind returns the WorkloadKind of the files or else of the fleet that describes a kind, or nil.
func (r *requestReader) describedKind(groupKind schema.GroupKind) *workloadKind {
	name := groupKind.String()
	kind, isKnown := r.described[name]
	if isKnown {
		return kind
	}
	at := slices.IndexFunc(r.fleet.Definitions, func(d *model.Definition) bool { return d.Describes == name })
	if at >= 0 {
		kind = workloadKindOf(r.fleet.Definitions[at])
	}
	r.described[name] = kind
	r.needsFleet = r.needsFleet || isCustomGroup(groupKind.Group)
	return kind
}

// withoutSecrets returns a file whose Secrets have only their names. That includes the Secrets within other objects, such as an AppWrapper.
// A file that has no Secret stays as it is.
func withoutSecrets(file File, objects []Object) File {
	hasSecret := false
	var content []byte
	for _, o := range objects {
		tree, _ := parseTree(o.JSON) // Decode has parsed the object already.
		members, isMapping := tree.(map[string]any)
		if !isMapping {
			members = map[string]any{"metadata": map[string]any{"name": o.Name, "namespace": o.Namespace}}
		}
		// The items of a typed list lack their kind.
		members["apiVersion"] = o.APIVersion
		members["kind"] = o.Kind
		if emptySecrets(members) {
			hasSecret = true
		}
		content = append(content, encodeTree(members)...)
		content = append(content, '\n')
	}
	if !hasSecret {
		return file
	}
	return File{Name: file.Name, Content: content}
}

// emptySecrets removes all but the kind and the name from each Secret in a tree. It reports whether there was one.
func emptySecrets(tree any) (found bool) {
	children, _ := tree.([]any)
	members, _ := tree.(map[string]any)
	if members["kind"] == "Secret" {
		metadata, _ := members["metadata"].(map[string]any)
		maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "name" && key != "namespace" })
		maps.DeleteFunc(members, func(key string, _ any) bool {
			return !slices.Contains([]string{"apiVersion", "kind", "metadata", "name"}, key)
		})
		return true
	}
	for _, child := range slices.AppendSeq(slices.Clip(children), maps.Values(members)) {
		if emptySecrets(child) {
			found = true
		}
	}
	return found
}
