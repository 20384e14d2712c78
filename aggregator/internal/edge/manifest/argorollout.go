package manifest

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const rolloutHashLabel = "rollouts-pod-template-hash"

type argoRollout struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas    *int32                 `json:"replicas"`
		Selector    *metav1.LabelSelector  `json:"selector"`
		Template    corev1.PodTemplateSpec `json:"template"`
		WorkloadRef *struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"workloadRef"`
		Strategy struct {
			Canary *struct {
				appsv1.RollingUpdateDeployment
				TrafficRouting *map[string]any `json:"trafficRouting"`
			} `json:"canary"`
		} `json:"strategy"`
	} `json:"spec"`
}

// rolloutIgnoredFields are the fields of a Rollout that do not bear on whether its pods start.
var rolloutIgnoredFields = []string{
	"minReadySeconds", "rollbackWindow", "revisionHistoryLimit", "paused", "progressDeadlineSeconds", "progressDeadlineAbort", "restartAt",
	"analysis", "apiVersion", "scaleDown", "blueGreen", "canaryService", "stableService", "steps", "antiAffinity", "canaryMetadata",
	"stableMetadata", "scaleDownDelaySeconds", "scaleDownDelayRevisionLimit", "abortScaleDownDelaySeconds", "dynamicStableScale",
	"pingPong", "minPodsPerReplicaSet", "replicaProgressThreshold",
}

func (r *requestReader) addRollout(o Object) *Error {
	var object argoRollout
	unknown, bad := r.decodePartly(o, &object, rolloutIgnoredFields)
	spec := &object.Spec
	if bad := cmp.Or(bad, checkLabelSelector(spec.Selector, "spec.selector")); bad != nil {
		return bad
	}
	w := replicated(object.Metadata, spec.Template, spec.Replicas)
	if ref := spec.WorkloadRef; ref != nil {
		target, inFiles := r.deployments[namespacedName{namespace: cmp.Or(o.Namespace, corev1.NamespaceDefault), name: ref.Name}]
		if !inFiles || ref.Kind != "Deployment" {
			r.note(o.Place, "spec.workloadRef: add "+clip(ref.Kind+" "+ref.Name)+" to the files, since it has the pod template")
			r.skipWorkload(o)
			r.firstSkipped = cmp.Or(r.firstSkipped, "Rollout, and the files lack the Deployment in its spec.workloadRef")
			return nil
		}
		var deployment appsv1.Deployment
		if _, bad := decodeChecked(target.JSON, &deployment); bad != nil {
			return bad.under("spec.workloadRef")
		}
		w = replicated(object.Metadata, deployment.Spec.Template, spec.Replicas)
		spec.Selector = cmp.Or(spec.Selector, deployment.Spec.Selector)
	}
	w.owner = "Rollout/" + namePrefix(w.meta, "rollout")
	w.queueUnit = headroomv1.QueueUnit_QUEUE_UNIT_POD
	w.controllerLabels = controllerLabels{generated: []string{rolloutHashLabel}}
	w.update = updateOf("Rollout", w.meta, model.RollingUpdate)
	if selector := textOf(selectorText(spec.Selector)); w.update != nil && selector != "" {
		// The label tells the Rollout's pods from those of a Deployment that it takes over from.
		w.update.Selector = selector + "," + rolloutHashLabel
	}
	// Blue-green, and a canary whose traffic is routed, keep all of the old pods until the new ones are promoted.
	limits := surgeAll
	if canary := spec.Strategy.Canary; canary != nil && canary.TrafficRouting == nil {
		limits = deploymentLimits(&canary.RollingUpdateDeployment, "spec.strategy.canary")
	}
	w.badStrategy = limits.applyTo(w.update)
	return r.addPods(w, unknown, o.Place)
}
