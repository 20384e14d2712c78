package manifest

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// This file reads WorkloadKinds, which say where a custom kind keeps its pod templates and counts.

const maxPodSetSpecs = 32

// workloadKind is the spec of a WorkloadKind. docs/reference/workloads.md describes its fields.
type workloadKind struct {
	Kind     string       `json:"kind"`
	Versions []string     `json:"versions,omitempty"`
	PodSets  []podSetSpec `json:"podSets"`
	Gang     bool         `json:"gang,omitempty"`
	// MinPods, VolcanoQueue and ManagedBy are paths in the object.
	MinPods        string               `json:"minPods,omitempty"`
	VolcanoQueue   string               `json:"volcanoQueue,omitempty"`
	ManagedBy      string               `json:"managedBy,omitempty"`
	PodLabels      map[string]string    `json:"podLabels,omitempty"`
	UpdateStrategy model.UpdateStrategy `json:"updateStrategy,omitempty"`

	// plural and group come from the WorkloadKind's name, which is that of the kind's CRD.
	plural, group string
}

// podSetSpec finds one pod template, or one in each item of a list or mapping. With ForEach, the other paths begin at the item.
type podSetSpec struct {
	Name            string `json:"name,omitempty"`
	ForEach         string `json:"forEach,omitempty"`
	NameFrom        string `json:"nameFrom,omitempty"`
	Template        string `json:"template"`
	Optional        bool   `json:"optional,omitempty"`
	Replicas        string `json:"replicas,omitempty"`
	DefaultReplicas *int32 `json:"defaultReplicas,omitempty"`
	MinReplicas     string `json:"minReplicas,omitempty"`
	MaxReplicas     string `json:"maxReplicas,omitempty"`
}

func (k *workloadKind) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.group, Kind: k.Kind}
}

func (k *workloadKind) info() KindInfo {
	info := KindInfo{Kind: k.Kind, Group: k.group, Plural: k.plural, Versions: k.Versions}
	if len(info.Versions) == 0 {
		info.Versions = []string{"v1"}
	}
	return info
}

// isCustomGroup reports whether an API group is not one of Kubernetes's own.
func isCustomGroup(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// isWorkloadKind takes an apiVersion that is not of another project for a mistake, which reading the object then names.
func (o Object) isWorkloadKind() bool {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	return o.Kind == model.WorkloadKind && (!strings.Contains(group, ".") || strings.HasPrefix(headroomAPIVersion, group))
}

// workloadKindDefinition reads a user's WorkloadKind into its definition.
func (o Object) workloadKindDefinition(d *model.Definition) (any, *Error) {
	k, bad := o.workloadKind()
	if bad != nil {
		return nil, bad
	}
	if findBuiltInKind(k.groupKind()) != nil {
		return nil, badField("spec.kind", "Headroom reads %s by itself, so it takes no WorkloadKind", k.groupKind())
	}
	d.Describes = k.groupKind().String()
	return k, nil
}

func (o Object) workloadKind() (*workloadKind, *Error) {
	spec, bad := o.headroomSpec("spec")
	if bad != nil {
		return nil, bad
	}
	k := &workloadKind{}
	unknown, bad := objectField{value: spec, path: "spec"}.decode(k)
	if bad != nil {
		return nil, bad
	}
	if len(unknown) > 0 {
		known := jsonFields(reflect.TypeFor[workloadKind]())
		if strings.HasPrefix(unknown[0], "spec.podSets[") {
			known = jsonFields(reflect.TypeFor[podSetSpec]())
		}
		return nil, unknownField(unknown[0], slices.Sorted(maps.Keys(known)))
	}
	k.plural, k.group, _ = strings.Cut(o.Name, ".")
	if !isCustomGroup(k.group) {
		return nil, wrongType("metadata.name", "the name of the kind's CRD, such as trainers.example.com", o.Name)
	}
	return k, k.check()
}

func (k *workloadKind) check() *Error {
	switch {
	case k.Kind == "":
		return badField("spec.kind", "missing")
	case len(validation.IsDNS1035Label(strings.ToLower(k.Kind))) > 0:
		return wrongType("spec.kind", "the name of a kind, such as Trainer", k.Kind)
	case len(k.PodSets) == 0:
		return badField("spec.podSets", "needs at least one entry")
	case len(k.PodSets) > maxPodSetSpecs:
		return badField("spec.podSets", "%d entries are past the limit of %d", len(k.PodSets), maxPodSetSpecs)
	case k.MinPods != "" && !k.Gang:
		return badField("spec.minPods", "needs gang: true")
	}
	bad := cmp.Or(
		checkFieldPath(k.MinPods, "spec.minPods"),
		checkFieldPath(k.VolcanoQueue, "spec.volcanoQueue"),
		checkFieldPath(k.ManagedBy, "spec.managedBy"),
		checkChoice(cmp.Or(k.UpdateStrategy, model.Recreate), "spec.updateStrategy", model.Recreate, model.OnDelete),
	)
	for i, version := range k.Versions {
		bad = cmp.Or(bad, checkFormat(version, element("spec.versions", i), validation.IsDNS1035Label))
	}
	examples := k.labelsFor("name", "pods")
	for _, key := range slices.Sorted(maps.Keys(examples)) {
		path := member("spec.podLabels", key)
		bad = cmp.Or(bad, checkFormat(key, path, validation.IsQualifiedName), checkFormat(examples[key], path, validation.IsValidLabelValue))
	}
	for i, set := range k.PodSets {
		bad = cmp.Or(bad, set.check(element("spec.podSets", i), len(k.PodSets) > 1))
	}
	return bad
}

func (s podSetSpec) check(path string, hasSiblings bool) *Error {
	switch {
	case s.Template == "":
		return badField(path+".template", "missing")
	case hasSiblings && s.Name+s.ForEach+s.NameFrom == "":
		return badField(path+".name", "missing; each of several pod sets needs a name")
	case s.Name != "" && s.ForEach != "":
		return badField(path+".name", "cannot stand beside forEach, whose items are named by their keys or by nameFrom")
	}
	return cmp.Or(
		checkOptional(s.Name, path+".name", validation.IsDNS1123Label),
		checkFieldPath(s.ForEach, path+".forEach"),
		checkFieldPath(s.NameFrom, path+".nameFrom"),
		checkFieldPath(s.Template, path+".template"),
		checkFieldPath(s.Replicas, path+".replicas"),
		checkFieldPath(s.MinReplicas, path+".minReplicas"),
		checkFieldPath(s.MaxReplicas, path+".maxReplicas"),
		checkCounts(path, map[string]*int32{"defaultReplicas": s.DefaultReplicas}),
	)
}

// labelsFor returns the labels that the controller gives the pods of one set of one object.
func (k *workloadKind) labelsFor(name, podSet string) map[string]string {
	replacer := strings.NewReplacer("$(name)", name, "$(podSet)", podSet)
	labels := map[string]string{}
	for key, value := range k.PodLabels {
		labels[key] = replacer.Replace(value)
	}
	return labels
}
