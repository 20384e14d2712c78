// Package nodefit decides on a pod that asks for devices by class, selector or
// claim. It chooses the devices, turns those of device plugins into the raw
// requests that would obtain them, and has the kubelet's model admit the result.
package nodefit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL
)

// State is a node with the pods that a request has placed on it so far. It is immutable.
type State struct {
	Kubelet kubelet.PossibleStates
	// AllocationsByPod holds each of those pods' devices. A later pod can change an earlier one's.
	AllocationsByPod [][]Allocation

	node    *model.Node
	devices class.Inventory
	// wants is each pod's, while all could be served anew together.
	wants [][]allot.DeviceRequest
	fixed bool
	// scheduled is the wants of those pods for which the scheduler chooses.
	scheduled []allot.DeviceRequest
}

// New returns a node as it stands.
func New(node *model.Node, alignment kubelet.Alignment) State {
	return State{Kubelet: kubelet.NewPossibleStates(node.Kubelet, node.Setting, alignment), node: node, devices: node.Devices}
}

// TotalsOnly returns a node as far as scores read it. No pod can be admitted to it.
func TotalsOnly(node *model.Node) State {
	return State{Kubelet: kubelet.TotalsOnly(node.Kubelet, node.Setting), node: node, devices: node.Devices}
}

// ClusterResources is what a request's pods share across nodes. It is immutable.
type ClusterResources struct {
	census *class.DeviceCounts
	// start is far before any pod.
	far, start class.Inventory
	// claims is the shared claims that the request's pods have allocated.
	claims map[string]allocatedClaim
	// loss is nil unless a gauge chooses among devices.
	loss func(it *class.Item, share int64) float64
}

type allocatedClaim struct {
	// node is empty if all of the devices are far.
	node  string
	given []Allocation
	pods  int
}

// NewClusterResources returns those of a fleet as it stands.
func NewClusterResources(v cache.Snapshot) *ClusterResources {
	return &ClusterResources{census: v.DeviceCounts, far: v.MultiNodeDevices, start: v.MultiNodeDevices}
}

// Allocation is what one request has of one device.
type Allocation struct {
	// Request is by index in the pod, and by name in its claim. Want is nil for a claim that was allocated already.
	Request int
	name    string
	// movable is set when nothing depends on which device it is.
	movable bool
	Want    *allot.DeviceRequest
	Item    class.Item
	class.Use
	Slots   []string
	Numbers []class.Span
}

// Decision is what a node would do with a pod.
type Decision struct {
	kubelet.Decision
	// Shape is what the kubelet is asked, Raw included.
	Shape       *kubelet.Pod
	Allocations []Allocation
	// Raw is what each container asks of device plugins for its classes, or nil.
	Raw []amount.Map
	// Near is the NUMA nodes that the devices were kept to, if they were.
	Near []int32
	Cost allot.Cost
	// Fill is what the pod takes of each class that it asks for, but from plugins.
	Fill []Fill
	// Flexible is set when other totals could lead to other devices.
	Flexible bool
	// Unproven is set on a refusal that other devices for the earlier pods might lift.
	Unproven bool
	// Aborts is a selector's failure that stops the scheduler on every node.
	Aborts *kubelet.Doubt
	// Cluster is those after the pod.
	Cluster *ClusterResources

	// particular is the raw resources of which only some free devices would do.
	particular []string
	devices    class.Inventory
	wants      []allot.DeviceRequest
	regiven    [][]Allocation
	scheduled  []allot.DeviceRequest
}

// AnyWillDo reports whether the classes are served whichever devices of a raw resource the kubelet picks.
func (d *Decision) AnyWillDo(resource string) bool { return !slices.Contains(d.particular, resource) }

// Fill is how much a pod takes of one class, or of all devices if Class is nil.
type Fill struct {
	Label string
	Class *class.Class
	Taken float64
}

// Levels returns how full the node is of each class.
func (s *State) Levels() class.Levels {
	if s.AllocationsByPod == nil {
		return s.node.Levels
	}
	return s.devices.Levels()
}

// HasAllocatedClaims reports whether any shared claim has been allocated.
func (c *ClusterResources) HasAllocatedClaims() bool { return len(c.claims) > 0 }

// Admit decides on a pod.
func (s *State) Admit(pod *workload.PodSet, clusterResources *ClusterResources, opts kubelet.Options) Decision {
	var d Decision
	if len(pod.Requests) == 0 {
		d = Decision{
			Decision: s.Kubelet.Admit(pod.Shape, opts),
			Shape:    pod.Shape,
			Cluster:  clusterResources,
			devices:  s.devices,
		}
	} else {
		d = newAttempt(s, pod, clusterResources, opts).run()
	}
	d.Doubt(pod.Unknowns...)
	return d
}

