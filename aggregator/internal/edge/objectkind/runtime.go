package objectkind

import (
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

// This file has the kinds that hold the pod templates of TrainJobs and InferenceServices. Package manifest reads their specs.

var (
	trainerVersions = []schema.GroupVersion{{Group: "trainer.kubeflow.org", Version: "v1alpha1"}}
	kserveVersions  = []schema.GroupVersion{{Group: "serving.kserve.io", Version: "v1alpha1"}}

	trainingRuntimeKind = runtimeKind(
		Kind{Name: "TrainingRuntime", Versions: trainerVersions, Namespaced: true},
		func(r kubeobject.Runtime) kubeobject.Object { return &kubeobject.TrainingRuntime{Runtime: r} },
	)
	clusterTrainingRuntimeKind = runtimeKind(
		Kind{Name: "ClusterTrainingRuntime", Versions: trainerVersions},
		func(r kubeobject.Runtime) kubeobject.Object { return &kubeobject.ClusterTrainingRuntime{Runtime: r} },
	)
	servingRuntimeKind = runtimeKind(
		Kind{Name: "ServingRuntime", Versions: kserveVersions, Namespaced: true},
		func(r kubeobject.Runtime) kubeobject.Object { return &kubeobject.ServingRuntime{Runtime: r} },
	)
	clusterServingRuntimeKind = runtimeKind(
		Kind{Name: "ClusterServingRuntime", Versions: kserveVersions},
		func(r kubeobject.Runtime) kubeobject.Object { return &kubeobject.ClusterServingRuntime{Runtime: r} },
	)
)

func runtimeKind(kind Kind, typed func(kubeobject.Runtime) kubeobject.Object) *Kind {
	kind.Plural = kind.Name + "s"
	return Custom(kind, func(object *CustomObject[json.RawMessage, struct{}]) (kubeobject.Object, error) {
		if len(object.Spec) == 0 {
			return nil, errors.New("spec: missing")
		}
		return typed(kubeobject.Runtime{Meta: metaOf(object.ObjectMeta), Spec: object.Spec}), nil
	})
}
