package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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
		sources := countTrue(claim.GetResourceClaimName() != "", claim.GetResourceClaimTemplateName() != "", len(claim.GetRequests()) > 0)
		if sources != 1 {
			return badField(at, "needs exactly one of resourceClaimName, resourceClaimTemplateName and requests")
		}
		if bad := checkDeviceRequests(claim.GetRequests(), claim.GetConstraints(), at); bad != nil {
			return bad
		}
	}
	return nil
}

func countTrue(fields ...bool) int {
	return len(slices.DeleteFunc(fields, func(set bool) bool { return !set }))
}

func checkDeviceRequests(requests []*headroomv1.DeviceRequest, constraints []*headroomv1.DeviceConstraint, path string) *Error {
	if max(len(requests), len(constraints)) > resourcev1.DeviceRequestsMaxSize {
		return badField(path, "past the limit of %d requests, and as many constraints, in a claim", resourcev1.DeviceRequestsMaxSize)
	}
	var names []string
	for i, r := range requests {
		at := element(path+".requests", i)
		if r.GetName() != "" && slices.Contains(names, r.GetName()) {
			return badField(at+".name", "%q names an earlier request too", clip(r.GetName()))
		}
		names = append(names, r.GetName())
		for _, choice := range r.GetFirstAvailable() {
			names = append(names, r.GetName()+"/"+choice.GetName())
		}
		check := checkDeviceRequest
		if len(r.GetFirstAvailable()) > 0 {
			check = checkFirstAvailable
		}
		if bad := check(r, at); bad != nil {
			return bad
		}
	}
	return checkDeviceConstraints(constraints, names, path)
}

// checkFirstAvailable validates a request that is a list of alternatives.
func checkFirstAvailable(r *headroomv1.DeviceRequest, path string) *Error {
	if len(r.GetFirstAvailable()) > resourcev1.FirstAvailableDeviceRequestMaxSize {
		return badField(path+".firstAvailable", "past the limit of %d", resourcev1.FirstAvailableDeviceRequestMaxSize)
	}
	hasAmount := r.GetCount() != "" || r.GetAll() || len(r.GetCapacity()) > 0
	if hasSelector(r) || hasAmount || len(r.GetTolerations()) > 0 {
		return badField(path, "has firstAvailable, so it may have nothing else but a name")
	}
	for i, choice := range r.GetFirstAvailable() {
		at := element(path+".firstAvailable", i)
		if len(choice.GetFirstAvailable()) > 0 {
			return badField(at, "may not have alternatives of its own")
		}
		if bad := checkDeviceRequest(choice, at); bad != nil {
			return bad
		}
	}
	return nil
}

// checkDeviceConstraints validates a claim's constraints, which may refer only to the given names of requests.
func checkDeviceConstraints(constraints []*headroomv1.DeviceConstraint, names []string, path string) *Error {
	for i, c := range constraints {
		at := element(path+".constraints", i)
		if countTrue(c.GetMatchAttribute() != "", c.GetDistinctAttribute() != "", c.GetSameParent(), c.GetSamePcieRoot()) != 1 {
			return badField(at, "needs exactly one of matchAttribute, distinctAttribute, sameParent and samePcieRoot")
		}
		for j, name := range c.GetRequests() {
			if !slices.Contains(names, name) {
				return badField(element(at+".requests", j), "the claim has no request %q", clip(name))
			}
		}
	}
	return nil
}

func hasSelector(r *headroomv1.DeviceRequest) bool {
	return r.GetClass()+r.GetResourceName() != "" || len(r.GetResourceSelector())+len(r.GetCel()) > 0
}

func checkDeviceRequest(r *headroomv1.DeviceRequest, path string) *Error {
	switch {
	case !hasSelector(r):
		return badField(path, "needs a class or a selector")
	case r.GetAll() && r.GetCount() != "":
		return badField(path, "asks both for all devices and for a count")
	case len(r.GetCel()) > resourcev1.DeviceSelectorsMaxSize:
		return badField(path, "past the limit of %d CEL selectors", resourcev1.DeviceSelectorsMaxSize)
	}
	if _, err := class.NewSelector(r.GetResourceName(), podspec.ParseResourceSelector(r.GetResourceSelector()), r.GetCel()); err != nil {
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

// selectorError converts an error whose text begins with the name of a field under path.
func selectorError(path string, err error) *Error {
	field, problem, _ := strings.Cut(err.Error(), ": ")
	return &Error{Field: path + "." + field, Problem: problem}
}
