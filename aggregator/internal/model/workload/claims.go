package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Claim is one of a pod's claims.
type Claim struct {
	// Name is the name that the pod gives the claim.
	Name string
	// Shared is the key of a ResourceClaim that other pods may have too.
	Shared string
	// Existing is the ResourceClaim, if that is allocated already.
	Existing *model.Claim
}

// Users returns how many pods have the claim already.
func (c *Claim) Users() int {
	if c.Existing == nil {
		return 0
	}
	return len(c.Existing.Pods)
}

// addClaim adds a claim and its requests. The claim is either written out in the pod, or named by the pod.
func (p *PodSet) addClaim(spec model.PodClaim) error {
	claim := &Claim{Name: cmp.Or(spec.Name, "claim")}
	p.Claims = append(p.Claims, claim)
	if len(spec.Requests) > 0 {
		return p.addRequests(claim, false, spec.Requests, spec.Constraints)
	}
	return p.addNamedClaim(claim, spec)
}

// addNamedClaim looks up a ResourceClaim or a template, and adds its requests.
// A claim in the request wins over the fleet's claim of that name, unless the fleet's is allocated.
func (p *PodSet) addNamedClaim(claim *Claim, spec model.PodClaim) error {
	template := spec.ResourceClaimTemplateName != ""
	key := model.ClaimKey(p.Spec.Namespace, spec.ResourceClaimName+spec.ResourceClaimTemplateName, template)
	inFleet := p.names.Fleet.Claim(key)
	claimSpec := p.names.Claims[key]
	switch {
	case inFleet != nil && (inFleet.Allocated || claimSpec == nil):
		claimSpec = inFleet.Spec
	case claimSpec == nil:
		p.addUnknown(reason.ClaimUnknown{Claim: key})
		return nil
	}
	if !template {
		claim.Shared = key
	}
	if inFleet != nil && inFleet.Allocated {
		claim.Existing = inFleet
		for _, r := range claimSpec.Requests {
			p.Requests = append(p.Requests, Request{
				Name:       r.Name,
				Claim:      claim,
				Native:     true,
				Containers: p.containersUsing(claim.Name, r.Name),
			})
		}
		return nil
	}
	if !p.names.Fleet.DeviceSummary().HasSlices {
		p.addUnknown(reason.NoResourceSlices{Claim: key})
		return nil
	}
	for _, feature := range claimSpec.UnmodelledFeatures {
		p.addUnknown(reason.UnmodelledFeature{Feature: feature})
	}
	if err := p.addRequests(claim, true, claimSpec.Requests, claimSpec.Constraints); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (p *PodSet) addUnknown(doubt reason.Doubt) { p.Unknowns = append(p.Unknowns, doubt) }

// containersUsing returns the indexes of the containers that use a whole claim, or the given request of that claim.
func (p *PodSet) containersUsing(claim, request string) (indexes []int) {
	usesRequest := func(use string) bool {
		return use == claim || strings.HasPrefix(use+"/", claim+"/"+request+"/")
	}
	for i, c := range p.Spec.AllContainers() {
		if slices.ContainsFunc(c.Claims, usesRequest) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// checkClaimUses returns an error if a container uses a claim that the pod does not have.
func (p *PodSet) checkClaimUses() error {
	for i, c := range p.Spec.AllContainers() {
		for _, use := range c.Claims {
			name, _, _ := strings.Cut(use, "/")
			if !slices.ContainsFunc(p.Claims, func(claim *Claim) bool { return claim.Name == name }) {
				return fmt.Errorf("container %s: claims: the pod has no claim %.253q", p.Containers[i].Name, name)
			}
		}
	}
	return nil
}

// addRequests adds the requests of one claim. native is set when the scheduler will allocate the claim.
func (p *PodSet) addRequests(claim *Claim, native bool, specs []model.DeviceRequest, constraints []model.DeviceConstraint) error {
	converted := make([]*allot.Constraint, len(constraints))
	for i, c := range constraints {
		converted[i] = newConstraint(c)
	}
	for i, spec := range specs {
		request := Request{
			Name:       spec.Name,
			Claim:      claim,
			Native:     native,
			Containers: p.containersUsing(claim.Name, spec.Name),
		}
		if request.Containers == nil && !native {
			request.Containers = []int{len(p.Spec.InitContainers)}
		}
		choices := spec.FirstAvailable
		if len(choices) == 0 {
			choices = specs[i : i+1]
		}
		for _, choice := range choices {
			deviceRequest, err := p.newDeviceRequest(choice, native)
			if err != nil {
				return fmt.Errorf("requests[%d]: %w", i, err)
			}
			if native || len(request.Containers) > 1 {
				// A device plugin gives each device to one container.
				deviceRequest.Only = func(item *class.Item) bool {
					return item.Origin == class.DRA || (item.Origin == class.Declared && !native)
				}
			}
			for j, c := range constraints {
				if constrains(c, spec.Name, choice.Name) {
					deviceRequest.Constraints = append(deviceRequest.Constraints, converted[j])
				}
			}
			request.Choices = append(request.Choices, deviceRequest)
		}
		p.Requests = append(p.Requests, request)
	}
	return nil
}

// newDeviceRequest converts one request, or one choice of a request.
func (p *PodSet) newDeviceRequest(spec model.DeviceRequest, native bool) (allot.DeviceRequest, error) {
	deviceClass, err := p.classOfRequest(spec, native)
	if err != nil {
		return allot.DeviceRequest{}, err
	}
	request := allot.DeviceRequest{
		Class:  deviceClass,
		All:    spec.All,
		Amount: class.One,
	}
	if spec.Count != nil {
		request.Amount = class.Thousandths(*spec.Count)
	}
	if name := spec.ResourceName; name != "" {
		if _, err := p.names.find(name, class.Resource); err != nil {
			return allot.DeviceRequest{}, err
		}
	}
	isDeviceClassMissing := native && deviceClass != nil && deviceClass.Kind != class.DeviceClass
	if isDeviceClassMissing {
		p.addUnknown(reason.DeviceClassUnknown{Class: deviceClass.Name})
	}
	if spec.ResourceName != "" || len(spec.ResourceSelector)+len(spec.CEL) > 0 {
		selector, err := class.NewSelector(spec.ResourceName, spec.ResourceSelector, spec.CEL)
		if err != nil {
			return allot.DeviceRequest{}, err
		}
		request.Selector = class.NewMatcher(selector)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Capacity)) {
		request.Capacity = append(request.Capacity, allot.Capacity{
			Key:    class.ParseKey(string(name)),
			Amount: class.Thousandths(spec.Capacity[name]),
		})
	}
	for _, t := range spec.Tolerations {
		request.Tolerations = append(request.Tolerations, resourcev1.DeviceToleration{
			Key:      t.Key,
			Value:    t.Value,
			Effect:   resourcev1.DeviceTaintEffect(t.Effect),
			Operator: resourcev1.DeviceTolerationOperator(cmp.Or(t.Operator, corev1.TolerationOpEqual)),
		})
	}
	return request, nil
}

// classOfRequest returns the class that a request names, or nil if the request names none.
func (p *PodSet) classOfRequest(spec model.DeviceRequest, native bool) (*class.Class, error) {
	switch {
	case spec.Class == "":
		return nil, nil
	case native:
		return p.names.find(spec.Class, class.DeviceClass, class.ResourceClass)
	default:
		return p.names.find(spec.Class, class.ResourceClass, class.DeviceClass, class.Resource)
	}
}
