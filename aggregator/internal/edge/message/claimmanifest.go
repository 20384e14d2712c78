package message

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
)

// claimWriter writes the claims that would obtain a placement's devices. It keeps each manifest by the
// encoding of its claim, so that the replicas of a pod share one conversion to YAML.
type claimWriter map[string]string

// manifest returns a template for the DRA devices that the pod has no claim of its own for, or "" if there are none
// or too many for one claim. Each request is of a DeviceClass that has its devices, narrowed by the class that was asked for.
func (written claimWriter) manifest(p *placement.Placement) string {
	var claim claimBuilder
	for _, allocation := range p.Allocations {
		if allocation.Item.Origin == class.DRA && !p.Pod.Requests[allocation.Request].Native {
			claim.add(allocation, p.Near)
		}
	}
	if claim.devices == 0 || claim.devices > resourcev1.AllocationResultsMaxSize {
		return ""
	}
	template := resourcev1.ResourceClaimTemplate{TypeMeta: typeMeta("ResourceClaimTemplate")}
	template.Name = p.Pod.Name + "-devices"
	template.Namespace = p.Pod.Spec.Namespace
	template.Spec.Spec.Devices = claim.DeviceClaim
	encoded, _ := template.Marshal() // Kubernetes's own types always encode.
	key := fmt.Sprint(claim.driversWithoutClass) + string(encoded)
	if written[key] == "" {
		var documents []string
		for _, driver := range claim.driversWithoutClass {
			documents = append(documents, deviceClassManifest(class.Implicit(driver)))
		}
		written[key] = strings.Join(append(documents, toYAML(template)), "---\n")
	}
	return written[key]
}

// claimBuilder builds a claim one device at a time. The zero value is ready.
type claimBuilder struct {
	resourcev1.DeviceClaim
	devices int
	// last is the device that began the last request.
	last nodefit.Allocation
	// sources has the constraint that each entry of Constraints was written from.
	sources []*allot.Constraint
	// driversWithoutClass lists the drivers whose devices no DeviceClass has.
	driversWithoutClass []string
}

// add adds a device to the last request if the device is like that request's, and otherwise begins a request.
func (b *claimBuilder) add(allocation nodefit.Allocation, near []int32) {
	b.devices++
	if b.devices > 1 && sameRequest(b.last, allocation) {
		b.Requests[len(b.Requests)-1].Exactly.Count++
		return
	}
	b.last = allocation
	name := fmt.Sprint("request-", len(b.Requests))
	b.Requests = append(b.Requests, resourcev1.DeviceRequest{Name: name, Exactly: exactRequest(allocation, near)})
	driver := allocation.Item.Resource
	if deviceClassOf(allocation) == nil && !slices.Contains(b.driversWithoutClass, driver) {
		b.driversWithoutClass = append(b.driversWithoutClass, driver)
	}
	for _, constraint := range allocation.Choice.Constraints {
		b.constrain(name, constraint, allocation.Item.Device)
	}
}

func sameRequest(a, b nodefit.Allocation) bool {
	sameClasses := a.Choice == b.Choice && deviceClassOf(a) == deviceClassOf(b)
	return sameClasses && a.Item.Resource == b.Item.Resource && slices.Equal(a.Capacity, b.Capacity)
}

// constrain puts a request under a constraint, unless no attribute of the device can state that constraint.
func (b *claimBuilder) constrain(request string, source *allot.Constraint, device *class.Device) {
	if at := slices.Index(b.sources, source); at >= 0 {
		b.Constraints[at].Requests = append(b.Constraints[at].Requests, request)
		return
	}
	attribute := resourcev1.FullyQualifiedName(device.QualifiedName(source.Key))
	if attribute == "" {
		return
	}
	constraint := resourcev1.DeviceConstraint{Requests: []string{request}}
	if source.Distinct {
		constraint.DistinctAttribute = &attribute
	} else {
		constraint.MatchAttribute = &attribute
	}
	b.sources = append(b.sources, source)
	b.Constraints = append(b.Constraints, constraint)
}

// deviceClassOf returns the DeviceClass that was asked for, or else any that has the device, or nil.
func deviceClassOf(allocation nodefit.Allocation) *class.Class {
	if asked := allocation.Choice.Class; asked != nil && asked.Kind == class.DeviceClass {
		return asked
	}
	for _, member := range allocation.Item.Classes {
		if member.Kind == class.DeviceClass && member.Match == class.Yes {
			return member.Class
		}
	}
	return nil
}

// exactRequest returns a request for one device like an allocation's. near is the NUMA nodes to keep to, or nil.
func exactRequest(allocation nodefit.Allocation, near []int32) *resourcev1.ExactDeviceRequest {
	choice := allocation.Choice
	request := &resourcev1.ExactDeviceRequest{
		DeviceClassName: allocation.Item.Resource,
		AllocationMode:  resourcev1.DeviceAllocationModeExactCount,
		Count:           1,
		Tolerations:     choice.Tolerations,
		Capacity:        capacityRequirements(allocation),
	}
	deviceClass := deviceClassOf(allocation)
	if deviceClass != nil {
		request.DeviceClassName = deviceClass.Name
	}
	var expressions []string
	if choice.Class != nil && choice.Class != deviceClass {
		expressions = choice.Class.Expressions()
	}
	if choice.Selector != nil {
		expressions = append(expressions, choice.Selector.Expressions()...)
	}
	numaKey := class.ParseKey(allocation.Item.QualifiedName(allocation.Item.NUMAKey()))
	if near != nil && numaKey.Name != "" {
		expressions = append(expressions, numaKey.Among(near))
	}
	request.Selectors = selectors(expressions)
	return request
}

// capacityRequirements returns the capacities that were asked for or, for a fraction of a device, those that make up the fraction.
func capacityRequirements(allocation nodefit.Allocation) *resourcev1.CapacityRequirements {
	requests := map[resourcev1.QualifiedName]resource.Quantity{}
	if allocation.Choice.Amount < class.One && allocation.Item.Form == class.Consumable {
		for i, used := range allocation.Capacity {
			requests[resourcev1.QualifiedName(allocation.Item.Capacities[i].Name)] = *class.Quantity(used)
		}
	} else {
		for _, asked := range allocation.Choice.Capacity {
			requests[resourcev1.QualifiedName(asked.Key.String())] = *class.Quantity(asked.Amount)
		}
	}
	if len(requests) == 0 {
		return nil
	}
	return &resourcev1.CapacityRequirements{Requests: requests}
}
