package rules

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// VolumeBinding refuses a node that does not reach a bound claim's volume, or for which an
// unbound claim can get no volume, whether a free one or one that its provisioner makes.
type VolumeBinding struct{}

// PreFilter applies to a pod that has an unbound claim, or a volume that only some nodes reach.
func (VolumeBinding) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	claims, _ := claimsOf(cluster.Objects, pod.Spec)
	f := &bindingFilter{
		cluster:           cluster,
		bypassesScheduler: namesNode(pod),
		volumesTaken:      map[*kubeobject.Volume]int{},
		capacityTaken:     map[*kubeobject.StorageCapacity]int64{},
		shared:            map[kubeobject.Meta]*sharedBinding{},
	}
	f.claims = f.bindableClaims(claims)
	if f.claims == nil {
		return nil
	}
	if slices.ContainsFunc(f.claims, func(claim *bindableClaim) bool { return claim.volume == nil }) {
		f.countHeldPods()
	}
	return f
}

type bindingFilter struct {
	cluster *Cluster
	// claims has the smallest claim first, which is the order in which the scheduler matches them.
	claims            []*bindableClaim
	bypassesScheduler bool
	// These have what earlier pods have taken.
	volumesTaken  map[*kubeobject.Volume]int
	capacityTaken map[*kubeobject.StorageCapacity]int64
	shared        map[kubeobject.Meta]*sharedBinding
}

// bindableClaim is a claim with the ways in which it can get a volume. Only podClaim is set for a bound claim.
type bindableClaim struct {
	*podClaim
	free freeVolumes
	// reach and capacities are for a class that has a provisioner. capacities counts only if checksCapacity is set.
	reach          accessibleTopology
	checksCapacity bool
	capacities     []*kubeobject.StorageCapacity
}

func (c *bindableClaim) canProvision() bool { return c.class != nil && c.class.Provisioner != "" }

func (c *bindableClaim) waitsForPod() bool { return c.class != nil && c.class.WaitForFirstConsumer }

// binding is the volume that an unbound claim gets when its first pod goes to a node.
type binding struct {
	claim *bindableClaim
	node  *model.Node
	// volume is nil for a volume that a provisioner makes. capacity is what that volume is made from, or nil.
	volume   *kubeobject.Volume
	capacity *kubeobject.StorageCapacity
}

// sharedBinding is the binding of a claim that several pods can mount.
type sharedBinding struct {
	binding
	pods int
}

