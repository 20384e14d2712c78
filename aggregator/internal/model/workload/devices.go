package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Devices is what a pod asks for by class, selector or claim.
type Devices struct {
	Requests []Request
	Claims   []*Claim
	Loans    []Loan
	// PluginOrClass lists the extended resources that a device plugin provides on the nodes that have such a plugin,
	// and that a class provides on the other nodes.
	PluginOrClass []string
	// Unknowns lists the doubts that apply to the pod on every node.
	Unknowns []reason.Doubt
	// ByClass is set when only a device's classes and state decide whether the device suits the pod.
	ByClass bool
	// BySelectors is nil unless a device's classes, its state and the pod's own selectors decide whether the device suits
	// the pod. It then has a test for each request with a selector.
	BySelectors []func(*class.Item) class.Match
	// MultiNode is set when a multi-node device may suit the pod.
	MultiNode bool
}

// Request is one request for devices.
type Request struct {
	// Name is the request's name within Claim. If Claim is nil, it is the resource's name in a container's limits.
	Name  string
	Claim *Claim
	// Native is set when the scheduler itself will choose the request's devices.
	Native bool
	// Choices is in order of preference.
	Choices    []allot.DeviceRequest
	Containers []int
	// Lends is set when init containers can use the request's devices before the app containers start.
	Lends bool
}

// Loan is an init container's use of devices that the pod keeps for later.
type Loan struct {
	Container int
	Name      string
	Amount    int64
}

// WithDevices returns a copy of the pod set with its classes and claims looked up. An error names a field of the spec.
func (p PodSet) WithDevices(names *Names) (*PodSet, error) {
	p.Devices = Devices{}
	p.names = names
	for _, feature := range p.Spec.UnmodelledFeatures {
		p.addUnknown(reason.UnmodelledFeature{Feature: feature})
	}
	if err := p.addLimits(); err != nil {
		return nil, err
	}
	for i, spec := range p.Spec.Claims {
		if err := p.addClaim(spec); err != nil {
			return nil, fmt.Errorf("claims[%d]: %w", i, err)
		}
	}
	if err := p.checkClaimUses(); err != nil {
		return nil, err
	}
	p.summarizeRequests(names.Fleet.DeviceSummary())
	if p.PluginOrClass != nil {
		p.Shape = p.shape(p.PluginOrClass...)
	}
	return &p, nil
}

// summarizeRequests sets MultiNode, ByClass and BySelectors, and gives each choice the index of its request.
func (p *PodSet) summarizeRequests(fleet model.DeviceSummary) {
	var selectors []func(*class.Item) class.Match
	onlyMatching := !slices.ContainsFunc(p.Claims, func(c *Claim) bool { return c.Existing != nil })
	for index, request := range p.Requests {
		for i := range request.Choices {
			choice := &request.Choices[i]
			choice.Request = index
			if mayUseMultiNodeDevice(choice, fleet) {
				p.MultiNode = true
			}
			if choice.Constraints != nil || choice.Capacity != nil || choice.All {
				onlyMatching = false
			}
			if choice.Selector != nil {
				selectors = append(selectors, choice.Match)
			}
		}
	}
	if onlyMatching && !p.MultiNode {
		p.ByClass = selectors == nil
		p.BySelectors = selectors
	}
}

func mayUseMultiNodeDevice(choice *allot.DeviceRequest, fleet model.DeviceSummary) bool {
	if len(fleet.MultiNodeDevices) == 0 {
		return false
	}
	return choice.Class == nil || fleet.DeviceCounts.HasMultiNode(choice.Class)
}

// Shares reports whether placing the pod on one node can change what another node has available for the pod.
func (p *PodSet) Shares() bool {
	return p.MultiNode || slices.ContainsFunc(p.Claims, func(c *Claim) bool { return c.Shared != "" })
}

// RawLimit returns a container's whole limit for a device plugin's resource. added is what the container's classes add on a node.
func (p *PodSet) RawLimit(container int, resource string, added amount.Map) int64 {
	if slices.Contains(p.PluginOrClass, resource) {
		return added[resource]
	}
	return added[resource] + p.Requested(container, resource)
}

// Resources returns every resource that a container requests.
func (p *PodSet) Resources() []string {
	names := map[string]bool{}
	for _, c := range p.Containers {
		for name := range c.Resources.Requests {
			names[string(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Label returns the resource name under which messages show a device request.
func (p *PodSet) Label(choice *allot.DeviceRequest) string {
	switch {
	case choice.Class != nil:
		return amount.ClassPrefix + choice.Class.Name
	case choice.Selector.Resource != "":
		return amount.ClassPrefix + choice.Selector.Resource
	default:
		request := p.Requests[choice.Request]
		return amount.ClassPrefix + cmp.Or(request.Name, request.Claim.Name)
	}
}

// RequestName returns a device request's Label without its prefix.
func (p *PodSet) RequestName(choice *allot.DeviceRequest) string {
	return strings.TrimPrefix(p.Label(choice), amount.ClassPrefix)
}
