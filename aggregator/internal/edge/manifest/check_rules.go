package manifest

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxPodRules bounds a pod's affinity terms and spread constraints, each of which takes memory for every node.
	maxPodRules   = 100
	maxPodVolumes = 256
)

func checkRuleCounts(pod *headroomv1.PodSpec, path string) *Error {
	if count := len(pod.Affinity) + len(pod.AntiAffinity) + len(pod.Spread) + len(pod.PreferredNodeAffinity); count > maxPodRules {
		return badField(path, "%d affinity terms and spread constraints are past the limit of %d in a pod", count, maxPodRules)
	}
	if count := len(pod.Volumes); count > maxPodVolumes {
		return badField(path+".volumes", "%d claims are past the limit of %d in a pod", count, maxPodVolumes)
	}
	for _, volume := range pod.Volumes {
		if volume.ClaimName == "" && volume.Template == nil && volume.Driver == "" {
			return badField(path+".volumes", "%q names no claim and no driver", clip(volume.Name))
		}
	}
	return nil
}

// checkPodRules validates the rules of a pod in a PlacementRequest. Placement checks their selectors.
func checkPodRules(pod *headroomv1.PodSpec, path string) *Error {
	bad := cmp.Or(checkAffinityTerms(pod.Affinity, path+".affinity"), checkAffinityTerms(pod.AntiAffinity, path+".antiAffinity"))
	for i, term := range pod.PreferredNodeAffinity {
		bad = cmp.Or(bad, checkWeight(term.Weight, element(path+".preferredNodeAffinity", i)))
	}
	for i, c := range pod.Spread {
		switch own := element(path+".spread", i); {
		case c.TopologyKey == "":
			bad = cmp.Or(bad, badField(own+".topologyKey", "missing"))
		case c.MaxSkew < 1:
			bad = cmp.Or(bad, badField(own+".maxSkew", "must be at least 1, not %d", c.MaxSkew))
		}
	}
	for i, volume := range pod.Volumes {
		if bytes := volume.GetTemplate().GetBytes(); bytes < 0 || bytes > amount.Max {
			bad = cmp.Or(bad, badField(element(path+".volumes", i)+".template.bytes", "%d is not between 0 and %d", bytes, int64(amount.Max)))
		}
	}
	policy := cmp.Or(corev1.PreemptionPolicy(pod.PreemptionPolicy), corev1.PreemptNever)
	return cmp.Or(bad, checkChoice(policy, path+".preemptionPolicy", corev1.PreemptLowerPriority, corev1.PreemptNever), checkUpdate(pod.Update, path+".update"))
}

func checkAffinityTerms(terms []*headroomv1.PodAffinityTerm, path string) *Error {
	for i, term := range terms {
		if term.TopologyKey == "" {
			return badField(element(path, i)+".topologyKey", "missing")
		}
		if bad := checkWeight(cmp.Or(term.Weight, 1), element(path, i)); bad != nil {
			return bad
		}
	}
	return nil
}

func checkUpdate(update *headroomv1.WorkloadUpdate, path string) *Error {
	switch {
	case update == nil:
		return nil
	case !strings.Contains(update.Workload, "/"):
		return badField(path+".workload", "%q is not KIND/NAME", clip(update.Workload))
	case min(update.MaxSurge, update.MaxUnavailable, update.FirstOrdinal, update.Partition) < 0:
		return badField(path, "its numbers must not be negative")
	}
	return checkChoice(model.UpdateStrategy(update.Strategy), path+".strategy", model.RollingUpdate, model.Recreate, model.OnDelete)
}
