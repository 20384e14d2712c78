package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// An appWrapper holds other objects, which Kueue admits as one workload.
type appWrapper struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ManagedBy  string                `json:"managedBy"`
		Components []appWrapperComponent `json:"components"`
	} `json:"spec"`
}

type appWrapperComponent struct {
	Template json.RawMessage `json:"template"`
	PodSets  []struct {
		Path        string            `json:"path"`
		Replicas    *int32            `json:"replicas"`
		Annotations map[string]string `json:"annotations"`
	} `json:"podSets"`
}

func (r *requestReader) addAppWrapper(o Object) *Error {
	if r.wrapper != nil {
		return badField("kind", "an AppWrapper cannot hold another AppWrapper")
	}
	var object appWrapper
	if _, bad := r.decodePartly(o, &object, []string{"suspend", "annotations", "podSetInfos"}); bad != nil {
		return bad
	}
	if len(object.Spec.Components) == 0 {
		return badField("spec.components", "needs at least one component")
	}
	// The components that name no namespace are created in the AppWrapper's.
	outerNamespace := r.namespace
	r.namespace = o.Namespace
	r.wrapper = &object
	defer func() {
		r.namespace = outerNamespace
		r.wrapper = nil
	}()
	for i := range object.Spec.Components {
		if bad := r.addComponent(&object.Spec.Components[i], element("spec.components", i), o.Place); bad != nil {
			return bad
		}
	}
	return nil
}

func (r *requestReader) addComponent(component *appWrapperComponent, path, place string) *Error {
	if len(component.Template) == 0 {
		return badField(path+".template", "missing")
	}
	var h header
	if _, bad := decodeChecked(component.Template, &h); bad != nil {
		return bad.under(path + ".template")
	}
	if h.Kind == "" {
		return badField(path+".template.kind", "missing")
	}
	inner := Object{
		APIVersion: h.APIVersion,
		Kind:       h.Kind,
		Namespace:  cmp.Or(h.Metadata.Namespace, r.namespace),
		Name:       h.Metadata.Name,
		Place:      fmt.Sprintf("%s, %s.template (%s)", place, path, clip(strings.TrimSpace(h.Kind+" "+h.Metadata.Name))),
		JSON:       component.Template,
	}
	for _, set := range component.PodSets {
		if set.Annotations[podSetRequired] != "" {
			r.request.SkippedWorkloads = append(r.request.SkippedWorkloads, "the required topology in the podSets of "+clip(h.Kind))
			break
		}
	}
	groupKind := schema.FromAPIVersionAndKind(h.APIVersion, h.Kind).GroupKind()
	if len(component.PodSets) > 0 && !r.readsKind(groupKind) {
		return r.addDeclaredPodSets(component, inner, path)
	}
	err := r.add(inner)
	if err == nil {
		return nil
	}
	bad, hasField := errors.AsType[*Error](err)
	if !hasField {
		bad = badField("", "%v", err)
	}
	return bad.under(path + ".template")
}

// addDeclaredPodSets adds a component of an unknown kind, by the paths of the pod templates that the AppWrapper declares.
func (r *requestReader) addDeclaredPodSets(component *appWrapperComponent, inner Object, path string) *Error {
	kind := &workloadKind{Kind: inner.Kind, UpdateStrategy: model.OnDelete}
	if len(component.PodSets) > maxPodSetSpecs {
		return badField(path+".podSets", "%d entries are past the limit of %d", len(component.PodSets), maxPodSetSpecs)
	}
	for i, set := range component.PodSets {
		at := element(path+".podSets", i)
		templatePath, isInTemplate := strings.CutPrefix(set.Path, "template.")
		if !isInTemplate || !fieldPathSyntax.MatchString(templatePath) {
			return wrongType(at+".path", "a path such as template.spec.template", set.Path)
		}
		if bad := checkCount(ptr.Deref(set.Replicas, 1), at+".replicas"); bad != nil {
			return bad
		}
		kind.PodSets = append(kind.PodSets, podSetSpec{Name: fmt.Sprint(i), Template: templatePath, DefaultReplicas: set.Replicas})
	}
	return r.addDescribed(kind, inner, nil).under(path + ".template")
}

// wrap makes a component's pods part of the AppWrapper's workload in its queue.
func (a *appWrapper) wrap(w *workload) {
	w.owner = "AppWrapper/" + namePrefix(a.Metadata, "appwrapper")
	w.managedBy = cmp.Or(foreignController(a.Spec.ManagedBy, "workload.codeflare.dev/appwrapper-controller"), w.managedBy)
	if a.Metadata.Labels[queueLabel] != "" {
		w.queueUnit = headroomv1.QueueUnit_QUEUE_UNIT_UNSPECIFIED
		w.meta.Labels = labels.Merge(w.meta.Labels, labels.Set{
			queueLabel:            a.Metadata.Labels[queueLabel],
			workloadPriorityLabel: a.Metadata.Labels[workloadPriorityLabel],
		})
	}
}
