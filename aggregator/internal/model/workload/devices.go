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
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Names is where the classes and claims that a pod names are looked up.
type Names struct {
	Fleet Fleet
	// Claims is the request's own claims and templates, by model.ClaimKey.
	Claims map[string]*headroomv1.ResourceClaim
}

// Fleet is the classes and claims of a fleet at one moment.
type Fleet interface {
	// Class returns the class that a name stands for, or nil. It tries the kinds of class in the order given.
	Class(name string, kinds ...string) *class.Class
	Classes() []*class.Class
	// Claim returns a ResourceClaim or a template by its model.ClaimKey, or nil.
	Claim(key string) *model.Claim
	DeviceSummary() model.DeviceSummary
}

// Devices is what a pod asks for by class, selector or claim.
type Devices struct {
	Requests []Request
	Claims   []*Claim
	Loans    []Loan
	// Either is extended resources that are a device plugin's on a node that
	// has one for them, and on others a class.
	Either []string
	// Unknowns is what keeps any node from a certain answer.
	Unknowns []kubelet.Doubt
	// ByClass is set when nothing but a device's classes and state bears on whether it serves.
	ByClass bool
	// MultiNode is set when a device that several nodes reach may serve.
	MultiNode bool
}

// Request is one request for devices.
type Request struct {
	// Name is within Claim, or without one the resource name in a container's limits.
	Name  string
	Claim *Claim
	// Native is set when the scheduler itself will choose its devices.
	Native bool
	// Choices is in order of preference.
	Choices    []allot.DeviceRequest
	Containers []int
	// Lends is set when init containers can use its devices first.
	Lends bool
}

// Loan is an init container's use of devices that the pod keeps for later.
type Loan struct {
	Container int
	Name      string
	Amount    int64
}

// WithDevices looks up the classes and claims that the pod names. Its errors name a field of the spec.
func (p PodSet) WithDevices(names *Names) (*PodSet, error) {
	p.Devices = Devices{}
	p.names = names
	for _, feature := range p.Spec.GetUnmodelledFeatures() {
		p.addUnknown(headroomv1.DoubtCause_DOUBT_CAUSE_NOT_MODELLED, "not modelled: "+feature)
	}
	if err := p.addLimits(); err != nil {
		return nil, err
	}
	for i, spec := range p.Spec.GetClaims() {
		if err := p.addClaim(spec); err != nil {
			return nil, fmt.Errorf("claims[%d]: %w", i, err)
		}
	}
	if err := p.checkClaimUses(); err != nil {
		return nil, err
	}
	p.ByClass = !slices.ContainsFunc(p.Claims, func(c *Claim) bool { return c.Existing != nil })
	fleet := names.Fleet.DeviceSummary()
	for r, request := range p.Requests {
		for i := range request.Choices {
			want := &request.Choices[i]
			want.Request = r
			p.MultiNode = p.MultiNode || len(fleet.MultiNodeDevices) > 0 && (want.Class == nil || fleet.DeviceCounts.HasMultiNode(want.Class))
			p.ByClass = p.ByClass && want.Selector == nil && want.Ties == nil && want.Capacity == nil && !want.All
		}
	}
	p.ByClass = p.ByClass && !p.MultiNode
	if p.Either != nil {
		p.Shape = p.shape(p.Either...)
	}
	return &p, nil
}

// Shares reports whether placing the pod on one node can change what another has for it.
func (p *PodSet) Shares() bool {
	return p.MultiNode || slices.ContainsFunc(p.Claims, func(c *Claim) bool { return c.Shared != "" })
}

