package nodefit

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// ClusterResources is what a request's pods share across nodes. It is immutable.
type ClusterResources struct {
	deviceCounts *class.DeviceCounts
	// multiNode is the multi-node devices as the request's pods have left them, and multiNodeAtStart is those devices before any pod.
	multiNode, multiNodeAtStart class.Inventory
	// claims is the shared claims that the request's pods have allocated.
	claims map[string]allocatedClaim
	// loss rates a choice of device by the fragmentation that it causes. It is nil under the other strategies.
	loss func(item *class.Item, share int64) float64
}

type allocatedClaim struct {
	// node is empty if all of the claim's devices are multi-node devices.
	node        string
	allocations []Allocation
	pods        int
}

// NewClusterResources returns a fleet's shared resources before any pod of the request is placed.
func NewClusterResources(s cache.Snapshot) *ClusterResources {
	return &ClusterResources{deviceCounts: s.DeviceCounts, multiNode: s.MultiNodeDevices, multiNodeAtStart: s.MultiNodeDevices}
}

// HasAllocatedClaims reports whether any shared claim has been allocated.
func (c *ClusterResources) HasAllocatedClaims() bool { return len(c.claims) > 0 }

// allocatedClaims returns the devices of the pod's claims that are allocated already, or why the pod cannot have them on this node.
func (a *attempt) allocatedClaims() ([]Allocation, reason.Cause) {
	var allocations []Allocation
	for _, claim := range a.pod.Claims {
		devices, cause := a.devicesOfClaim(claim)
		if cause != nil {
			return nil, cause
		}
		for _, allocation := range devices {
			allocation.Choice = nil
			allocation.movable = false
			allocation.Request = slices.IndexFunc(a.pod.Requests, func(r workload.Request) bool {
				return r.Claim == claim && r.Name == allocation.name
			})
			if allocation.Request >= 0 {
				allocations = append(allocations, allocation)
			}
		}
	}
	return allocations, nil
}

// devicesOfClaim returns the devices that the cluster or an earlier pod of the request has allocated to a claim.
func (a *attempt) devicesOfClaim(claim *workload.Claim) ([]Allocation, reason.Cause) {
	earlier := a.clusterResources.claims[claim.Shared]
	if earlier.pods+claim.Users() >= resourcev1.ResourceClaimReservedForMaxSize {
		return nil, reason.ClaimFull{Claim: claim.Shared, MaxPods: resourcev1.ResourceClaimReservedForMaxSize}
	}
	if claim.Existing != nil {
		if !a.reaches(claim.Existing.NodeSelector) {
			return nil, reason.ClaimUnreachable{Claim: claim.Shared}
		}
		return a.existing(claim.Existing), nil
	}
	onOtherNode := earlier.node != "" && earlier.node != a.node.Name
	isUnreachable := func(allocation Allocation) bool { return !a.reaches(allocation.Item.NodeSelector) }
	if onOtherNode || slices.ContainsFunc(earlier.allocations, isUnreachable) {
		return nil, reason.ClaimUnreachable{Claim: claim.Shared}
	}
	return earlier.allocations, nil
}

func (a *attempt) existing(claim *model.Claim) []Allocation {
	var allocations []Allocation
	for _, result := range claim.Results {
		item := class.Item{Device: &class.Device{
			Resource: result.Pool.Driver,
			Pool:     result.Pool.Name,
			ID:       result.Device,
			Origin:   class.DRA,
		}}
		at := slices.IndexFunc(a.devices, func(own class.Item) bool {
			return own.ID == item.ID && own.Pool == item.Pool && own.Resource == item.Resource
		})
		if at >= 0 {
			item = a.devices[at]
		}
		allocations = append(allocations, Allocation{name: result.Request, Item: item, Use: class.Use{Units: 1}})
	}
	return allocations
}

// clusterResourcesAfter returns the shared resources without the multi-node devices and the shared claims that a pod takes.
func (a *attempt) clusterResourcesAfter(multiNode class.Inventory, allocations []Allocation) *ClusterResources {
	next := *a.clusterResources
	if slices.ContainsFunc(allocations, func(allocation Allocation) bool { return allocation.Choice != nil && allocation.Item.MultiNode }) {
		next.multiNode = multiNode
	}
	for _, claim := range a.pod.Claims {
		if claim.Shared == "" {
			continue
		}
		next.claims = maps.Collect(maps.All(next.claims))
		shared := next.claims[claim.Shared]
		for _, allocation := range allocations {
			if allocation.Choice != nil && a.pod.Requests[allocation.Request].Claim == claim {
				shared.allocations = append(shared.allocations, allocation)
				if !allocation.Item.MultiNode {
					shared.node = a.node.Name
				}
			}
		}
		shared.pods++
		next.claims[claim.Shared] = shared
	}
	return &next
}
