package admission

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// CheckLimitRanges returns the first bound of the namespace's LimitRanges that a pod breaks, or nil.
func CheckLimitRanges(pod *workload.PodSet, objects *kubeobject.Store) reason.Cause {
	for limitRange := range kubeobject.List[*kubeobject.LimitRange](objects, pod.Spec.NamespaceOrDefault()) {
		for _, item := range limitRange.Items {
			for _, subject := range subjectsOf(pod, item.Type, objects) {
				broken, found := violatedBound(item, subject.ResourceRequirements)
				if found {
					broken.LimitRange = limitRange.Name
					broken.Subject = string(item.Type)
					broken.Name = subject.name
					return broken
				}
			}
		}
	}
	return nil
}

// subject is a container, a pod or a claim, with its requests and limits.
type subject struct {
	name string
	corev1.ResourceRequirements
}

func subjectsOf(pod *workload.PodSet, limitType corev1.LimitType, objects *kubeobject.Store) []subject {
	var subjects []subject
	switch limitType {
	case corev1.LimitTypeContainer:
		for _, c := range pod.Containers {
			subjects = append(subjects, subject{name: c.Name, ResourceRequirements: c.Resources})
		}
	case corev1.LimitTypePod:
		whole := subject{name: pod.Name}
		whole.Requests, whole.Limits = pod.TotalsWithoutOverhead()
		subjects = append(subjects, whole)
	case corev1.LimitTypePersistentVolumeClaim:
		for _, volume := range pod.Spec.Volumes {
			if request := NewClaimOf(volume, pod.Spec, objects); request != nil {
				size := corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(request.Bytes, resource.BinarySI)}
				amounts := corev1.ResourceRequirements{Requests: size, Limits: size}
				subjects = append(subjects, subject{name: cmp.Or(volume.ClaimName, volume.Name), ResourceRequirements: amounts})
			}
		}
	}
	return subjects
}

// NewClaimOf returns what a volume's claim asks for, if that claim is created together with the pod. Otherwise it returns nil.
func NewClaimOf(volume model.PodVolume, spec *model.PodSpec, objects *kubeobject.Store) *kubeobject.VolumeRequest {
	claim := kubeobject.Get[*kubeobject.VolumeClaim](objects, spec.NamespaceOrDefault(), volume.ClaimName)
	switch {
	case claim == nil:
		return volume.Template
	case claim.New:
		return &claim.VolumeRequest
	}
	return nil
}

func violatedBound(item corev1.LimitRangeItem, own corev1.ResourceRequirements) (_ reason.OutsideLimitRange, found bool) {
	for _, bound := range []struct {
		name    reason.LimitBound
		allowed corev1.ResourceList
		check   func(request, limit, allowed resource.Quantity) (asked string, broken bool)
	}{
		{name: reason.LimitMin, allowed: item.Min, check: checkMin},
		{name: reason.LimitMax, allowed: item.Max, check: checkMax},
		{name: reason.LimitRatio, allowed: item.MaxLimitRequestRatio, check: checkRatio},
	} {
		for _, name := range slices.Sorted(maps.Keys(bound.allowed)) {
			allowed := bound.allowed[name]
			asked, broken := bound.check(own.Requests[name], own.Limits[name], allowed)
			if broken {
				return reason.OutsideLimitRange{Resource: string(name), Bound: bound.name, Allowed: allowed.String(), Asked: asked}, true
			}
		}
	}
	return reason.OutsideLimitRange{}, false
}

// isSet tells a quantity of 0 from one that was left out.
func isSet(quantity resource.Quantity) bool { return quantity.Format != "" }

func checkMin(request, limit, allowed resource.Quantity) (asked string, broken bool) {
	switch {
	case !isSet(request):
		return "", true
	case request.Cmp(allowed) < 0:
		return request.String(), true
	}
	return limit.String(), isSet(limit) && limit.Cmp(allowed) < 0
}

func checkMax(request, limit, allowed resource.Quantity) (asked string, broken bool) {
	switch {
	case !isSet(limit):
		return "", true
	case limit.Cmp(allowed) > 0:
		return limit.String(), true
	}
	return request.String(), request.Cmp(allowed) > 0
}

func checkRatio(request, limit, allowed resource.Quantity) (asked string, broken bool) {
	if request.IsZero() || limit.IsZero() {
		return "", true
	}
	// The product is exact, where a quotient in floating point is not.
	highestLimit := request.DeepCopy()
	product := highestLimit.AsDec()
	product.Mul(product, allowed.AsDec())
	ratio := limit.AsApproximateFloat64() / request.AsApproximateFloat64()
	return strconv.FormatFloat(ratio, 'g', 4, 64), limit.AsDec().Cmp(product) > 0
}
