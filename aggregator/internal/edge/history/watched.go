package history

import (
	"strings"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// SplitWatched encodes a node's DRA objects, Node object and bound pods. A pod counts from its binding until it ends.
func SplitWatched(node history.WatchedNode) []history.Part {
	var parts []history.Part
	digests := nodeparts.Digests{}
	add := func(kind history.Kind, body []byte, owner *history.Owner) {
		parts = append(parts, history.Part{Kind: kind, Digest: digests.Next(nodeparts.Kind(kind), body), Body: body, Owner: owner})
	}
	for _, object := range node.Objects {
		add(history.Object, object.Body, object.Owner)
	}
	s := node.Sources
	if s.NodeObject == nil || !s.NodeObject.Watched {
		return parts
	}
	add(history.NodeObject, nodeparts.Encode(nodereport.ObjectState(s.NodeObject)), nil)
	for _, pod := range s.BoundPods {
		if pod.HasEnded() {
			continue
		}
		spec := pod.Spec.Decode()
		spec.Labels = pod.Labels
		bound := nodereport.BoundPod(pod, spec)
		bound.LabelsKnown = true
		if pod.TemplateDigest != "" {
			// The digest tells advice at an earlier time whether a workload's manifest would replace the pod.
			bound.Spec.Update = &headroomv1.WorkloadUpdate{TemplateDigest: []byte(pod.TemplateDigest)}
		}
		bound.Admitted = true
		bound.Fate = headroomv1.PodFate_POD_FATE_UNSPECIFIED
		bound.Reported = false
		namespace, name, _ := strings.Cut(pod.Name, "/")
		owner := &history.Owner{Namespace: namespace, Name: name}
		for _, request := range pod.Requests {
			switch request.Resource {
			case amount.CPU:
				owner.MilliCPUs = request.Amount
			case amount.Memory:
				owner.MemoryBytes = request.Amount
			}
		}
		add(history.BoundPod, nodeparts.Encode(bound), owner)
	}
	return parts
}
