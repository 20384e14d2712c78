package manifest

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	podGroupKind      = "PodGroup"
	coschedulingLabel = "scheduling.x-k8s.io/pod-group"
)

// podGroupAPIs are the API groups that have a PodGroup: Kubernetes's own, the coscheduling plugin's and Volcano's.
var podGroupAPIs = []string{"scheduling.k8s.io", "scheduling.x-k8s.io", volcanoSchedulingGroup}

// podGroup has the fields of the PodGroups of all three APIs.
type podGroup struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		MinMember    *int32                    `json:"minMember"`
		MinResources corev1.ResourceList       `json:"minResources"`
		Claims       []corev1.PodResourceClaim `json:"resourceClaims"`
		// These four fields are Volcano's.
		Queue           string           `json:"queue"`
		NetworkTopology *networkTopology `json:"networkTopology"`
		MinTaskMember   map[string]int32 `json:"minTaskMember"`
		SubGroupPolicy  []any            `json:"subGroupPolicy"`

		Policy struct {
			Basic *struct{} `json:"basic"`
			Gang  *struct {
				MinCount int32 `json:"minCount"`
			} `json:"gang"`
		} `json:"schedulingPolicy"`
		Constraints struct {
			Topology []struct {
				Key string `json:"key"`
			} `json:"topology"`
		} `json:"schedulingConstraints"`
	} `json:"spec"`
}

// podGroupIgnoredFields are the fields of a PodGroup that do not bear on placement.
var podGroupIgnoredFields = []string{"status", "scheduleTimeoutSeconds", "workloadRef", "disruptionMode", "priority", "priorityClassName", "preemptionPolicy"}

func (r *requestReader) addPodGroup(o Object) *Error {
	var object podGroup
	if _, bad := r.decodePartly(o, &object, podGroupIgnoredFields); bad != nil {
		return bad
	}
	spec := &object.Spec
	g := r.group(podGroupKind, o.Namespace, o.Name, o.Place)
	switch {
	case o.Name == "":
		return badField("metadata.name", "missing")
	case g.defined:
		return badField("metadata.name", "an earlier PodGroup has this name too")
	case len(spec.Constraints.Topology) > 1:
		return badField("spec.schedulingConstraints.topology", "can have only one key")
	case len(spec.Constraints.Topology) == 1:
		g.gang.RequiredLevel = spec.Constraints.Topology[0].Key
		if g.gang.RequiredLevel == "" {
			return badField("spec.schedulingConstraints.topology[0].key", "missing")
		}
	}
	g.defined = true
	g.place = o.Place
	g.claims = spec.Claims
	g.doubts = object.doubts()
	if spec.NetworkTopology != nil {
		var bad *Error
		g.gang.RequiredLevel, g.gang.PreferredLevel, bad = spec.NetworkTopology.levels("spec.networkTopology")
		if bad != nil {
			return bad
		}
	}
	switch {
	case spec.Policy.Gang != nil:
		g.size = int(spec.Policy.Gang.MinCount)
		g.sizePath = "spec.schedulingPolicy.gang.minCount"
	case spec.MinMember != nil:
		g.size = int(*spec.MinMember)
		g.sizePath = "spec.minMember"
	case spec.Policy.Basic != nil || o.groupKind().Group == volcanoSchedulingGroup:
		return nil
	default:
		return badField("spec", "needs a schedulingPolicy or a minMember")
	}
	if g.size < 1 {
		return badField(g.sizePath, "must be at least 1, not %d", g.size)
	}
	return nil
}

func (p *podGroup) doubts() []string {
	doubts := volcanoQueueDoubts(p.Spec.Queue)
	ofGroup := " of PodGroup " + clip(p.Metadata.Name)
	if len(p.Spec.MinResources) > 0 {
		doubts = append(doubts, "the minResources"+ofGroup)
	}
	if len(p.Spec.MinTaskMember) > 0 {
		doubts = append(doubts, "the minTaskMember"+ofGroup)
	}
	if len(p.Spec.SubGroupPolicy) > 0 {
		doubts = append(doubts, "the subGroupPolicy"+ofGroup)
	}
	return doubts
}

func (r *requestReader) joinPodGroup(set podSet) *Error {
	return r.group(podGroupKind, set.pod.Namespace, set.podGroup, set.place).join(set)
}

// finishPodGroup reports whether a PodGroup is a gang. If it is not, its pods join the request as plain pods.
func (r *requestReader) finishPodGroup(g *group) (isGang bool, _ error) {
	for _, set := range g.members {
		set.pod.UnevaluatedHardRules = append(set.pod.UnevaluatedHardRules, g.doubts...)
		if set.waitsForPodGroup && !g.defined {
			set.pod.UnevaluatedHardRules = append(set.pod.UnevaluatedHardRules, "PodGroup "+clip(g.gang.Name)+", which the files lack")
		}
	}
	given := g.podsInFiles()
	if given > 0 {
		r.shareGroupClaims(g)
	}
	switch {
	case given == 0:
		return false, &Error{Place: g.place, Problem: fmt.Sprintf(
			"a PodGroup does not say what its pods ask for; add a pod or workload of its namespace "+
				"with spec.schedulingGroup.podGroupName, the label %s or Volcano's annotation scheduling.k8s.io/group-name set to %s",
			coschedulingLabel, clip(g.gang.Name))}
	case !g.defined:
		r.note(g.place, fmt.Sprintf("this file has no PodGroup %q; the gang is the pods given", clip(g.gang.Name)))
	case g.size == 0 && g.gang.RequiredLevel == "":
		at := slices.Index(r.request.Gangs, g.gang)
		r.request.Gangs = slices.Delete(r.request.Gangs, at, at+1)
		r.gangPlaces = slices.Delete(r.gangPlaces, at, at+1)
		for _, set := range g.members {
			r.request.Pods = append(r.request.Pods, set.pod)
		}
		return false, nil
	case given > g.size:
		g.minPods = max(g.size, 1)
	}
	g.size = max(g.size, given)
	return true, nil
}