// bindableClaims leaves out the claims whose volumes every node reaches.
func (f *bindingFilter) bindableClaims(claims []*podClaim) []*bindableClaim {
	objects := f.cluster.Objects
	var all []*bindableClaim
	for _, claim := range claims {
		options := &bindableClaim{podClaim: claim}
		if claim.volume != nil && !isRestricted(claim.volume) {
			continue
		}
		all = append(all, options)
		if claim.volume == nil {
			options.free = freeVolumesFor(claim, objects)
		}
		if options.canProvision() {
			options.reach = accessibleTopologyOf(claim.class, objects)
			options.capacities, options.checksCapacity = capacitiesOf(claim.class, objects)
		}
	}
	slices.SortStableFunc(all, func(a, b *bindableClaim) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return all
}

func capacitiesOf(class *kubeobject.StorageClass, objects *kubeobject.Store) (capacities []*kubeobject.StorageCapacity, checked bool) {
	driver := kubeobject.Get[*kubeobject.CSIDriver](objects, "", class.Provisioner)
	if driver == nil || !driver.PublishesCapacity || !class.WaitForFirstConsumer {
		return nil, false
	}
	for capacity := range kubeobject.List[*kubeobject.StorageCapacity](objects, "") {
		if capacity.StorageClass == class.Name {
			capacities = append(capacities, capacity)
		}
	}
	return capacities, true
}

// countHeldPods takes the volumes that the pods of holds will get.
func (f *bindingFilter) countHeldPods() {
	claimsBySet := map[*workload.PodSet][]*bindableClaim{}
	for _, held := range f.cluster.heldPods(func(spec *model.PodSpec) bool { return len(spec.Volumes) > 0 }) {
		if _, known := claimsBySet[held.Set]; !known {
			claims, _ := claimsOf(f.cluster.Objects, held.Set.Spec)
			claimsBySet[held.Set] = f.bindableClaims(claims)
		}
		held.bindings, _ = f.bind(f.cluster.NodeAt(held.Node), claimsBySet[held.Set])
		f.Count(held, 1)
	}
}

func (f *bindingFilter) Count(pod PlacedPod, delta int) {
	for _, b := range pod.bindings {
		if !b.claim.perReplica && !f.countPodOfSharedClaim(b, delta) {
			continue
		}
		if b.volume != nil {
			f.volumesTaken[b.volume] += delta
		}
		if b.capacity != nil {
			f.capacityTaken[b.capacity] += int64(delta) * b.claim.Bytes
		}
	}
}

// countPodOfSharedClaim counts a pod of a shared claim. It reports whether that pod is the first to come or the last to go.
func (f *bindingFilter) countPodOfSharedClaim(b binding, delta int) bool {
	shared := f.shared[b.claim.Meta]
	if shared == nil {
		f.shared[b.claim.Meta] = &sharedBinding{binding: b, pods: delta}
		return true
	}
	shared.pods += delta
	if shared.pods == 0 {
		delete(f.shared, b.claim.Meta)
	}
	return shared.pods == 0
}

func (f *bindingFilter) Filter(info NodeInfo) Result {
	_, result := f.bind(info, f.claims)
	if result.Refusal != nil && info.Node.LabelsUnknown() {
		return doubted(VolumeReachUnknown{})
	}
	return result
}

// bind returns the volumes that some claims would get if their pod went to a node.
func (f *bindingFilter) bind(info NodeInfo, claims []*bindableClaim) ([]binding, Result) {
	var bindings []binding
	var doubts []reason.Doubt
	for _, claim := range claims {
		var result Result
		earlier := f.shared[claim.Meta]
		switch {
		case claim.volume != nil:
			result = checkReach(info.Node, claim, claim.volume)
		case earlier != nil && !claim.perReplica:
			result = checkEarlierBinding(info.Node, earlier.binding)
			bindings = append(bindings, earlier.binding)
		default:
			var chosen binding
			chosen, result = f.bindOne(info.Node, claim, bindings)
			bindings = append(bindings, chosen)
		}
		if result.Refusal != nil {
			return nil, result
		}
		doubts = append(doubts, result.Doubts...)
	}
	return bindings, Result{Doubts: doubts}
}

func checkReach(node *model.Node, claim *bindableClaim, volume *kubeobject.Volume) Result {
	if reaches(node, volume) {
		return Result{}
	}
	return ineligible(VolumeNodeAffinityConflict{Claim: claim.Name, Volume: volume.Name, Where: cmp.Or(volume.Where, zoneOf(volume))})
}

func checkEarlierBinding(node *model.Node, earlier binding) Result {
	reach := earlier.claim.reach
	switch {
	case earlier.volume != nil:
		return checkReach(node, earlier.claim, earlier.volume)
	case reach.placeOf(node) == reach.placeOf(earlier.node):
		return Result{}
	case reach.unknown:
		return doubted(VolumeNotProvisionedYet{Claim: earlier.claim.Name})
	}
	return refused(VolumeProvisionedElsewhere{Claim: earlier.claim.Name, Node: earlier.node.Name})
}

// bindOne finds a volume for an unbound claim. others has the bindings of the pod's other claims.
func (f *bindingFilter) bindOne(node *model.Node, claim *bindableClaim, others []binding) (binding, Result) {
	chosen := binding{claim: claim, node: node}
	switch {
	case claim.waitsForPod() && f.bypassesScheduler:
		return chosen, ineligible(ClaimWaitsForScheduler{Claim: claim.Name})
	case claim.SelectedNode != "" && claim.SelectedNode != node.Name:
		return chosen, ineligible(VolumeProvisionedElsewhere{Claim: claim.Name, Node: claim.SelectedNode})
	case claim.SelectedNode == "":
		chosen.volume = claim.free.smallestFor(node, func(volume *kubeobject.Volume) bool {
			return f.volumesTaken[volume] > 0 || slices.ContainsFunc(others, func(b binding) bool { return b.volume == volume })
		})
	}
	switch {
	case chosen.volume != nil:
		return chosen, Result{}
	case !claim.canProvision() && !f.cluster.Objects.Knows(chosen.volume.Kind()):
		return chosen, doubted(reason.ObjectNotGiven{Kind: chosen.volume.Kind()})
	case !claim.canProvision():
		return chosen, refused(NoFreeVolume{Claim: claim.Name, Class: claim.className(), Bytes: claim.Bytes})
	case !allowsNode(claim.class, node):
		return chosen, ineligible(OutsideAllowedTopologies{Claim: claim.Name, Class: claim.className()})
	case claim.checksCapacity:
		return f.takeCapacity(chosen, others)
	}
	return chosen, Result{}
}

// takeCapacity finds the storage from which a volume can be made. The scheduler checks each claim against the
// published capacity alone, so claims that together exceed it are scheduled, and may then fail to get their volumes.
func (f *bindingFilter) takeCapacity(chosen binding, others []binding) (binding, Result) {
	claim := chosen.claim
	if !f.cluster.Objects.Knows(chosen.capacity.Kind()) {
		return chosen, doubted(reason.ObjectNotGiven{Kind: chosen.capacity.Kind()})
	}
	largest := int64(0)
	for _, capacity := range claim.capacities {
		if !capacity.Nodes.Matches(labels.Set(chosen.node.Labels)) {
			continue
		}
		largest = max(largest, capacity.MaxVolumeBytes)
		if capacity.MaxVolumeBytes < claim.Bytes {
			continue
		}
		chosen.capacity = capacity
		taken := f.capacityTaken[capacity]
		for _, other := range others {
			if other.capacity == capacity {
				taken += other.claim.Bytes
			}
		}
		if taken == 0 || capacity.Bytes < 0 || taken+claim.Bytes <= capacity.Bytes {
			return chosen, Result{}
		}
	}
	if chosen.capacity != nil {
		return chosen, doubted(CapacityMayRunOut{Claim: claim.Name, Class: claim.className()})
	}
	return chosen, refused(TooLittleStorage{Claim: claim.Name, Class: claim.className(), Bytes: claim.Bytes, Largest: largest})
}

// affectsOtherNodes reports whether replicas share a claim, or compete for free volumes that several nodes reach.
func (f *bindingFilter) affectsOtherNodes() bool {
	return slices.ContainsFunc(f.claims, func(claim *bindableClaim) bool {
		return claim.volume == nil && (!claim.perReplica || len(claim.free.others) > 0)
	})
}

// choices returns where the volume of each unbound claim with immediate binding may end up.
func (f *bindingFilter) choices() []Choice {
	var choices []Choice
	for _, claim := range f.claims {
		if claim.volume != nil || claim.waitsForPod() {
			continue
		}
		places := f.placesOf(claim)
		if len(places) > 1 {
			choices = append(choices, Choice{Places: places, ByProvisioner: true, Doubt: VolumeNotProvisionedYet{Claim: claim.Name}})
		}
	}
	return choices
}

// placesOf returns the nodes that reach each volume that a claim may get. A free volume is taken before one is made.
func (f *bindingFilter) placesOf(claim *bindableClaim) []index.Numbers {
	byPlace := map[string]index.Numbers{}
	for row := range f.cluster.Rows() {
		volumes := slices.Concat(claim.free.onHost[row.Node.Labels[corev1.LabelHostname]], claim.free.others)
		for _, volume := range volumes {
			// Volumes that the same nodes reach are one place.
			place := volume.Where + zoneOf(volume)
			if reaches(row.Node, volume) {
				byPlace[place] = append(byPlace[place], uint32(row.Number))
			}
		}
		mayBeProvisioned := claim.canProvision() && (claim.free.isEmpty() || claim.perReplica)
		if mayBeProvisioned && !row.NoKubelet && allowsNode(claim.class, row.Node) {
			place := "new " + claim.reach.placeOf(row.Node)
			byPlace[place] = append(byPlace[place], uint32(row.Number))
		}
	}
	var places []index.Numbers
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		places = append(places, slices.Compact(byPlace[place]))
	}
	return places
}
