package placement

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
)

// rejections says why nodes refuse a pod. If the pod requests a resource that no node has, that comes first,
// because a kubelet reports only its first failure, and correcting that failure would not help.
func (r *Request) rejections(pod *podInfo, refused *refusals) []Rejection {
	rejections := refused.rejections()
	missing, found := missingResource(r.fleet, pod)
	if !found || len(rejections) == 0 || pod.filters.Gate().Refusal != nil {
		return rejections
	}
	cause := reason.NoNodeHasResource{Similar: similarResource(r.fleet, missing.Resource)}
	first := Rejection{Refusal: reason.Refusal{Cause: cause, Resource: missing.Resource, Need: missing.Amount}}
	for row := range r.rows() {
		first.NodeCount++
		if len(first.Nodes) < namedNodes {
			first.Nodes = append(first.Nodes, row.Name)
		}
	}
	others := slices.DeleteFunc(rejections, func(other Rejection) bool {
		return other.Resource == missing.Resource && other.KubeletReason == ""
	})
	return append([]Rejection{first}, others...)
}

// missingResource returns a request for a device or for huge pages that no node of the fleet lists.
// It returns none for a pod that names its node, because only that node's kubelet decides.
func missingResource(f *Fleet, pod *podInfo) (kubelet.Request, bool) {
	if pod.Spec.NodeName != "" {
		return kubelet.Request{}, false
	}
	for _, request := range pod.Shape.Requests() {
		optional := amount.IsExtended(request.Resource) || strings.HasPrefix(request.Resource, corev1.ResourceHugePagesPrefix)
		if optional && !anyNodeMayHave(f, request.Resource) {
			return request, true
		}
	}
	return kubelet.Request{}, false
}

func anyNodeMayHave(f *Fleet, resource string) bool {
	for node := range f.From("") {
		_, listed := node.Setting.Totals.Find(resource)
		if listed || node.Setting.Totals == nil {
			return true
		}
	}
	return f.DeviceCounts.Resources[resource] > 0
}

// similarResource returns the fleet's device resource whose name may have been meant by another, or "".
func similarResource(f *Fleet, name string) string {
	nearest := spelling.Nearest(name, slices.Collect(maps.Keys(f.DeviceCounts.Resources)))
	if !spelling.Close(name, nearest) {
		return ""
	}
	return nearest
}
