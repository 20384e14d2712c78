package manifest

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// kueueWorkload is Kueue's Workload as a request for pods.
type kueueWorkload struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		QueueName     string `json:"queueName"`
		PriorityClass struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"priorityClassRef"`
		// These two fields are v1beta1's form of priorityClassRef.
		PriorityClassName   string `json:"priorityClassName"`
		PriorityClassSource string `json:"priorityClassSource"`
		PodSets             []struct {
			Name     string                 `json:"name"`
			Count    *int32                 `json:"count"`
			MinCount *int32                 `json:"minCount"`
			Template corev1.PodTemplateSpec `json:"template"`
			Topology topologyRequest        `json:"topologyRequest"`
		} `json:"podSets"`
	} `json:"spec"`
}

// topologyRequest is what Kueue copies into a Workload from the annotations of a job's template.
type topologyRequest struct {
	Required      string `json:"required"`
	Preferred     string `json:"preferred"`
	Unconstrained bool   `json:"unconstrained"`
	Group         string `json:"podSetGroupName"`
	SliceLevel    string `json:"podSetSliceRequiredTopology"`
	SliceSize     *int32 `json:"podSetSliceSize"`
	Slices        []any  `json:"podsetSliceRequiredTopologyConstraints"`
}

var kueueWorkloadIgnoredFields = []string{
	"group", "priority", "active", "maximumExecutionTimeSeconds", "preemptionGates", "podIndexLabel", "subGroupIndexLabel", "subGroupCount",
}

func (r *requestReader) addKueueWorkload(o Object) *Error {
	var object kueueWorkload
	c, bad := r.decodeCustom(o, &object, kueueWorkloadIgnoredFields)
	if bad != nil {
		return bad
	}
	spec := &object.Spec
	if len(spec.PodSets) == 0 {
		return badField("spec.podSets", "needs at least one pod set")
	}
	c.meta = object.Metadata
	c.meta.Labels = labels.Merge(c.meta.Labels, labels.Set{queueLabel: spec.QueueName})
	if spec.PriorityClass.Kind == "WorkloadPriorityClass" || strings.HasPrefix(spec.PriorityClassSource, kueueGroup) {
		c.meta.Labels[workloadPriorityLabel] = cmp.Or(spec.PriorityClass.Name, spec.PriorityClassName)
	}
	c.allowsPartialAdmission = true
	for i, set := range spec.PodSets {
		path := element("spec.podSets", i)
		if bad := checkCounts(path, map[string]*int32{"minCount": set.MinCount}); bad != nil {
			return bad
		}
		t := newTemplate(cmp.Or(set.Name, "main"), set.Template, path+".template")
		t.count = ptr.Deref(set.Count, 1)
		t.countPath = path + ".count"
		t.setRange(ptr.Deref(set.MinCount, t.count), 0, 1)
		t.Annotations = labels.Merge(t.Annotations, set.Topology.annotations())
		c.templates = append(c.templates, t)
	}
	return r.addCustom(c, o.Place)
}

// annotations writes the request as the annotations that it stands for.
func (t topologyRequest) annotations() map[string]string {
	annotations := map[string]string{podSetRequired: t.Required, podSetPreferred: t.Preferred, podSetGroup: t.Group}
	if t.Unconstrained {
		annotations[podSetUnconstrained] = "true"
	}
	if t.SliceLevel == "" && len(t.Slices) > 0 {
		annotations[podSetSlices] = string(encodeTree(t.Slices))
	} else {
		annotations[podSetSliceLevel] = t.SliceLevel
		annotations[podSetSliceSize] = numberText(t.SliceSize)
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}
