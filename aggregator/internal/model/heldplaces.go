package model

import (
	"slices"
)

// addHeldPods returns the bound pods, and a pod for each held place that no bound or reported pod has taken.
// It records in f.Takers which pod has taken each place.
func (f *Facts) addHeldPods(s Sources, reported []*Pod) []*Pod {
	pods := slices.Clip(s.BoundPods)
	if len(s.Places) == 0 {
		return pods
	}
	f.Takers = make([]*Pod, len(s.Places))

	// A pod takes at most one place of each hold.
	type podOfHold struct {
		plan     *Plan
		identity string
	}
	hasPlace := map[podOfHold]bool{}
	for _, place := range s.Places {
		hasPlace[podOfHold{place.Plan, place.DoneBy}] = true
	}
	// A pod that is being bound is added first, since it may take a place of another hold.
	for _, matches := range []func(member, pod *Pod) bool{memberExists, futureMemberHasShapeOf, isFutureMember} {
		candidates := slices.Concat(pods, reported)
		for i, place := range s.Places {
			if place.DoneBy != "" || f.Takers[i] != nil {
				continue
			}
			member := place.Member().Pod
			at := slices.IndexFunc(candidates, func(pod *Pod) bool {
				if !matches(member, pod) || hasPlace[podOfHold{place.Plan, pod.Identity()}] {
					return false
				}
				return place.MayBeMember(place.Index, pod)
			})
			if at >= 0 {
				f.Takers[i] = candidates[at]
				hasPlace[podOfHold{place.Plan, candidates[at].Identity()}] = true
			} else if member.UID != "" && !slices.Contains(pods, member) {
				pods = append(pods, member)
			}
		}
	}
	for i, place := range s.Places {
		member := place.Member().Pod
		stillHeld := place.DoneBy == "" && f.Takers[i] == nil
		if stillHeld && member.UID == "" {
			pods = append(pods, member)
		}
	}
	return pods
}

// memberExists reports whether a member's pod existed when its hold was taken.
func memberExists(member, _ *Pod) bool { return member.UID != "" }

// isFutureMember reports whether a member's pod had yet to be created when its hold was taken.
func isFutureMember(member, _ *Pod) bool { return member.UID == "" }

func futureMemberHasShapeOf(member, pod *Pod) bool {
	return isFutureMember(member, pod) && pod.Shape != nil && member.Shape.Like(pod.Shape)
}

// Identity returns the pod's UID, or its name if the UID is unknown.
func (p *Pod) Identity() string {
	if p.UID == "" {
		return p.Name
	}
	return p.UID
}

// AccountsFor reports whether a pod that has taken a held place no longer needs that place. That is so when the pod
// has ended, when the report shows all of the pod's grants, and when the node has no exporter to wait for.
func (n *Node) AccountsFor(pod *Pod) bool {
	if pod.Held {
		return false
	}
	hasExporter := n.Kubelet != nil && !n.Approximate
	if pod.HasEnded() || !hasExporter {
		return true
	}
	at := slices.IndexFunc(n.Report.Pods, pod.Is)
	if at < 0 || n.Report.Pods[at].Pending {
		return false
	}
	if pod.Shape == nil || !pod.Pending {
		return true
	}
	return !n.Kubelet.HasYetToGrant(pod.Shape, n.Report.Pods[at].Grants)
}

// HasHeldPods reports whether a hold reserves resources on the node for a pod that the scheduler does not know of.
func (n *Node) HasHeldPods() bool {
	return len(n.Places) > 0 && slices.ContainsFunc(n.Pods, func(p *Pod) bool { return p.Held && p.UID == "" })
}
