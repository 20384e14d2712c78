package rules

import "github.com/headroom/headroom/aggregator/internal/model/reason"

// This file has the reasons of the rule VolumeBinding.

// VolumeNodeAffinityConflict means that a claim's volume is only on the nodes that Where selects.
type VolumeNodeAffinityConflict struct{ Claim, Volume, Where string }

// RefusalKind implements reason.Cause.
func (VolumeNodeAffinityConflict) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// VolumeProvisionedElsewhere means that a claim's volume is made for another node, and this node does not reach it.
type VolumeProvisionedElsewhere struct{ Claim, Node string }

// RefusalKind implements reason.Cause.
func (VolumeProvisionedElsewhere) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// ClaimWaitsForScheduler means that a claim gets its volume only when the scheduler places a pod, and the pod names its node.
type ClaimWaitsForScheduler struct{ Claim string }

// RefusalKind implements reason.Cause.
func (ClaimWaitsForScheduler) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// NoFreeVolume means that no free volume that the node reaches suits a claim, and nothing makes one.
type NoFreeVolume struct {
	Claim, Class string
	Bytes        int64
}

// RefusalKind implements reason.Cause.
func (NoFreeVolume) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// OutsideAllowedTopologies means that a claim's class makes no volumes for the node.
type OutsideAllowedTopologies struct{ Claim, Class string }

// RefusalKind implements reason.Cause.
func (OutsideAllowedTopologies) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// TooLittleStorage means that the driver's published capacity for the node is too small for a claim.
type TooLittleStorage struct {
	Claim, Class string
	// Bytes is what the claim asks for, and Largest is the largest volume that can be made.
	Bytes, Largest int64
}

// RefusalKind implements reason.Cause.
func (TooLittleStorage) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// WithoutNodeDetails implements reason.NodeSpecific.
func (c TooLittleStorage) WithoutNodeDetails() reason.Cause {
	c.Largest = 0
	return c
}

// VolumeNotProvisionedYet means that a claim has no volume yet, and may get one where the pod cannot start.
type VolumeNotProvisionedYet struct{ Claim string }

// DoubtKind implements reason.Doubt.
func (VolumeNotProvisionedYet) DoubtKind() reason.DoubtKind { return reason.DoubtVolume }

// CapacityMayRunOut means that the request's claims together ask for more storage than the driver has published.
type CapacityMayRunOut struct{ Claim, Class string }

// DoubtKind implements reason.Doubt.
func (CapacityMayRunOut) DoubtKind() reason.DoubtKind { return reason.DoubtVolume }

// VolumeReachUnknown means that the node's labels are unknown, and so is whether it reaches the pod's volumes.
type VolumeReachUnknown struct{}

// DoubtKind implements reason.Doubt.
func (VolumeReachUnknown) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
