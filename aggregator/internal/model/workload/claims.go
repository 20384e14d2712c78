package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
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
func (p *PodSet) addClaim(spec *headroomv1.PodClaim) error {
	claim := &Claim{Name: cmp.Or(spec.GetName(), "claim")}
	p.Claims = append(p.Claims, claim)
	if len(spec.GetRequests()) > 0 {
		return p.addRequests(claim, false, spec.GetRequests(), spec.GetConstraints())
	}
	return p.addNamedClaim(claim, spec)
}

// addNamedClaim looks up a ResourceClaim or a template, and adds its requests.
// A claim in the request wins over the fleet's claim of that name, unless the fleet's is allocated.
func (p *PodSet) addNamedClaim(claim *Claim, spec *headroomv1.PodClaim) error {
	template := spec.GetResourceClaimTemplateName() != ""
	key := model.ClaimKey(p.Spec.GetNamespace(), spec.GetResourceClaimName()+spec.GetResourceClaimTemplateName(), template)
	inFleet := p.names.Fleet.Claim(key)
	claimSpec := p.names.Claims[key]
	switch {
	case inFleet != nil && (inFleet.Allocated || claimSpec == nil):
		claimSpec = inFleet.Spec
	case claimSpec == nil:
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, "the claim "+key+" is neither in the request nor known to the fleet")
		return nil
	}
	if !template {
		claim.Shared = key
	}
	if inFleet != nil && inFleet.Allocated {
		claim.Existing = inFleet
		for _, r := range claimSpec.GetRequests() {
			p.Requests = append(p.Requests, Request{
				Name:       r.GetName(),
				Claim:      claim,
				Native:     true,
				Containers: p.containersUsing(claim.Name, r.GetName()),
			})
		}
		return nil
	}
	if !p.names.Fleet.DeviceSummary().HasSlices {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, "no ResourceSlice is known, so the claim "+key+" cannot be checked")
		return nil
	}
	for _, feature := range claimSpec.GetUnmodelledFeatures() {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, "not modelled: "+feature)
	}
	if err := p.addRequests(claim, true, claimSpec.GetRequests(), claimSpec.GetConstraints()); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (p *PodSet) addUnknown(cause headroomv1.DoubtCause, message string) {
	p.Unknowns = append(p.Unknowns, kubelet.Doubt{Cause: cause, Message: message})
}

func (p *PodSet) containerSpecs() []*headroomv1.ContainerSpec {
	return slices.Concat(p.Spec.GetInitContainers(), p.Spec.GetContainers())
}

// containersUsing returns the indexes of the containers that use a whole claim, or the given request of that claim.
func (p *PodSet) containersUsing(claim, request string) (indexes []int) {
	usesRequest := func(use string) bool {
		return use == claim || strings.HasPrefix(use+"/", claim+"/"+request+"/")
	}
	for i, c := range p.containerSpecs() {
		if slices.ContainsFunc(c.GetClaims(), usesRequest) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// checkClaimUses returns an error if a container uses a claim that the pod does not have.
func (p *PodSet) checkClaimUses() error {
	for i, c := range p.containerSpecs() {
		for _, use := range c.GetClaims() {
			name, _, _ := strings.Cut(use, "/")
			if !slices.ContainsFunc(p.Claims, func(claim *Claim) bool { return claim.Name == name }) {
				return fmt.Errorf("container %s: claims: the pod has no claim %.253q", p.Containers[i].Name, name)
			}
		}
	}
	return nil
}

// addRequests adds the requests of one claim. native is set when the scheduler will allocate the claim.
func (p *PodSet) addRequests(claim *Claim, native bool, specs []*headroomv1.DeviceRequest, constraints []*headroomv1.DeviceConstraint) error {
	converted := make([]*allot.Constraint, len(constraints))
	for i, c := range constraints {
		converted[i] = newConstraint(c)
	}
	for i, spec := range specs {
		request := Request{
			Name:       spec.GetName(),
			Claim:      claim,
			Native:     native,
			Containers: p.containersUsing(claim.Name, spec.GetName()),
		}
		if request.Containers == nil && !native {
			request.Containers = []int{len(p.Spec.GetInitContainers())}
		}
		choices := spec.GetFirstAvailable()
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
				if constrains(c, spec.GetName(), choice.GetName()) {
					deviceRequest.Ties = append(deviceRequest.Ties, converted[j])
				}
			}
			request.Choices = append(request.Choices, deviceRequest)
		}
		p.Requests = append(p.Requests, request)
	}
	return nil
}

// newDeviceRequest converts one request, or one choice of a request.
func (p *PodSet) newDeviceRequest(spec *headroomv1.DeviceRequest, native bool) (allot.DeviceRequest, error) {
	deviceClass, err := p.classOfRequest(spec, native)
	if err != nil {
		return allot.DeviceRequest{}, err
	}
	request := allot.DeviceRequest{
		Class:  deviceClass,
		All:    spec.GetAll(),
		Amount: class.Thousandths(resource.MustParse(cmp.Or(spec.GetCount(), "1"))),
	}
	if name := spec.GetResourceName(); name != "" {
		if _, err := p.names.find(name, class.Resource); err != nil {
			return allot.DeviceRequest{}, err
		}
	}
	isDeviceClassMissing := native && deviceClass != nil && deviceClass.Kind != class.DeviceClass
	if isDeviceClassMissing {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, fmt.Sprintf(
			"no DeviceClass %s is known, only a ResourceClass; 'headroom get class %[1]s -o deviceclass' prints one", deviceClass.Name))
	}
	if spec.GetResourceName() != "" || len(spec.GetResourceSelector())+len(spec.GetCel()) > 0 {
		request.Selector, err = class.NewSelector(spec.GetResourceName(), spec.GetResourceSelector(), spec.GetCel())
		if err != nil {
			return allot.DeviceRequest{}, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.GetCapacity())) {
		request.Capacity = append(request.Capacity, allot.Capacity{
			Key:    class.ParseKey(name),
			Amount: class.Thousandths(resource.MustParse(spec.GetCapacity()[name])),
		})
	}
	for _, t := range spec.GetTolerations() {
		request.Tolerations = append(request.Tolerations, resourcev1.DeviceToleration{
			Key:      t.GetKey(),
			Value:    t.GetValue(),
			Effect:   resourcev1.DeviceTaintEffect(t.GetEffect()),
			Operator: resourcev1.DeviceTolerationOperator(cmp.Or(t.GetOperator(), string(resourcev1.DeviceTolerationOpEqual))),
		})
	}
	return request, nil
}

// classOfRequest returns the class that a request names, or nil if the request names none.
func (p *PodSet) classOfRequest(spec *headroomv1.DeviceRequest, native bool) (*class.Class, error) {
	switch {
	case spec.GetClass() == "":
		return nil, nil
	case native:
		return p.names.find(spec.GetClass(), class.DeviceClass, class.ResourceClass)
	default:
		return p.names.find(spec.GetClass(), class.ResourceClass, class.DeviceClass, class.Resource)
	}
}
