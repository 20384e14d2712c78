package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// IsDRA reports whether the object is of one of DRA's kinds. It fails for a version that has another shape.
func (o Object) IsDRA(kinds ...string) (bool, error) {
	group, version, _ := strings.Cut(o.APIVersion, "/")
	if group != resourcev1.GroupName || !slices.Contains(kinds, o.Kind) {
		return false, nil
	}
	if version != "v1" && version != "v1beta2" && o.Kind != class.DeviceClass {
		return true, wrongType("apiVersion", resourcev1.SchemeGroupVersion.String(), o.APIVersion).at(o.Place)
	}
	return true, nil
}

// ResourceClaim keeps the part of a claim or template that decides which devices can serve it.
func ResourceClaim(meta metav1.ObjectMeta, spec resourcev1.DeviceClaim, template bool) *headroomv1.ResourceClaim {
	claim := &headroomv1.ResourceClaim{Name: meta.Name, Namespace: meta.Namespace, Template: template}
	convert := func(r resourcev1.DeviceSubRequest) *headroomv1.DeviceRequest {
		if len(r.DerivedAttributes) > 0 {
			claim.UnmodelledFeatures = append(claim.UnmodelledFeatures, "derived attributes")
		}
		if !slices.Contains([]resourcev1.DeviceAllocationMode{"", resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount}, r.AllocationMode) {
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
				// It needs no free device, so it must not be refused for want of one.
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
		return claim // Its constraints may be on what was left out.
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

// readClaim also returns the object's unknown fields.
func readClaim(o Object) (*headroomv1.ResourceClaim, []string, *Error) {
	var claim resourcev1.ResourceClaim
	var template resourcev1.ResourceClaimTemplate
	target := any(&claim)
	path := "spec.devices"
	if o.Kind != "ResourceClaim" {
		target = &template
		path = "spec.spec.devices"
	}
	unknown, bad := decodeChecked(o.JSON, target)
	if bad != nil {
		return nil, nil, bad
	}
	if target == &template {
		claim.ObjectMeta = template.ObjectMeta
		claim.Spec = template.Spec.Spec
	}
	converted := ResourceClaim(claim.ObjectMeta, claim.Spec.Devices, target == &template)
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

func checkResourceClaim(claim *headroomv1.ResourceClaim, namePath, path string) *Error {
	if claim.GetName() == "" {
		return badField(member(namePath, "name"), "missing")
	}
	return checkDeviceRequests(claim.GetRequests(), claim.GetConstraints(), path)
}

func checkPodClaims(claims []*headroomv1.PodClaim, path string) *Error {
	if len(claims) > maxContainers {
		return badField(path, "%d claims are past the limit of %d in a pod", len(claims), maxContainers)
	}
	var names []string
	for i, claim := range claims {
		at := element(path, i)
		name := cmp.Or(claim.GetName(), "claim")
		if slices.Contains(names, name) {
			return badField(at+".name", "%q names an earlier claim too", clip(name))
		}
		names = append(names, name)
		if given(claim.GetResourceClaimName() != "", claim.GetResourceClaimTemplateName() != "", len(claim.GetRequests()) > 0) != 1 {
			return badField(at, "needs exactly one of resourceClaimName, resourceClaimTemplateName and requests")
		}
		if bad := checkDeviceRequests(claim.GetRequests(), claim.GetConstraints(), at); bad != nil {
			return bad
		}
	}
	return nil
}

func given(fields ...bool) int {
	return len(slices.DeleteFunc(fields, func(set bool) bool { return !set }))
}

func checkDeviceRequests(requests []*headroomv1.DeviceRequest, constraints []*headroomv1.DeviceConstraint, path string) *Error {
	if max(len(requests), len(constraints)) > resourcev1.DeviceRequestsMaxSize {
		return badField(path, "past the limit of %d requests, and as many constraints, in a claim", resourcev1.DeviceRequestsMaxSize)
	}
	var names []string
	for i, r := range requests {
		at := element(path+".requests", i)
		choices := r.GetFirstAvailable()
		if r.GetName() != "" && slices.Contains(names, r.GetName()) {
			return badField(at+".name", "%q names an earlier request too", clip(r.GetName()))
		}
		names = append(names, r.GetName())
		switch {
		case len(choices) == 0:
			if bad := checkDeviceRequest(r, at); bad != nil {
				return bad
			}
		case len(choices) > resourcev1.FirstAvailableDeviceRequestMaxSize:
			return badField(at+".firstAvailable", "past the limit of %d", resourcev1.FirstAvailableDeviceRequestMaxSize)
		case selects(r) || r.GetCount() != "" || r.GetAll() || len(r.GetCapacity())+len(r.GetTolerations()) > 0:
			return badField(at, "has firstAvailable, so it may have nothing else but a name")
		}
		for j, choice := range choices {
			names = append(names, r.GetName()+"/"+choice.GetName())
			if len(choice.GetFirstAvailable()) > 0 {
				return badField(element(at+".firstAvailable", j), "may not have alternatives of its own")
			}
			if bad := checkDeviceRequest(choice, element(at+".firstAvailable", j)); bad != nil {
				return bad
			}
		}
	}
	for i, c := range constraints {
		at := element(path+".constraints", i)
		if given(c.GetMatchAttribute() != "", c.GetDistinctAttribute() != "", c.GetSameParent(), c.GetSamePcieRoot()) != 1 {
			return badField(at, "needs exactly one of matchAttribute, distinctAttribute, sameParent and samePcieRoot")
		}
		if j := slices.IndexFunc(c.GetRequests(), func(name string) bool { return !slices.Contains(names, name) }); j >= 0 {
			return badField(element(at+".requests", j), "the claim has no request %q", clip(c.GetRequests()[j]))
		}
	}
	return nil
}

func selects(r *headroomv1.DeviceRequest) bool {
	return r.GetClass()+r.GetResourceName() != "" || len(r.GetResourceSelector())+len(r.GetCel()) > 0
}

func checkDeviceRequest(r *headroomv1.DeviceRequest, path string) *Error {
	switch {
	case !selects(r):
		return badField(path, "needs a class or a selector")
	case r.GetAll() && r.GetCount() != "":
		return badField(path, "asks both for all devices and for a count")
	case len(r.GetCel()) > resourcev1.DeviceSelectorsMaxSize:
		return badField(path, "past the limit of %d CEL selectors", resourcev1.DeviceSelectorsMaxSize)
	}
	if _, err := class.NewSelector(r.GetResourceName(), r.GetResourceSelector(), r.GetCel()); err != nil {
		return selectorError(path, err)
	}
	count, bad := parseQuantity(cmp.Or(r.GetCount(), "1"), path+".count")
	if bad == nil && count.Sign() <= 0 {
		return badField(path+".count", "%s is not above zero", r.GetCount())
	}
	bad = cmp.Or(bad, checkClassAmount(count, path+".count"))
	for _, name := range slices.Sorted(maps.Keys(r.GetCapacity())) {
		amount, badAmount := parseQuantity(r.GetCapacity()[name], member(path+".capacity", name))
		bad = cmp.Or(bad, badAmount)
		if bad == nil && amount.Sign() < 0 {
			return badField(member(path+".capacity", name), "is negative")
		}
	}
	return bad
}

// selectorError takes an error that begins with a field.
func selectorError(path string, err error) *Error {
	field, problem, _ := strings.Cut(err.Error(), ": ")
	return &Error{Field: path + "." + field, Problem: problem}
}
