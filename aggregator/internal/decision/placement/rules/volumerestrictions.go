package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// VolumeRestrictions refuses a pod whose ReadWriteOncePod claim another pod uses. It doubts a node while a ReadWriteOnce
// volume is attached to another: the scheduler does not check that, and the pod then waits for the volume.
type VolumeRestrictions struct{}

// PreFilter returns a filter for each such claim.
func (VolumeRestrictions) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	claims, _ := claimsOf(cluster.Objects, pod.Spec)
	var filters filterList
	for _, claim := range claims {
		onePod := slices.Contains(claim.AccessModes, corev1.ReadWriteOncePod)
		if claim.perReplica || !onePod && !attachesToOneNode(claim, cluster.Objects) {
			continue
		}
		f := &claimUsersFilter{claim: claim.Meta, onePod: onePod, nodeNames: cluster.Names()}
		for _, user := range cluster.PodsUsingClaim(claim.Namespace, claim.Name) {
			f.Count(PlacedPod{PodOnNode: user}, 1)
		}
		filters = append(filters, f)
	}
	return filters.asFilter()
}

func attachesToOneNode(claim *podClaim, objects *kubeobject.Store) bool {
	modes := claim.AccessModes
	if claim.volume != nil {
		modes = claim.volume.AccessModes
	}
	allowsMany := slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
	driver := kubeobject.Get[*kubeobject.CSIDriver](objects, "", claim.driver())
	return !allowsMany && claim.driver() != "" && (driver == nil || driver.AttachRequired)
}

type claimUsersFilter struct {
	claim     kubeobject.Meta
	onePod    bool
	nodeNames []string
	// users counts the pods that mount the claim.
	users []claimUser
}

type claimUser struct {
	index.PodOnNode
	count int
}

func (f *claimUsersFilter) Count(pod PlacedPod, delta int) {
	if pod.Namespace() != f.claim.Namespace || !slices.Contains(pod.VolumeClaims, f.claim.Name) {
		return
	}
	at := slices.IndexFunc(f.users, func(user claimUser) bool { return user.PodOnNode == pod.PodOnNode })
	if at < 0 {
		at = len(f.users)
		f.users = append(f.users, claimUser{PodOnNode: pod.PodOnNode})
	}
	f.users[at].count += delta
	if f.users[at].count == 0 {
		f.users = slices.Delete(f.users, at, at+1)
	}
}

func (f *claimUsersFilter) Filter(info NodeInfo) Result {
	var result Result
	for _, user := range f.users {
		switch {
		case f.onePod && user.Fate != model.Terminating:
			return refused(ClaimInUse{Claim: f.claim.Name, Pod: user.Name})
		case f.onePod:
			result = mayCount("ReadWriteOncePod", user.Pod)
		case user.Node != info.Number:
			return doubted(AttachedElsewhere{Claim: f.claim.Name, Pod: user.Name, Node: f.nodeNames[user.Node]})
		}
	}
	return result
}

// ClaimInUse means that another pod uses a ReadWriteOncePod claim.
type ClaimInUse struct{ Claim, Pod string }

// RefusalKind implements reason.Cause.
func (ClaimInUse) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// AttachedElsewhere means that a pod on another node uses a ReadWriteOnce volume.
type AttachedElsewhere struct{ Claim, Pod, Node string }

// DoubtKind implements reason.Doubt.
func (AttachedElsewhere) DoubtKind() reason.DoubtKind { return reason.DoubtVolume }
