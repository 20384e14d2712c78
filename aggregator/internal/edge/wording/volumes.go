package wording

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func storage(bytes int64) string { return amount.Format(amount.Storage, bytes) }

func volumeCause(c reason.Cause) string {
	switch c := c.(type) {
	case rules.ClaimUnusable:
		if c.Lost {
			return "claim " + c.Claim + " has lost its volume"
		}
		return "claim " + c.Claim + " is being deleted"
	case rules.VolumeOfAnotherClaim:
		return fmt.Sprintf("claim %s names volume %s, which is bound to claim %s", c.Claim, c.Volume, c.Other)
	case rules.VolumeNodeAffinityConflict:
		return fmt.Sprintf("volume %s of claim %s is only at %s", c.Volume, c.Claim, c.Where)
	case rules.VolumeProvisionedElsewhere:
		return fmt.Sprintf("the volume of claim %s is made for node %s", c.Claim, c.Node)
	case rules.ClaimWaitsForScheduler:
		return "claim " + c.Claim + " gets its volume only when the scheduler places a pod, and this pod names its node"
	case rules.NoFreeVolume:
		return fmt.Sprintf("claim %s needs a free volume of %s and class %q, and the node reaches none that suits it", c.Claim, storage(c.Bytes), c.Class)
	case rules.OutsideAllowedTopologies:
		return fmt.Sprintf("the node is outside the allowedTopologies of StorageClass %s, which claim %s has", c.Class, c.Claim)
	case rules.TooLittleStorage:
		return fmt.Sprintf("claim %s needs %s of StorageClass %s, and the largest volume that can be made there is %s", c.Claim, storage(c.Bytes), c.Class, storage(c.Largest))
	case rules.ClaimInUse:
		return fmt.Sprintf("claim %s is ReadWriteOncePod, and %s uses it", c.Claim, c.Pod)
	case rules.TooManyVolumes:
		return fmt.Sprintf("driver %s attaches at most %s to the node, which has %d", c.Driver, counted(c.Limit, "volume"), c.Attached)
	}
	return ""
}

func volumeDoubt(d reason.Doubt) string {
	switch d := d.(type) {
	case rules.VolumeNotProvisionedYet:
		return "claim " + d.Claim + " has no volume yet, and may get one where the pod cannot start"
	case rules.CapacityMayRunOut:
		return fmt.Sprintf("claim %s and those before it need more of StorageClass %s than its driver has left there", d.Claim, d.Class)
	case rules.VolumeReachUnknown:
		return "without its Node object, it is unknown whether the node reaches the pod's volumes"
	case rules.AttachedElsewhere:
		return fmt.Sprintf("claim %s is ReadWriteOnce, so the pod cannot mount it while %s uses it on %s", d.Claim, d.Pod, d.Node)
	case rules.VolumeCountUncertain:
		return "the node may be at the limit of driver " + d.Driver + ", with volumes that are being detached or that were not given"
	case rules.DriverMissing:
		return "the node's CSINode lacks driver " + d.Driver + ", so the pod may fail to mount its volume"
	}
	return ""
}