// After returns the node with a pod admitted. Only a decision that was made as
// Followed leaves a state that more pods can be admitted to.
func (s State) After(d Decision) State {
	s.Kubelet = d.Next
	if d.devices != nil {
		s.devices = d.devices
	}
	if d.regiven != nil {
		s.AllocationsByPod = d.regiven
	}
	s.AllocationsByPod = append(slices.Clip(s.AllocationsByPod), d.Allocations)
	s.wants = append(slices.Clip(s.wants), d.wants)
	s.fixed = s.fixed || slices.ContainsFunc(d.Allocations, func(g Allocation) bool { return !g.movable })
	s.scheduled = append(slices.Clip(s.scheduled), d.scheduled...)
	return s
}

// WithoutState returns what refusals and scores read of the decision, which keeps none of its node in memory.
func (d *Decision) WithoutState() Decision {
	bare := Decision{
		Decision:    d.Decision,
		Shape:       d.Shape,
		Allocations: d.Allocations,
		Cost:        d.Cost,
		Fill:        d.Fill,
		Flexible:    d.Flexible,
	}
	bare.Next = kubelet.PossibleStates{}
	return bare
}

// Doubt makes a decision that admits MAY_FAIL.
func (d *Decision) Doubt(doubts ...kubelet.Doubt) {
	if d.Verdict == noFit {
		return
	}
	for _, doubt := range doubts {
		d.Verdict = mayFail
		if !slices.Contains(d.Doubts, doubt) {
			d.Doubts = append(slices.Clip(d.Doubts), doubt)
		}
	}
}

// AllocationsOf returns what one container has of a pod's devices.
func AllocationsOf(pod *workload.PodSet, container int, given []Allocation) (own []Allocation) {
	for _, g := range given {
		if slices.Contains(pod.Requests[g.Request].Containers, container) {
			own = append(own, g)
		}
	}
	for _, loan := range pod.Loans {
		for _, g := range given {
			if r := pod.Requests[g.Request]; loan.Container == container && loan.Amount > 0 && g.serves(loan.Amount) && r.Lends && r.Name == loan.Name {
				own = append(own, g.lent(&loan.Amount))
			}
		}
	}
	return own
}

func (g Allocation) serves(loan int64) bool {
	return g.Want != nil && (g.Item.Form == class.Amount || g.Want.Amount >= min(loan, class.One) || loan < class.One)
}

// lent returns the part that a loan needs, and lowers the loan by that.
func (g Allocation) lent(loan *int64) Allocation {
	switch {
	case g.Item.Form == class.Amount:
		g.Units = min(g.Units, *loan)
		*loan -= g.Units
	case g.Want.Amount < class.One || g.Item.Form == class.Consumable:
		*loan -= min(g.Want.Amount, class.One)
	default:
		g.Units = min(g.Units, (*loan+class.One-1)/class.One)
		*loan -= g.Units * class.One
		g.Slots, g.Numbers = (&class.Item{Slots: g.Slots, Numbers: g.Numbers}).Take(g.Use)
	}
	return g
}

func (s *State) reaches(selector *nodeaffinity.NodeSelector) bool {
	return selector == nil || selector.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.node.Name, Labels: s.node.Labels}})
}

// shared returns the devices of the pod's claims that are allocated already,
// or why it cannot have them on this node.
func (a *attempt) shared() (given []Allocation, refusal string) {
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
			slices.ContainsFunc(earlier.given, func(g Allocation) bool { return !a.reaches(g.Item.Reach) }):
			return nil, unreachable
		default:
			devices = earlier.given
		}
		for _, g := range devices {
			g.Want = nil
			g.movable = false
			g.Request = slices.IndexFunc(a.pod.Requests, func(r workload.Request) bool { return r.Claim == claim && r.Name == g.name })
			if g.Request >= 0 {
				given = append(given, g)
			}
		}
	}
	return given, ""
}

func (a *attempt) existing(claim *model.Claim) (given []Allocation) {
	for _, result := range claim.Results {
		it := class.Item{Device: &class.Device{
			Resource: result.Pool.Driver,
			Pool:     result.Pool.Name,
			ID:       result.Device,
			Origin:   class.DRA,
		}}
		if i := slices.IndexFunc(a.devices, func(own class.Item) bool {
			return own.ID == it.ID && own.Pool == it.Pool && own.Resource == it.Resource
		}); i >= 0 {
			it = a.devices[i]
		}
		given = append(given, Allocation{name: result.Request, Item: it, Use: class.Use{Units: 1}})
	}
	return given
}

// commonsAfter notes the far devices and the shared claims that a pod takes.
func (a *attempt) commonsAfter(far class.Inventory, given []Allocation) *ClusterResources {
	next := *a.clusterResources
	if slices.ContainsFunc(given, func(g Allocation) bool { return g.Want != nil && g.Item.MultiNode }) {
		next.far = far
	}
	for _, claim := range a.pod.Claims {
		if claim.Shared == "" {
			continue
		}
		next.claims = maps.Collect(maps.All(next.claims))
		s := next.claims[claim.Shared]
		for _, g := range given {
			if g.Want != nil && a.pod.Requests[g.Request].Claim == claim {
				s.given = append(s.given, g)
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
