package manifest

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// IsDRA reports whether the object is of one of DRA's kinds. It fails for an API version whose fields differ from v1's.
// Decode has converted the objects of v1beta1 already.
func (o Object) IsDRA(kinds ...string) (bool, error) {
	group, version, _ := strings.Cut(o.APIVersion, "/")
	if group != resourcev1.GroupName || !slices.Contains(kinds, o.Kind) {
		return false, nil
	}
	hasV1Fields := version == "v1" || version == "v1beta2" || o.Kind == class.DeviceClass
	if !hasV1Fields {
		return true, wrongType("apiVersion", resourcev1.SchemeGroupVersion.String(), o.APIVersion).at(o.Place)
	}
	return true, nil
}

var knownAllocationModes = []resourcev1.DeviceAllocationMode{"", resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount}

// ResourceClaim keeps the part of a claim or template that decides which devices can serve it.
func ResourceClaim(meta metav1.ObjectMeta, spec resourcev1.DeviceClaim, template bool) *headroomv1.ResourceClaim {
	claim := &headroomv1.ResourceClaim{Name: meta.Name, Namespace: meta.Namespace, Template: template}
	convert := func(r resourcev1.DeviceSubRequest) *headroomv1.DeviceRequest {
		if len(r.DerivedAttributes) > 0 {
			claim.UnmodelledFeatures = append(claim.UnmodelledFeatures, "derived attributes")
		}
		if !slices.Contains(knownAllocationModes, r.AllocationMode) {
			claim.UnmodelledFeatures = append(claim.UnmodelledFeatures, "allocation mode "+clip(string(r.AllocationMode)))
		}
		return deviceRequest(r)
	}
	for _, r := range spec.Requests {
		request := &headroomv1.DeviceRequest{Name: r.Name}
		if e := r.Exactly; e != nil {
			request = convert(resourcev1.DeviceSubRequest{
				Name:              r.Name,
				DeviceClassName:   e.DeviceClassName,
				Selectors:         e.Selectors,
				AllocationMode:    e.AllocationMode,
				Count:             e.Count,
				Tolerations:       e.Tolerations,
				Capacity:          e.Capacity,
				DerivedAttributes: e.DerivedAttributes,
			})
			if e.AdminAccess != nil && *e.AdminAccess {
				// A request for admin access needs no free device, so the lack of one must not refuse the claim.
				claim.UnmodelledFeatures = append(claim.UnmodelledFeatures, "admin access")
				continue
			}
		}
		for _, choice := range r.FirstAvailable {
			request.FirstAvailable = append(request.FirstAvailable, convert(choice))
		}
		claim.Requests = append(claim.Requests, request)
	}
	if claim.UnmodelledFeatures != nil {
		// The claim's constraints may name a request that was left out.
		return claim
	}
	for _, c := range spec.Constraints {
		claim.Constraints = append(claim.Constraints, &headroomv1.DeviceConstraint{
			Requests:          c.Requests,
			MatchAttribute:    textOf(c.MatchAttribute),
			DistinctAttribute: textOf(c.DistinctAttribute),
		})
	}
	return claim
}

func textOf[T ~string](text *T) string {
	if text == nil {
		return ""
	}
	return string(*text)
}

func deviceRequest(r resourcev1.DeviceSubRequest) *headroomv1.DeviceRequest {
	request := &headroomv1.DeviceRequest{
		Name:  r.Name,
		Class: r.DeviceClassName,
		Cel:   expressions(r.Selectors),
		All:   r.AllocationMode == resourcev1.DeviceAllocationModeAll,
	}
	if r.Count != 0 {
		request.Count = fmt.Sprint(r.Count)
	}
	if r.Capacity != nil {
		request.Capacity = map[string]string{}
		for name, amount := range r.Capacity.Requests {
			request.Capacity[string(name)] = amount.String()
		}
	}
	for _, t := range r.Tolerations {
		request.Tolerations = append(request.Tolerations, &headroomv1.Toleration{
			Key:      t.Key,
			Operator: string(t.Operator),
			Value:    t.Value,
			Effect:   string(t.Effect),
		})
	}
	return request
}

func expressions(selectors []resourcev1.DeviceSelector) []string {
	list := make([]string, len(selectors))
	for i, s := range selectors {
		if s.CEL != nil {
			list[i] = s.CEL.Expression
		}
	}
	return list
}

// readClaim decodes and checks a claim or a template. It also returns the object's unknown fields.
func readClaim(o Object) (*headroomv1.ResourceClaim, []string, *Error) {
	var claim resourcev1.ResourceClaim
	var template resourcev1.ResourceClaimTemplate
	target := any(&claim)
	path := "spec.devices"
	isTemplate := o.Kind != "ResourceClaim"
	if isTemplate {
		target = &template
		path = "spec.spec.devices"
	}
	unknown, bad := decodeChecked(o.JSON, target)
	if bad != nil {
		return nil, nil, bad
	}
	if isTemplate {
		claim.ObjectMeta = template.ObjectMeta
		claim.Spec = template.Spec.Spec
	}
	converted := ResourceClaim(claim.ObjectMeta, claim.Spec.Devices, isTemplate)
	bad = checkResourceClaim(converted, "metadata", path)
	if bad != nil && len(unknown) > 0 {
		bad.Problem += fmt.Sprintf(" (%s is not a known field)", unknown[0])
	}
	return converted, unknown, bad
}

// ReadClaim decodes and checks a ResourceClaim or a ResourceClaimTemplate.
func ReadClaim(o Object) (*headroomv1.ResourceClaim, error) {
	claim, _, bad := readClaim(o)
	return claim, bad.at(o.Place)
}
