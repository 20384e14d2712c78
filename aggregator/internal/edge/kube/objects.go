package kube

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/internal/vgpu"
)

// rejectedPrefix is all that tells a kubelet's rejection from other failures, whose reasons are open-ended.
const rejectedPrefix = "Pod was rejected: "

// coschedulingLabel names the PodGroup of a pod for the coscheduling plugin.
const coschedulingLabel = "scheduling.x-k8s.io/pod-group"

// indexLabels are the labels that can give a pod's rank. The first one that a pod has counts.
var indexLabels = []string{
	"headroom.dev/rank",
	"leaderworkerset.sigs.k8s.io/worker-index",
	batchv1.JobCompletionIndexAnnotation,
	appsv1.PodIndexLabel,
}

func nodeObject(node *corev1.Node) *model.Object {
	allocatable := node.Status.Allocatable
	if allocatable == nil {
		allocatable = node.Status.Capacity // As the API server defaults it.
	}
	object := &model.Object{
		UID:              string(node.UID),
		Labels:           node.Labels,
		Taints:           node.Spec.Taints,
		Cordoned:         node.Spec.Unschedulable,
		Allocatable:      workload.Amounts(allocatable),
		KubeletVersion:   node.Status.NodeInfo.KubeletVersion,
		Switches:         node.Annotations[network.SwitchesAnnotation],
		DeclaredFeatures: node.Status.DeclaredFeatures,
		ProtectedBy:      karpenterProtection(node.Annotations),
		VGPUCards:        nodereport.ParseCards(vgpu.OfNode(node.Annotations).Cards()),
	}
	for resource, capacity := range workload.Amounts(node.Status.Capacity) {
		healthy, isListed := object.Allocatable[resource]
		object.AddUnhealthy(resource, capacity-healthy)
		if !isListed && len(allocatable) > 0 && object.UnhealthyDevices[resource] > 0 {
			object.Allocatable[resource] = 0
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			object.NotReady = condition.Status != corev1.ConditionTrue
		}
	}
	return object
}

// Pod converts a pod. It also sets the object's default requests, as the API server would.
// The caller must not change the object's labels or resources afterwards, since other pods may share them.
func Pod(object *corev1.Pod) *cluster.Pod {
	namespace := cmp.Or(object.Namespace, "default")
	resources := resourcesOf(object)
	shape := resources.shape
	spec := resources.specOf(object)
	spec.Labels = shareLabels(spec.Labels)
	p := &cluster.Pod{
		Namespace:     namespace,
		BareName:      object.Name,
		ObjectUID:     string(object.UID),
		Node:          object.Spec.NodeName,
		Created:       object.CreationTimestamp.Time,
		Parent:        parentOf(object),
		KueueWorkload: kueueWorkloadOf(object),
		GatedByKueue:  hasKueueGate(object),
		Pod: &model.Pod{
			Name: namespace + "/" + object.Name,
			// The kubelet knows a static pod by the hash that its mirror carries.
			UID:        cmp.Or(object.Annotations[corev1.MirrorPodAnnotationKey], string(object.UID)),
			Requests:   shape.Requests(),
			HostPorts:  spec.HostPorts(),
			Shape:      shape,
			LabelRules: model.LabelRulesOf(spec),
			Workload:   workloadOf(object),
			Pending:    object.Spec.NodeName == "" || awaitsKubelet(&object.Status),
			Fate:       fateOf(object),
			HoldRef:    holdRefOf(object),
			Disruption: disruptionOf(object),
		},
	}
	_ = p.SetRules(spec) // manifest.PodSpec writes only selectors that can be read.
	spec.Created = true  // The cluster has the pod, even if its file leaves out the UID.
	p.Spec = model.EncodeSpec(*spec)
	p.TemplateDigest = manifest.TemplateDigest(&object.ObjectMeta, &object.Spec)
	p.NotReady = slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
	})
	if object.Status.StartTime != nil {
		p.StartedAt = object.Status.StartTime.Unix()
	}
	if p.Node == "" {
		p.NominatedNode = object.Status.NominatedNodeName
	}
	switch {
	case p.Fate == model.Rejected:
		p.Reason = object.Status.Reason
		p.Message = strings.TrimPrefix(object.Status.Message, rejectedPrefix)
	case !p.Pending:
		return p
	}
	for _, c := range object.Status.Conditions {
		unschedulable := c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
		if unschedulable && p.Node == "" {
			p.Reason = c.Reason
			p.Message = c.Message
		}
	}
	useGeneratedClaims(spec, object.Status.ResourceClaimStatuses)
	p.PendingSpec = spec
	p.InPodGroup = object.Spec.SchedulingGroup != nil || object.Labels[coschedulingLabel] != ""
	return p
}

// useGeneratedClaims replaces each claim template in a spec with the ResourceClaim that was generated from it.
func useGeneratedClaims(spec *model.PodSpec, statuses []corev1.PodResourceClaimStatus) {
	for _, status := range statuses {
		i := slices.IndexFunc(spec.Claims, func(c model.PodClaim) bool { return c.Name == status.Name })
		if i >= 0 && status.ResourceClaimName != nil {
			spec.Claims[i] = model.PodClaim{Name: status.Name, ResourceClaimName: *status.ResourceClaimName}
		}
	}
}

// awaitsKubelet reports whether a bound pod has yet to be admitted or rejected.
// It relies on the kubelet writing no status before it has decided.
func awaitsKubelet(status *corev1.PodStatus) bool {
	return status.Phase == corev1.PodPending && status.StartTime == nil && len(status.ContainerStatuses) == 0
}

func fateOf(pod *corev1.Pod) model.Fate {
	phase := pod.Status.Phase
	switch {
	case phase == corev1.PodFailed && strings.HasPrefix(pod.Status.Message, rejectedPrefix):
		return model.Rejected
	case phase == corev1.PodFailed || phase == corev1.PodSucceeded:
		return model.Ended
	case pod.DeletionTimestamp != nil:
		return model.Terminating
	}
	return model.Active
}

// workloadOf returns KIND/NAME of a pod's controller. It derives a Deployment from its ReplicaSet's name,
// so that ReplicaSets need no watch.
func workloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && owner.Kind == "ReplicaSet" {
		return "Deployment/" + name
	}
	return owner.Kind + "/" + owner.Name
}

// holdRefOf returns the hold that a pod names, with its rank in that hold, or nil.
func holdRefOf(pod *corev1.Pod) *model.HoldRef {
	hold := pod.Annotations[manifest.HoldAnnotation]
	if hold == "" {
		return nil
	}
	for _, label := range indexLabels {
		index, err := strconv.Atoi(cmp.Or(pod.Labels[label], pod.Annotations[label]))
		if err == nil && index >= 0 {
			return &model.HoldRef{Hold: hold, Index: index, Alias: strings.TrimSuffix(pod.GenerateName, "-")}
		}
	}
	return &model.HoldRef{Hold: hold, Index: -1}
}
