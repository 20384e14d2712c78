package manifest

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file converts the fields of a pod that refer to other pods and to volumes.

func addAffinity(out *headroomv1.PodSpec, affinity *corev1.Affinity) {
	if affinity == nil {
		return
	}
	out.Affinity = affinityTerms(affinity.PodAffinity)
	out.AntiAffinity = affinityTerms((*corev1.PodAffinity)(affinity.PodAntiAffinity))
	if affinity.NodeAffinity == nil {
		return
	}
	for _, term := range affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		preference := &headroomv1.NodeSelectorTerm{
			MatchExpressions: requirements(term.Preference.MatchExpressions),
			MatchFields:      requirements(term.Preference.MatchFields),
		}
		out.PreferredNodeAffinity = append(out.PreferredNodeAffinity, &headroomv1.PreferredNodeTerm{Weight: term.Weight, Preference: preference})
	}
}

// affinityTerms converts pod affinity or anti-affinity, which have the same fields.
func affinityTerms(affinity *corev1.PodAffinity) []*headroomv1.PodAffinityTerm {
	if affinity == nil {
		return nil
	}
	var terms []*headroomv1.PodAffinityTerm
	for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, affinityTerm(term, 0))
	}
	for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, affinityTerm(preferred.PodAffinityTerm, max(1, preferred.Weight)))
	}
	return terms
}

func affinityTerm(term corev1.PodAffinityTerm, weight int32) *headroomv1.PodAffinityTerm {
	return &headroomv1.PodAffinityTerm{
		LabelSelector:     selectorText(term.LabelSelector),
		MatchLabelKeys:    term.MatchLabelKeys,
		MismatchLabelKeys: term.MismatchLabelKeys,
		Namespaces:        term.Namespaces,
		NamespaceSelector: selectorText(term.NamespaceSelector),
		TopologyKey:       term.TopologyKey,
		Weight:            weight,
	}
}

// selectorText returns nil for a selector that is missing or malformed, which selects nothing.
func selectorText(selector *metav1.LabelSelector) *string {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if selector == nil || err != nil {
		return nil
	}
	return new(parsed.String())
}

func spreadConstraints(list []corev1.TopologySpreadConstraint) []*headroomv1.SpreadConstraint {
	var constraints []*headroomv1.SpreadConstraint
	for _, c := range list {
		constraints = append(constraints, &headroomv1.SpreadConstraint{
			TopologyKey:        c.TopologyKey,
			LabelSelector:      selectorText(c.LabelSelector),
			MatchLabelKeys:     c.MatchLabelKeys,
			MaxSkew:            c.MaxSkew,
			MinDomains:         ptr.Deref(c.MinDomains, 0),
			ScheduleAnyway:     c.WhenUnsatisfiable == corev1.ScheduleAnyway,
			IgnoreNodeAffinity: ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore,
			HonorTaints:        ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		})
	}
	return constraints
}

func podVolumes(pod *corev1.Pod) []*headroomv1.PodVolume {
	var volumes []*headroomv1.PodVolume
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		converted := &headroomv1.PodVolume{Name: volume.Name}
		switch {
		case volume.PersistentVolumeClaim != nil:
			converted.ClaimName = volume.PersistentVolumeClaim.ClaimName
		case volume.CSI != nil:
			converted.Driver = volume.CSI.Driver
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			template := volume.Ephemeral.VolumeClaimTemplate
			converted.Template = claimTemplate(template.ObjectMeta, &template.Spec)
			if wasCreated(pod) {
				converted.ClaimName = pod.Name + "-" + volume.Name
			}
		default:
			continue
		}
		volumes = append(volumes, converted)
	}
	return volumes
}

func claimTemplate(meta metav1.ObjectMeta, spec *corev1.PersistentVolumeClaimSpec) *headroomv1.VolumeRequest {
	request, _ := objectkind.VolumeRequest(meta, spec) // A malformed selector is left out.
	return podspec.VolumeRequestMessage(request)
}
