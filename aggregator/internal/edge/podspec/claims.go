package podspec

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ParseClaim converts a ResourceClaim or a ResourceClaimTemplate.
func ParseClaim(m *headroomv1.ResourceClaim) *model.ClaimSpec {
	return &model.ClaimSpec{
		Name:               m.GetName(),
		Namespace:          m.GetNamespace(),
		Template:           m.GetTemplate(),
		Requests:           convertEach(m.GetRequests(), parseDeviceRequest),
		Constraints:        convertEach(m.GetConstraints(), parseDeviceConstraint),
		UnmodelledFeatures: m.GetUnmodelledFeatures(),
	}
}

// ClaimMessage is the inverse of ParseClaim.
func ClaimMessage(spec *model.ClaimSpec) *headroomv1.ResourceClaim {
	return &headroomv1.ResourceClaim{
		Name:               spec.Name,
		Namespace:          spec.Namespace,
		Template:           spec.Template,
		Requests:           convertEach(spec.Requests, deviceRequestMessage),
		Constraints:        convertEach(spec.Constraints, deviceConstraintMessage),
		UnmodelledFeatures: spec.UnmodelledFeatures,
	}
}

func parsePodClaim(m *headroomv1.PodClaim) model.PodClaim {
	return model.PodClaim{
		Name:                      m.GetName(),
		ResourceClaimName:         m.GetResourceClaimName(),
		ResourceClaimTemplateName: m.GetResourceClaimTemplateName(),
		Requests:                  convertEach(m.GetRequests(), parseDeviceRequest),
		Constraints:               convertEach(m.GetConstraints(), parseDeviceConstraint),
	}
}

func podClaimMessage(claim model.PodClaim) *headroomv1.PodClaim {
	return &headroomv1.PodClaim{
		Name:                      claim.Name,
		ResourceClaimName:         claim.ResourceClaimName,
		ResourceClaimTemplateName: claim.ResourceClaimTemplateName,
		Requests:                  convertEach(claim.Requests, deviceRequestMessage),
		Constraints:               convertEach(claim.Constraints, deviceConstraintMessage),
	}
}

func parseDeviceRequest(m *headroomv1.DeviceRequest) model.DeviceRequest {
	request := model.DeviceRequest{
		Name:             m.GetName(),
		Class:            m.GetClass(),
		ResourceName:     m.GetResourceName(),
		ResourceSelector: ParseResourceSelector(m.GetResourceSelector()),
		CEL:              m.GetCel(),
		All:              m.GetAll(),
		Capacity:         parseResources(m.GetCapacity()),
		Tolerations:      convertEach(m.GetTolerations(), parseToleration),
		FirstAvailable:   convertEach(m.GetFirstAvailable(), parseDeviceRequest),
	}
	if m.GetCount() != "" {
		request.Count = new(parseQuantity(m.GetCount()))
	}
	return request
}

func deviceRequestMessage(request model.DeviceRequest) *headroomv1.DeviceRequest {
	m := &headroomv1.DeviceRequest{
		Name:             request.Name,
		Class:            request.Class,
		ResourceName:     request.ResourceName,
		ResourceSelector: convertEach(request.ResourceSelector, resourceSelectorTermMessage),
		Cel:              request.CEL,
		All:              request.All,
		Capacity:         formatResources(request.Capacity),
		Tolerations:      convertEach(request.Tolerations, tolerationMessage),
		FirstAvailable:   convertEach(request.FirstAvailable, deviceRequestMessage),
	}
	if request.Count != nil {
		count := *request.Count // String writes to its quantity, which other goroutines may be reading.
		m.Count = count.String()
	}
	return m
}

// ParseResourceSelector converts the selector of a ResourceClass or of a device request.
func ParseResourceSelector(terms []*headroomv1.ResourceSelectorTerm) []class.SelectorTerm {
	parseRequirement := func(m *headroomv1.ResourceSelectorRequirement) class.Requirement {
		return class.Requirement{Key: m.GetKey(), Operator: m.GetOperator(), Values: m.GetValues()}
	}
	return convertEach(terms, func(term *headroomv1.ResourceSelectorTerm) class.SelectorTerm {
		return convertEach(term.GetMatchExpressions(), parseRequirement)
	})
}

func resourceSelectorTermMessage(term class.SelectorTerm) *headroomv1.ResourceSelectorTerm {
	requirementMessage := func(r class.Requirement) *headroomv1.ResourceSelectorRequirement {
		return &headroomv1.ResourceSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values}
	}
	return &headroomv1.ResourceSelectorTerm{MatchExpressions: convertEach(term, requirementMessage)}
}

func parseDeviceConstraint(m *headroomv1.DeviceConstraint) model.DeviceConstraint {
	return model.DeviceConstraint{
		Requests:          m.GetRequests(),
		MatchAttribute:    m.GetMatchAttribute(),
		DistinctAttribute: m.GetDistinctAttribute(),
		SameParent:        m.GetSameParent(),
		SamePCIeRoot:      m.GetSamePcieRoot(),
	}
}

func deviceConstraintMessage(c model.DeviceConstraint) *headroomv1.DeviceConstraint {
	return &headroomv1.DeviceConstraint{
		Requests:          c.Requests,
		MatchAttribute:    c.MatchAttribute,
		DistinctAttribute: c.DistinctAttribute,
		SameParent:        c.SameParent,
		SamePcieRoot:      c.SamePCIeRoot,
	}
}
