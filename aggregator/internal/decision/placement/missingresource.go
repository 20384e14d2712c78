package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// rejections returns the messages that say why nodes refuse a pod. If the pod requests a resource that no node
// has, that message comes first, because a kubelet reports only its first failure, and correcting that failure
// would not help.
func (r *Request) rejections(pod *podInfo, refused *refusals) []*headroomv1.Rejection {
	f := r.fleet
	rejections := refused.messages("the best")
	missing, found := missingResource(f, pod)
	if !found || len(rejections) == 0 {
		return rejections
	}
	first := &headroomv1.Rejection{
		Cause:     headroomv1.RejectionCause_REJECTION_CAUSE_NODE_TOTALS,
		Resource:  missing.Resource,
		Needed:    amount.Format(missing.Resource, missing.Amount),
		Available: "0",
		Message:   describeMissing(f, missing),
	}
	for row := range r.rows() {
		first.NodeCount++
		if len(first.Nodes) < namedNodes {
			first.Nodes = append(first.Nodes, row.Name)
		}
	}
	others := slices.DeleteFunc(rejections, func(other *headroomv1.Rejection) bool {
		return other.GetResource() == missing.Resource && other.GetKubeletReason() == ""
	})
	return append([]*headroomv1.Rejection{first}, others...)
}

// missingResource returns a request for a device or for huge pages that no node of the fleet lists.
// It returns none for a pod that names its node, because only that node's kubelet decides.
func missingResource(f *Fleet, pod *podInfo) (kubelet.Request, bool) {
	if pod.Spec.GetNodeName() != "" {
		return kubelet.Request{}, false
	}
	for _, ask := range pod.Shape.Requests() {
		optional := amount.IsExtended(ask.Resource) || strings.HasPrefix(ask.Resource, corev1.ResourceHugePagesPrefix)
		if optional && !anyNodeMayHave(f, ask.Resource) {
			return ask, true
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

func describeMissing(f *Fleet, missing kubelet.Request) string {
	text := fmt.Sprintf("needs %s, and no node has that resource", amount.Phrase(missing.Resource, missing.Amount))
	nearest := spelling.Nearest(missing.Resource, slices.Collect(maps.Keys(f.DeviceCounts.Resources)))
	if nearest != "" && spelling.Close(missing.Resource, nearest) {
		text += fmt.Sprintf("; did you mean %s?", nearest)
	}
	return text
}