// RawLimit returns what a container asks of a device plugin in all, with what a node has added for its classes.
func (p *PodSet) RawLimit(container int, resource string, added amount.Map) int64 {
	if slices.Contains(p.Either, resource) {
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

func (p *PodSet) addLimits() error {
	for _, name := range p.Resources() {
		found, native, err := p.classFor(name)
		if err != nil {
			return err
		}
		if found == nil {
			continue
		}
		scale := int64(1)
		if !amount.IsClass(name) {
			scale = class.One
			p.Either = append(p.Either, name)
		}
		add := func(n int64, lends bool, containers ...int) {
			want := allot.DeviceRequest{Class: found, Amount: n}
			p.Requests = append(p.Requests, Request{
				Name:       name,
				Native:     native,
				Choices:    []allot.DeviceRequest{want},
				Containers: containers,
				Lends:      lends,
			})
		}
		var ofApps, ofInits int64
		for i, c := range p.Containers {
			switch n := min(p.Requested(i, name), class.MaxAmount/scale/int64(len(p.Containers))) * scale; {
			case n == 0:
			case i >= len(p.Spec.GetInitContainers()):
				add(n, true, i)
				ofApps += n
			case c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways:
				add(n, false, i)
			default:
				p.Loans = append(p.Loans, Loan{i, name, n})
				ofInits = max(ofInits, n)
			}
		}
		if ofInits%class.One == 0 && ofApps%class.One != 0 {
			ofApps -= ofApps % class.One // Part of a device is no help to one who needs it whole.
		}
		if ofInits > ofApps {
			add(ofInits-ofApps, true)
		}
	}
	return nil
}

// classFor returns nil for a resource that is no class on any node.
func (p *PodSet) classFor(resource string) (_ *class.Class, native bool, _ error) {
	if name, asked := strings.CutPrefix(resource, amount.ClassPrefix); asked {
		found, err := p.names.find(name, class.ResourceClass, class.DeviceClass, class.Resource)
		return found, false, err
	}
	if !amount.IsExtended(resource) {
		return nil, false, nil
	}
	var offering []*class.Class
	for _, c := range p.names.Fleet.DeviceSummary().Catalog.All() {
		if c.Kind == class.DeviceClass && (c.ExtendedResource == resource || resourcev1.ResourceDeviceClassPrefix+c.Name == resource) {
			offering = append(offering, c)
		}
	}
	if len(offering) > 1 {
		return nil, false, fmt.Errorf("%s is the extendedResourceName of both DeviceClass %s and %s; ask for one by its name", resource, offering[0].Name, offering[1].Name)
	} else if len(offering) == 1 {
		return offering[0], true, nil
	}
	// The scheduler knows nothing of declared resources.
	if p.names.Fleet.DeviceSummary().DeviceCounts.WithoutPlugin[resource] > 0 && !p.Spec.GetNeedsKubelet() {
		return class.Implicit(resource), false, nil
	}
	return nil, false, nil
}

func (n *Names) find(name string, kinds ...string) (*class.Class, error) {
	if found := n.Fleet.Class(name, kinds...); found != nil {
		return found, nil
	}
	known := []string{amount.CPU, amount.Memory}
	for _, c := range n.Fleet.Classes() {
		known = append(known, c.Name)
	}
	hint := "'headroom classes' lists them"
	if nearest := spelling.Nearest(name, known); spelling.Close(name, nearest) && nearest != name {
		hint = fmt.Sprintf("did you mean %q?", nearest)
	}
	return nil, fmt.Errorf("no class or resource is named %.253q; %s", name, hint)
}

// withClassPrefix gives the bare names of classes their prefix.
func withClassPrefix(amounts map[string]string) (map[string]string, error) {
	renamed := make(map[string]string, len(amounts))
	for name, text := range amounts {
		if amount.IsClass(name) {
			name = amount.ClassPrefix + strings.TrimPrefix(name, amount.ClassPrefix)
		}
		if _, twice := renamed[name]; twice {
			return nil, fmt.Errorf("%.253s is asked for twice, with and without its prefix", name)
		}
		renamed[name] = text
	}
	return renamed, nil
}

// Label names what a want asks for, as a resource.
func (p *PodSet) Label(want *allot.DeviceRequest) string {
	switch r := p.Requests[want.Request]; {
	case want.Class != nil:
		return amount.ClassPrefix + want.Class.Name
	case want.Selector.Resource != "":
		return amount.ClassPrefix + want.Selector.Resource
	default:
		return amount.ClassPrefix + cmp.Or(r.Name, r.Claim.Name)
	}
}
