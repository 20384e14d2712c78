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
	// Name is the pod's for it.
	Name string
	// Shared is the key of a ResourceClaim that other pods may have too.
	Shared string
	// Existing is set if that one is allocated already.
	Existing *model.Claim
}

// Users returns how many pods have the claim already.
func (c *Claim) Users() int {
	if c.Existing == nil {
		return 0
	}
	return len(c.Existing.Pods)
}

func (p *PodSet) addClaim(spec *headroomv1.PodClaim) error {
	claim := &Claim{Name: cmp.Or(spec.GetName(), "claim")}
	p.Claims = append(p.Claims, claim)
	if len(spec.GetRequests()) > 0 {
		return p.addRequests(claim, false, spec.GetRequests(), spec.GetConstraints())
	}
	template := spec.GetResourceClaimTemplateName() != ""
	key := model.ClaimKey(p.Spec.GetNamespace(), spec.GetResourceClaimName()+spec.GetResourceClaimTemplateName(), template)
	known := p.names.Fleet.Claim(key)
	named := p.names.Claims[key]
	switch {
	case known != nil && (known.Allocated || named == nil):
		named = known.Spec
	case named == nil:
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, "the claim "+key+" is neither in the request nor known to the fleet")
		return nil
	}
	if !template {
		claim.Shared = key
	}
	if known != nil && known.Allocated {
		claim.Existing = known
		for _, r := range named.GetRequests() {
			p.Requests = append(p.Requests, Request{
				Name:       r.GetName(),
				Claim:      claim,
				Native:     true,
				Containers: p.usersOf(claim.Name, r.GetName()),
			})
		}
		return nil
	}
	if !p.names.Fleet.DeviceSummary().HasSlices {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, "no ResourceSlice is known, so the claim "+key+" cannot be checked")
		return nil
	}
	for _, feature := range named.GetUnmodelledFeatures() {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, "not modelled: "+feature)
	}
	if err := p.addRequests(claim, true, named.GetRequests(), named.GetConstraints()); err != nil {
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

// usersOf returns the containers that name a claim whole, or one request of it.
func (p *PodSet) usersOf(claim, request string) (users []int) {
	for i, c := range p.containerSpecs() {
		if slices.ContainsFunc(c.GetClaims(), func(use string) bool { return use == claim || strings.HasPrefix(use+"/", claim+"/"+request+"/") }) {
			users = append(users, i)
		}
	}
	return users
}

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

func (p *PodSet) addRequests(claim *Claim, native bool, specs []*headroomv1.DeviceRequest, constraints []*headroomv1.DeviceConstraint) error {
	ties := make([]*allot.Constraint, len(constraints))
	for i, c := range constraints {
		ties[i] = newTie(c)
	}
	for i, spec := range specs {
		request := Request{
			Name:       spec.GetName(),
			Claim:      claim,
			Native:     native,
			Containers: p.usersOf(claim.Name, spec.GetName()),
		}
		if request.Containers == nil && !native {
			request.Containers = []int{len(p.Spec.GetInitContainers())}
		}
		choices := spec.GetFirstAvailable()
		if len(choices) == 0 {
			choices = specs[i : i+1]
		}
		for _, choice := range choices {
			want, err := p.newWant(choice, native)
			if err != nil {
				return fmt.Errorf("requests[%d]: %w", i, err)
			}
			if native || len(request.Containers) > 1 {
				// A device plugin gives each device to one container.
				want.Only = func(it *class.Item) bool { return it.Origin == class.DRA || it.Origin == class.Declared && !native }
			}
			for j, c := range constraints {
				if tied := c.GetRequests(); len(tied) == 0 || slices.Contains(tied, spec.GetName()) || slices.Contains(tied, spec.GetName()+"/"+choice.GetName()) {
					want.Ties = append(want.Ties, ties[j])
				}
			}
			request.Choices = append(request.Choices, want)
		}
		p.Requests = append(p.Requests, request)
	}
	return nil
}

func (p *PodSet) newWant(spec *headroomv1.DeviceRequest, native bool) (want allot.DeviceRequest, err error) {
	want = allot.DeviceRequest{All: spec.GetAll(), Amount: class.Thousandths(resource.MustParse(cmp.Or(spec.GetCount(), "1")))}
	if name := spec.GetClass(); name != "" && native {
		want.Class, err = p.names.find(name, class.DeviceClass, class.ResourceClass)
	} else if name != "" {
		want.Class, err = p.names.find(name, class.ResourceClass, class.DeviceClass, class.Resource)
	}
	if name := spec.GetResourceName(); err == nil && name != "" {
		_, err = p.names.find(name, class.Resource)
	}
	if err != nil {
		return want, err
	}
	if want.Class != nil && native && want.Class.Kind != class.DeviceClass {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_STATE_UNKNOWN, fmt.Sprintf(
			"no DeviceClass %s is known, only a ResourceClass; 'headroom get class %[1]s -o deviceclass' prints one", want.Class.Name))
	}
	if spec.GetResourceName() != "" || len(spec.GetResourceSelector())+len(spec.GetCel()) > 0 {
		want.Selector, err = class.NewSelector(spec.GetResourceName(), spec.GetResourceSelector(), spec.GetCel())
		if err != nil {
			return want, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.GetCapacity())) {
		want.Capacity = append(want.Capacity, allot.Capacity{Key: class.ParseKey(name), Amount: class.Thousandths(resource.MustParse(spec.GetCapacity()[name]))})
	}
	for _, t := range spec.GetTolerations() {
		want.Tolerations = append(want.Tolerations, resourcev1.DeviceToleration{
			Key:      t.GetKey(),
			Value:    t.GetValue(),
			Effect:   resourcev1.DeviceTaintEffect(t.GetEffect()),
			Operator: resourcev1.DeviceTolerationOperator(cmp.Or(t.GetOperator(), string(resourcev1.DeviceTolerationOpEqual))),
		})
	}
	return want, nil
}

// RootKey is the attribute that names a device's PCIe root.
var RootKey = class.Key{Name: "pcieRoot"}

// SameRoot returns a tie to one PCIe root.
func SameRoot() *allot.Constraint {
	return &allot.Constraint{Name: "PCIe root", Key: RootKey, Values: func(d *class.Device) []class.Value { return textValue(d.Root) }}
}

func newTie(c *headroomv1.DeviceConstraint) *allot.Constraint {
	switch {
	case c.GetSamePcieRoot():
		return SameRoot()
	case c.GetSameParent():
		return &allot.Constraint{Name: "parent", Key: class.ParentKey, Values: func(d *class.Device) []class.Value { return textValue(d.Family) }}
	}
	key := class.ParseKey(c.GetMatchAttribute() + c.GetDistinctAttribute())
	return &allot.Constraint{
		Name:     key.String(),
		Key:      key,
		Distinct: c.GetDistinctAttribute() != "",
		Values:   func(d *class.Device) []class.Value { return d.AttributeValues(key) },
	}
}

func textValue(text string) []class.Value {
	if text == "" {
		return nil
	}
	return []class.Value{{Text: text}}
}
