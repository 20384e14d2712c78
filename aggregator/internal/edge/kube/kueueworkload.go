package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
)

// kueueWorkloadKind is not in objectkind.All, because a Workload in a request is pods to advise on.
var kueueWorkloadKind = objectkind.Custom(objectkind.Kind{
	Name:       "Workload",
	Plural:     "Workloads",
	Versions:   objectkind.KueueVersions,
	Namespaced: true,
}, kueueWorkload)

type kueueWorkloadSpec struct {
	QueueName string        `json:"queueName"`
	Priority  int32         `json:"priority"`
	Active    *bool         `json:"active"`
	PodSets   []kueuePodSet `json:"podSets"`
}

type kueuePodSet struct {
	Name     string `json:"name"`
	Count    *int32 `json:"count"`
	MinCount int32  `json:"minCount"`
	// Template is decoded later, so that one odd template does not fail the list of all Workloads.
	Template        json.RawMessage `json:"template"`
	TopologyRequest struct {
		Required                    string `json:"required"`
		Preferred                   string `json:"preferred"`
		Unconstrained               *bool  `json:"unconstrained"`
		PodSetSliceRequiredTopology string `json:"podSetSliceRequiredTopology"`
		PodSetSliceSize             int32  `json:"podSetSliceSize"`
		PodSetGroupName             string `json:"podSetGroupName"`
	} `json:"topologyRequest"`
}

type kueueWorkloadStatus struct {
	Conditions []metav1.Condition `json:"conditions"`
	Admission  *struct {
		ClusterQueue      string `json:"clusterQueue"`
		PodSetAssignments []struct {
			Name          string              `json:"name"`
			Flavors       map[string]string   `json:"flavors"`
			ResourceUsage corev1.ResourceList `json:"resourceUsage"`
			Count         *int32              `json:"count"`
		} `json:"podSetAssignments"`
	} `json:"admission"`
	ReclaimablePods []struct {
		Name  string `json:"name"`
		Count int32  `json:"count"`
	} `json:"reclaimablePods"`
	AdmissionChecks []struct {
		Name  string `json:"name"`
		State string `json:"state"`
	} `json:"admissionChecks"`
}

func kueueWorkload(object *objectkind.CustomObject[kueueWorkloadSpec, kueueWorkloadStatus]) (kubeobject.Object, error) {
	w := &kueue.Workload{
		Meta:        kubeobject.Meta{Namespace: object.Namespace, Name: object.Name},
		Created:     object.CreationTimestamp.Time,
		Queue:       object.Spec.QueueName,
		Priority:    object.Spec.Priority,
		Deactivated: !ptr.Deref(object.Spec.Active, true),
		Conditions:  object.Status.Conditions,
	}
	for _, owner := range object.OwnerReferences {
		w.Owners = append(w.Owners, owner.Kind+"/"+owner.Name)
	}
	for i, given := range object.Spec.PodSets {
		set, err := given.read(object.Namespace, fmt.Sprintf("spec.podSets[%d].template", i))
		if err != nil {
			return nil, err
		}
		w.PodSets = append(w.PodSets, set)
	}
	for _, check := range object.Status.AdmissionChecks {
		if check.State != "Ready" {
			w.PendingChecks = append(w.PendingChecks, check.Name)
		}
	}
	w.Admission = object.Status.readAdmission(w.PodSets)
	return w, nil
}

func (s kueuePodSet) read(namespace, templatePath string) (kueue.PodSet, error) {
	if len(s.Template) == 0 {
		return kueue.PodSet{}, fmt.Errorf("%s: missing", templatePath)
	}
	var template corev1.PodTemplateSpec
	if err := (manifest.Object{Place: templatePath, JSON: s.Template}).Into(&template); err != nil {
		return kueue.PodSet{}, err
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = namespace
	// Without the label and the gates, the spec has nothing that stands for the queue's own decision.
	pod.Labels = maps.Clone(pod.Labels)
	delete(pod.Labels, model.QueueLabel)
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool {
		return manifest.IsKueueGate(gate.Name)
	})
	set := kueue.PodSet{
		Name:     cmp.Or(s.Name, "main"),
		Count:    int(ptr.Deref(s.Count, 1)),
		MinCount: int(s.MinCount),
		Spec:     model.EncodeSpec(*podspec.Parse(manifest.PodSpec(pod))),
		Labels:   template.Labels,
	}
	request := s.TopologyRequest
	namesLevel := cmp.Or(request.Required, request.Preferred, request.PodSetSliceRequiredTopology) != ""
	if namesLevel || request.Unconstrained != nil {
		set.Topology = &kueue.TopologyRequest{
			RequiredLevel:  request.Required,
			PreferredLevel: request.Preferred,
			SliceLevel:     request.PodSetSliceRequiredTopology,
			SliceSize:      int(request.PodSetSliceSize),
			Group:          request.PodSetGroupName,
		}
	}
	return set, nil
}

// readAdmission returns nil for a Workload that has not been given quota.
func (s *kueueWorkloadStatus) readAdmission(sets []kueue.PodSet) *kueue.Admission {
	if s.Admission == nil {
		return nil
	}
	wanted := map[string]int64{}
	for _, set := range sets {
		wanted[set.Name] = int64(set.Count)
	}
	reclaimable := map[string]int64{}
	for _, pods := range s.ReclaimablePods {
		reclaimable[pods.Name] = int64(pods.Count)
	}
	admission := &kueue.Admission{
		ClusterQueue: s.Admission.ClusterQueue,
		Flavors:      map[string]map[string]string{},
		Usage:        kueue.Amounts{},
	}
	for _, assigned := range s.Admission.PodSetAssignments {
		name := cmp.Or(assigned.Name, "main")
		admission.Flavors[name] = assigned.Flavors
		admitted := wanted[name]
		if assigned.Count != nil {
			admitted = int64(*assigned.Count)
		}
		stillNeeded := max(0, wanted[name]-reclaimable[name])
		for resource, flavor := range assigned.Flavors {
			used := amount.Of(resource, assigned.ResourceUsage[corev1.ResourceName(resource)])
			if stillNeeded < admitted {
				used = used / admitted * stillNeeded
			}
			admission.Usage[kueue.FlavorResource{Flavor: flavor, Resource: resource}] += used
		}
	}
	return admission
}
