package nodefit

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// DeviceClassManifest returns, in YAML, the DeviceClass that selects the DRA devices of a class.
func DeviceClassManifest(c *class.Class) string {
	object := resourcev1.DeviceClass{TypeMeta: typeMeta("DeviceClass"), ObjectMeta: metav1.ObjectMeta{Name: c.Name}}
	object.Spec.Selectors = selectors(c.Expressions())
	if c.ExtendedResource != "" {
		object.Spec.ExtendedResourceName = &c.ExtendedResource
	}
	return toYAML(object)
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: resourcev1.SchemeGroupVersion.String(), Kind: kind}
}

func selectors(expressions []string) (list []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return list
}

func toYAML(object any) string {
	text, _ := yaml.Marshal(object) // Kubernetes's own types always encode.
	return string(text)
}

// ClaimWriter writes the claims that would obtain devices. The zero value is ready.
type ClaimWriter struct {
	// written has the manifests so far, so that the replicas of a pod share one encoding into YAML.
	written map[string]string
}

// Manifest returns a template for the DRA devices that the pod has no claim of
// its own for, or "" if there are none or too many for one. Each request is of a DeviceClass that has its devices,
// narrowed by the class that was asked for.
func (o *ClaimWriter) Manifest(pod *workload.PodSet, allocations []Allocation, near []int32) string {
	var claim resourcev1.DeviceClaim
	var missing []string
	constraints := map[*allot.Constraint]int{}
	var last *Allocation
	for i, g := range allocations {
		if g.Item.Origin != class.DRA || pod.Requests[g.Request].Native {
			continue
		}
		base := deviceClassOf(g)
		if last != nil && last.Want == g.Want && deviceClassOf(*last) == base && slices.Equal(last.Capacity, g.Capacity) && last.Item.Resource == g.Item.Resource {
			claim.Requests[len(claim.Requests)-1].Exactly.Count++
			continue
		}
		last = &allocations[i]
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("request-", len(claim.Requests)), Exactly: exactly(g, base, near)}
		claim.Requests = append(claim.Requests, request)
		if base == nil && !slices.Contains(missing, g.Item.Resource) {
			missing = append(missing, g.Item.Resource)
		}
		for _, deviceConstraint := range g.Want.Ties {
			if _, known := constraints[deviceConstraint]; !known {
				name := qualified(g.Item.Device, deviceConstraint.Key)
				if name == "" {
					continue
				}
				constraints[deviceConstraint] = len(claim.Constraints)
				claim.Constraints = append(claim.Constraints, constraint(deviceConstraint, name))
			}
			claim.Constraints[constraints[deviceConstraint]].Requests = append(claim.Constraints[constraints[deviceConstraint]].Requests, request.Name)
		}
	}
	var devices int64
	for _, r := range claim.Requests {
		devices += r.Exactly.Count
	}
	if devices == 0 || devices > resourcev1.AllocationResultsMaxSize {
		return ""
	}
	template := resourcev1.ResourceClaimTemplate{TypeMeta: typeMeta("ResourceClaimTemplate"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: resourcev1.ResourceClaimSpec{Devices: claim}}}
	template.Name = pod.Name + "-devices"
	template.Namespace = pod.Spec.GetNamespace()
	encoded, _ := template.Marshal() // Kubernetes's own types always encode.
	key := fmt.Sprint(missing) + string(encoded)
	if o.written[key] == "" {
		var documents []string
		for _, driver := range missing {
			documents = append(documents, DeviceClassManifest(class.Implicit(driver)))
		}
		if o.written == nil {
			o.written = map[string]string{}
		}
		o.written[key] = strings.Join(append(documents, toYAML(template)), "---\n")
	}
	return o.written[key]
}

// deviceClassOf returns the DeviceClass that was asked for, or else any that has the device, or nil.
func deviceClassOf(g Allocation) *class.Class {
	if g.Want.Class != nil && g.Want.Class.Kind == class.DeviceClass {
		return g.Want.Class
	}
	for _, member := range g.Item.Classes {
		if member.Kind == class.DeviceClass && member.Match == class.Yes {
			return member.Class
		}
	}
	return nil
}

func exactly(g Allocation, base *class.Class, near []int32) *resourcev1.ExactDeviceRequest {
	r := &resourcev1.ExactDeviceRequest{
		DeviceClassName: g.Item.Resource,
		AllocationMode:  resourcev1.DeviceAllocationModeExactCount,
		Count:           1,
		Tolerations:     g.Want.Tolerations,
	}
	var expressions []string
	if base != nil {
		r.DeviceClassName = base.Name
	}
	if c := g.Want.Class; c != nil && c != base {
		expressions = c.Expressions()
	}
	if g.Want.Selector != nil {
		expressions = append(expressions, g.Want.Selector.Expressions()...)
	}
	if key := class.ParseKey(qualified(g.Item.Device, g.Item.NUMAKey())); near != nil && key.Name != "" {
		expressions = append(expressions, key.Among(near))
	}
	r.Selectors = selectors(expressions)
	capacity := map[resourcev1.QualifiedName]resource.Quantity{}
	for _, c := range g.Want.Capacity {
		capacity[resourcev1.QualifiedName(c.Key.String())] = *class.Quantity(c.Amount)
	}
	if g.Want.Amount < class.One && g.Item.Form == class.Consumable {
		clear(capacity)
		for i, amount := range g.Capacity {
			capacity[resourcev1.QualifiedName(g.Item.Capacities[i].Name)] = *class.Quantity(amount)
		}
	}
	if len(capacity) > 0 {
		r.Capacity = &resourcev1.CapacityRequirements{Requests: capacity}
	}
	return r
}

// qualified returns a key with the domain that the device has it under, or "".
func qualified(d *class.Device, key class.Key) string {
	for _, written := range slices.Sorted(slices.Values(d.Keys())) {
		if key.Names(written, d.Resource) && strings.Contains(written, "/") {
			return written
		} else if key.Names(written, d.Resource) {
			return d.Resource + "/" + written
		}
	}
	return ""
}

func constraint(deviceConstraint *allot.Constraint, attribute string) resourcev1.DeviceConstraint {
	name := resourcev1.FullyQualifiedName(attribute)
	if deviceConstraint.Distinct {
		return resourcev1.DeviceConstraint{DistinctAttribute: &name}
	}
	return resourcev1.DeviceConstraint{MatchAttribute: &name}
}
