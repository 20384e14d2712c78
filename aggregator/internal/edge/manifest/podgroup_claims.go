package manifest

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// shareGroupClaims makes the members share one claim for each template that their PodGroup lists.
// A member takes part only if one of its own claims has the same name and template.
func (r *requestReader) shareGroupClaims(g *group) {
	for _, listed := range g.claims {
		template := textOf(listed.ResourceClaimTemplateName)
		if template == "" {
			continue // Pods share a claim that they name, with or without a PodGroup.
		}
		shared := r.claimFromTemplate(g.members[0].pod.Namespace, template)
		isUsed := false
		for _, set := range g.members {
			at := slices.IndexFunc(set.pod.Claims, func(claim *headroomv1.PodClaim) bool {
				return claim.Name == listed.Name && claim.ResourceClaimTemplateName == template
			})
			switch {
			case at < 0:
			case shared == nil:
				set.pod.Claims = slices.Delete(set.pod.Claims, at, at+1)
				dropClaimUses(set.pod, listed.Name)
				rule := "the claim that its PodGroup makes from ResourceClaimTemplate " + clip(template) + ", which was not found"
				set.pod.UnevaluatedHardRules = append(set.pod.UnevaluatedHardRules, rule)
			default:
				shared.Name = g.gang.Name + "-" + listed.Name
				set.pod.Claims[at] = &headroomv1.PodClaim{Name: listed.Name, ResourceClaimName: shared.Name}
				isUsed = true
			}
		}
		if isUsed {
			r.request.ResourceClaims = append(r.request.ResourceClaims, shared)
		}
	}
}

// dropClaimUses removes a claim from the containers that use it.
func dropClaimUses(pod *headroomv1.PodSpec, claim string) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		container.Claims = slices.DeleteFunc(container.Claims, func(use string) bool { return use == claim || strings.HasPrefix(use, claim+"/") })
	}
}

// claimFromTemplate returns a new claim like a template of the files or of the fleet, or nil.
func (r *requestReader) claimFromTemplate(namespace, name string) *headroomv1.ResourceClaim {
	key := model.ClaimKey(namespace, name, true)
	var claim *headroomv1.ResourceClaim
	for _, given := range r.request.ResourceClaims {
		if model.ClaimKey(given.Namespace, given.Name, given.Template) == key {
			claim = proto.CloneOf(given)
		}
	}
	if claim == nil {
		r.needsFleet = true
		if r.fleet.Claim == nil || r.fleet.Claim(key) == nil {
			return nil
		}
		claim = podspec.ClaimMessage(r.fleet.Claim(key).Spec)
	}
	claim.Namespace = namespace
	claim.Template = false
	return claim
}
