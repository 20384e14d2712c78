package message

import (
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Fits converts how many more of some pods would be admitted.
func Fits(fits *placement.Fits) *headroomv1.Fits {
	m := &headroomv1.Fits{Warnings: wording.Warnings(fits.Warnings), GivenKinds: fits.GivenKinds}
	for _, pod := range fits.Pods {
		podFits := &headroomv1.PodFits{
			Pod:      pod.Pod,
			Count:    int32(pod.Sure),
			Possible: int32(pod.Possible),
			Limits:   rejections(pod.Limits),
		}
		for _, onNode := range pod.Nodes {
			podFits.Nodes = append(podFits.Nodes, nodeFits(onNode))
		}
		m.Pods = append(m.Pods, podFits)
	}
	return m
}

func nodeFits(fits placement.NodeFits) *headroomv1.NodeFits {
	m := &headroomv1.NodeFits{
		Node:     fits.Node.Name,
		Count:    int32(fits.Sure),
		Possible: int32(fits.Possible),
		Basis:    headroomv1.Basis(placement.BasisOf(fits.Node)),
		Doubts:   doubts(fits.Doubts),
		Sample:   fits.Node.Sample,
	}
	if fits.Limit.Cause != nil {
		m.Limit = rejection(placement.Rejection{Refusal: fits.Limit, NodeCount: 1, Nodes: []string{fits.Node.Name}}, "it then")
	}
	return m
}
