package nodefit

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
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
func NewClusterResources(v cache.Snapshot) *ClusterResources {
	return &ClusterResources{deviceCounts: v.DeviceCounts, multiNode: v.MultiNodeDevices, multiNodeAtStart: v.MultiNodeDevices}
}

// HasAllocatedClaims reports whether any shared claim has been allocated.
func (c *ClusterResources) HasAllocatedClaims() bool { return len(c.claims) > 0 }

// shared returns the devices of the pod's claims that are allocated already,
// or why it cannot have them on this node.
func (a *attempt) shared() (allocations []Allocation, refusal string) {
	for _, claim := range a.pod.Claims {
		var devices []Allocation
		unreachable := "the claim " + claim.Shared + " has devices that the node cannot reach"
		switch earlier, allocated := a.clusterResources.claims[claim.Shared]; {
		case earlier.pods+claim.Users() >= resourcev1.ResourceClaimReservedForMaxSize:
			return nil, fmt.Sprintf("the claim %s serves at most %d pods", claim.Shared, resourcev1.ResourceClaimReservedForMaxSize)
		case claim.Existing != nil && !a.reaches(claim.Existing.Reach):
			return nil, unreachable
		case claim.Existing != nil:
			devices = a.existing(claim.Existing)
		case !allocated:
			continue
		case earlier.node != "" && earlier.node != a.node.Name,
			slices.ContainsFunc(earlier.allocations, func(g Allocation) bool { return !a.reaches(g.Item.Reach) }):
			return nil, unreachable
		default:
			devices = earlier.allocations
		}
		for _, g := range devices {
			g.Want = nil
			g.movable = false
			g.Request = slices.IndexFunc(a.pod.Requests, func(r workload.Request) bool { return r.Claim == claim && r.Name == g.name })
			if g.Request >= 0 {
				allocations = append(allocations, g)
			}
		}
	}
	return allocations, ""
}

func (a *attempt) existing(claim *model.Claim) (allocations []Allocation) {
	for _, result := range claim.Results {
		item := class.Item{Device: &class.Device{
			Resource: result.Pool.Driver,
			Pool:     result.Pool.Name,
			ID:       result.Device,
			Origin:   class.DRA,
		}}
		if i := slices.IndexFunc(a.devices, func(own class.Item) bool {
			return own.ID == item.ID && own.Pool == item.Pool && own.Resource == item.Resource
		}); i >= 0 {
			item = a.devices[i]
		}
		allocations = append(allocations, Allocation{name: result.Request, Item: item, Use: class.Use{Units: 1}})
	}
	return allocations
}

// clusterResourcesAfter returns the shared resources without the multi-node devices and the shared claims that a pod takes.
func (a *attempt) clusterResourcesAfter(multiNode class.Inventory, allocations []Allocation) *ClusterResources {
	next := *a.clusterResources
	if slices.ContainsFunc(allocations, func(g Allocation) bool { return g.Want != nil && g.Item.MultiNode }) {
		next.multiNode = multiNode
	}
	for _, claim := range a.pod.Claims {
		if claim.Shared == "" {
			continue
		}
		next.claims = maps.Collect(maps.All(next.claims))
		s := next.claims[claim.Shared]
		for _, g := range allocations {
			if g.Want != nil && a.pod.Requests[g.Request].Claim == claim {
				s.allocations = append(s.allocations, g)
				if !g.Item.MultiNode {
					s.node = a.node.Name
				}
			}
		}
		s.pods++
		next.claims[claim.Shared] = s
	}
	return &next
}
