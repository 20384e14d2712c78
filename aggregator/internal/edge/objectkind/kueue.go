package objectkind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// KueueVersions are the versions of Kueue's API that Headroom reads, in order of preference.
var KueueVersions = []schema.GroupVersion{
	{Group: "kueue.x-k8s.io", Version: "v1beta2"},
	{Group: "kueue.x-k8s.io", Version: "v1beta1"},
}

// checkChoice returns an error unless a field is empty or has one of the allowed values.
func checkChoice(field, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s: %.60q is not one of %q", field, value, allowed)
}

// unlessOff returns "" for a policy that has the value that turns it off.
func unlessOff(policy, off string) string {
	if policy == off {
		return ""
	}
	return policy
}

func checkStopPolicy(policy string) error {
	return checkChoice("spec.stopPolicy", policy, "None", "Hold", "HoldAndDrain")
}

type localQueueSpec struct {
	ClusterQueue string `json:"clusterQueue"`
	StopPolicy   string `json:"stopPolicy,omitempty"`
}

func localQueue(object *CustomObject[localQueueSpec, struct{}]) (kubeobject.Object, error) {
	if object.Spec.ClusterQueue == "" {
		return nil, errors.New("spec.clusterQueue: missing")
	}
	if err := checkStopPolicy(object.Spec.StopPolicy); err != nil {
		return nil, err
	}
	return &kueue.LocalQueue{
		Meta:         metaOf(object.ObjectMeta),
		ClusterQueue: object.Spec.ClusterQueue,
		StopPolicy:   unlessOff(object.Spec.StopPolicy, "None"),
	}, nil
}

type resourceFlavorSpec struct {
	NodeLabels   map[string]string   `json:"nodeLabels,omitempty"`
	NodeTaints   []corev1.Taint      `json:"nodeTaints,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	TopologyName string              `json:"topologyName,omitempty"`
}

func resourceFlavor(object *CustomObject[resourceFlavorSpec, struct{}]) (kubeobject.Object, error) {
	spec := object.Spec
	if _, err := workload.New(&model.PodSpec{Tolerations: spec.Tolerations}); err != nil {
		return nil, fmt.Errorf("spec.%w", err)
	}
	for i, taint := range spec.NodeTaints {
		field := fmt.Sprintf("spec.nodeTaints[%d].effect", i)
		effect := cmp.Or(string(taint.Effect), "none")
		if err := checkChoice(field, effect, "NoSchedule", "PreferNoSchedule", "NoExecute"); err != nil {
			return nil, err
		}
	}
	return &kueue.ResourceFlavor{
		Meta:        metaOf(object.ObjectMeta),
		NodeLabels:  spec.NodeLabels,
		Tolerations: spec.Tolerations,
		NodeTaints:  spec.NodeTaints,
		Topology:    spec.TopologyName,
	}, nil
}

type cohortSpec struct {
	ParentName     string          `json:"parentName,omitempty"`
	ResourceGroups []resourceGroup `json:"resourceGroups,omitempty"`
}

func cohort(object *CustomObject[cohortSpec, struct{}]) (kubeobject.Object, error) {
	_, quotas, err := readResourceGroups(object.Spec.ResourceGroups)
	if err != nil {
		return nil, err
	}
	return &kueue.Cohort{Meta: metaOf(object.ObjectMeta), Parent: object.Spec.ParentName, Quotas: quotas}, nil
}

// workloadPriorityClassObject is not a CustomObject, because it has no spec.
type workloadPriorityClassObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Value             int32 `json:"value"`
}

// DeepCopyObject implements runtime.Object.
func (o *workloadPriorityClassObject) DeepCopyObject() runtime.Object {
	return &workloadPriorityClassObject{TypeMeta: o.TypeMeta, ObjectMeta: *o.DeepCopy(), Value: o.Value}
}

func workloadPriorityClass(object *workloadPriorityClassObject) (kubeobject.Object, error) {
	return &kueue.WorkloadPriorityClass{Meta: metaOf(object.ObjectMeta), Value: object.Value}, nil
}
