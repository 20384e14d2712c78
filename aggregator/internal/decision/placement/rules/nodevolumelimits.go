package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// NodeVolumeLimits refuses a node on which a CSI driver would have more volumes than its CSINode allows.
// It doubts a node whose CSINode lacks a driver that the pod needs: the scheduler does not check that, and the mount then fails.
type NodeVolumeLimits struct{}

// PreFilter applies to a pod that has CSI volumes, if any CSINode is known.
func (NodeVolumeLimits) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	f := &volumeLimitFilter{objects: cluster.Objects, pod: pod, claims: map[*workload.PodSet][]*podClaim{}}
	for _, claim := range f.claimsOf(pod) {
		f.drivers = append(f.drivers, claim.driver())
	}
	for _, volume := range pod.Spec.Volumes {
		f.drivers = append(f.drivers, volume.Driver)
	}
	// A provisioner that no node has registered is not a CSI driver.
	f.drivers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f.drivers))), func(driver string) bool {
		return !isRegistered(driver, cluster.Objects)
	})
	if len(f.drivers) == 0 {
		return nil
	}
	return f
}

func isRegistered(driver string, objects *kubeobject.Store) bool {
	if driver == "" {
		return false
	}
	for node := range kubeobject.List[*kubeobject.CSINode](objects, "") {
		if _, has := node.Drivers[driver]; has {
			return true
		}
	}
	return false
}

type volumeLimitFilter struct {
	objects *kubeobject.Store
	pod     *workload.PodSet
	drivers []string
	claims  map[*workload.PodSet][]*podClaim
}

func (f *volumeLimitFilter) claimsOf(pod *workload.PodSet) []*podClaim {
	if _, known := f.claims[pod]; !known && len(pod.Spec.Volumes) > 0 {
		f.claims[pod], _ = claimsOf(f.objects, pod.Spec)
	}
	return f.claims[pod]
}

func (f *volumeLimitFilter) Filter(info NodeInfo) Result {
	csiNode := kubeobject.Get[*kubeobject.CSINode](f.objects, "", info.Name)
	if csiNode == nil {
		return Result{}
	}
	var doubts []reason.Doubt
	for _, name := range f.drivers {
		driver, has := csiNode.Drivers[name]
		if !has {
			doubts = append(doubts, DriverMissing{Driver: name})
		}
		if driver.MaxVolumes == nil || namesNode(f.pod) {
			continue
		}
		result := f.checkLimit(info, name, int(*driver.MaxVolumes))
		if result.Refusal != nil {
			return result
		}
		doubts = append(doubts, result.Doubts...)
	}
	return Result{Doubts: doubts}
}

func (f *volumeLimitFilter) checkLimit(info NodeInfo, driver string, limit int) Result {
	volumes := f.volumesOn(info, driver)
	had := len(volumes.staying)
	attached := len(volumes.staying.Union(volumes.leaving))
	volumes.addClaims(f.claimsOf(f.pod), len(info.Assumed))
	withLeaving := len(volumes.staying.Union(volumes.leaving))
	switch {
	case withLeaving == attached:
		return Result{} // The pod needs no volume that the node lacks.
	case len(volumes.staying) > limit:
		return refused(TooManyVolumes{Driver: driver, Limit: limit, Attached: had})
	case withLeaving+volumes.unknown > limit:
		return doubted(VolumeCountUncertain{Driver: driver})
	}
	return Result{}
}

// nodeVolumes is the volumes of one driver on one node. Each has a name that is unique on the node.
type nodeVolumes struct {
	driver string
	// leaving has those of terminating pods, and those that are still attached although no pod uses them.
	staying, leaving sets.Set[string]
	// unknown counts the claims that were not given.
	unknown int
}

func (f *volumeLimitFilter) volumesOn(info NodeInfo, driver string) *nodeVolumes {
	volumes := &nodeVolumes{driver: driver, staying: sets.New[string](), leaving: sets.New[string]()}
	for _, pod := range info.Pods {
		for _, name := range pod.VolumeClaims {
			volumes.addClaimOf(pod, name, f.objects)
		}
	}
	for i, pod := range info.Assumed {
		volumes.addClaims(f.claimsOf(pod), i)
	}
	for attachment := range kubeobject.List[*kubeobject.VolumeAttachment](f.objects, info.Name) {
		volume := kubeobject.Get[*kubeobject.Volume](f.objects, "", attachment.VolumeName)
		if volume != nil && volume.Driver == driver {
			volumes.leaving.Insert(volume.Handle)
		}
	}
	return volumes
}

func (v *nodeVolumes) addClaimOf(pod *model.Pod, name string, objects *kubeobject.Store) {
	claim := &podClaim{VolumeClaim: kubeobject.Get[*kubeobject.VolumeClaim](objects, pod.Namespace(), name)}
	if claim.VolumeClaim == nil {
		v.unknown++
		return
	}
	claim.volume = kubeobject.Get[*kubeobject.Volume](objects, "", claim.VolumeName)
	if claim.volume == nil {
		claim.class = kubeobject.Get[*kubeobject.StorageClass](objects, "", classNameOf(&claim.VolumeRequest, objects))
	}
	switch {
	case claim.volume == nil && claim.class == nil:
		v.unknown++
	case claim.driver() != v.driver:
	case pod.Fate == model.Terminating:
		v.leaving.Insert(volumeName(claim, 0))
	default:
		v.staying.Insert(volumeName(claim, 0))
	}
}

// addClaims adds the claims of the request's pod at a position on the node.
func (v *nodeVolumes) addClaims(claims []*podClaim, position int) {
	for _, claim := range claims {
		if claim.driver() == v.driver {
			v.staying.Insert(volumeName(claim, position))
		}
	}
}

func volumeName(claim *podClaim, position int) string {
	switch {
	case claim.volume != nil:
		return claim.volume.Handle
	case claim.perReplica:
		return fmt.Sprint("new ", claim.Name, " ", position)
	}
	return "claim " + claim.Namespace + "/" + claim.Name
}

// TooManyVolumes means that a CSI driver cannot attach the pod's volumes beside those that the node has.
type TooManyVolumes struct {
	Driver          string
	Limit, Attached int
}

// RefusalKind implements reason.Cause.
func (TooManyVolumes) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// WithoutNodeDetails implements reason.NodeSpecific.
func (c TooManyVolumes) WithoutNodeDetails() reason.Cause { return TooManyVolumes{Driver: c.Driver} }

// VolumeCountUncertain means that the pod's volumes fit the driver's limit only if others are detached, or if claims that were not given have another driver.
type VolumeCountUncertain struct{ Driver string }

// DoubtKind implements reason.Doubt.
func (VolumeCountUncertain) DoubtKind() reason.DoubtKind { return reason.DoubtVolume }

// DriverMissing means that the node's CSINode lacks a driver that the pod needs.
type DriverMissing struct{ Driver string }

// DoubtKind implements reason.Doubt.
func (DriverMissing) DoubtKind() reason.DoubtKind { return reason.DoubtVolume }
