package message

import (
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// summarizePod words a pod's state and advice. bindingSeen is set when the advice is from the moment of the pod's binding.
func summarizePod(e *headroomv1.PodExplanation, bindingSeen bool) string {
	advice := e.GetAdvice()
	switch {
	case e.GetState() == headroomv1.PodState_POD_STATE_ADMITTED:
		return "The kubelet admitted the pod. If the pod has not started, 'kubectl describe pod' shows the cause."
	case e.GetState() == headroomv1.PodState_POD_STATE_NOT_CREATED:
		return summarizeMissingPod(advice)
	case advice == nil && e.GetNode() != "":
		return "Headroom has too little data on the pod's node to explain the kubelet's decision."
	case advice == nil:
		return "Headroom could not work out where the pod would start."
	case e.GetState() == headroomv1.PodState_POD_STATE_UNSCHEDULED && e.GetDeleted():
		return "The pod was deleted while it was pending, so this explanation is from that time. " + summarizeWaitingPod(advice)
	case e.GetState() == headroomv1.PodState_POD_STATE_UNSCHEDULED:
		return summarizeWaitingPod(advice)
	case e.GetState() == headroomv1.PodState_POD_STATE_BOUND:
		return "The kubelet has not yet admitted or rejected the pod. " + summarizeBoundPod(advice, "As the node stands")
	case !bindingSeen:
		return summarizeBoundPod(advice, "Headroom did not see the pod being bound. As the node stood later")
	case advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS && advice.GetBasis() == headroomv1.Basis_BASIS_KUBELET:
		return "Headroom predicted that the pod would be admitted, and was wrong. The incident has the node's state that reproduces the prediction."
	}
	return summarizeBoundPod(advice, "As the node stood")
}

func firstDoubtOfPod(advice *headroomv1.Advice) string {
	for _, p := range advice.GetPlacements() {
		doubts := p.GetDoubts()
		if len(doubts) > 0 {
			return doubts[0].GetMessage()
		}
	}
	return strings.Join(advice.GetWarnings(), "; ")
}

func summarizeBoundPod(advice *headroomv1.Advice, when string) string {
	switch {
	case advice.GetVerdict() == headroomv1.Verdict_VERDICT_NO_FIT:
		return fmt.Sprintf("%s, it does not fit: %s.", when, advice.GetNearestMiss().GetMessage())
	case advice.GetVerdict() == headroomv1.Verdict_VERDICT_MAY_FAIL:
		return fmt.Sprintf("%s, it may fail: %s.", when, firstDoubtOfPod(advice))
	case advice.GetBasis() != headroomv1.Basis_BASIS_KUBELET:
		return when + ", the node's totals have room for the pod. Only an exporter on the node could tell more."
	}
	return when + ", it fits."
}

func summarizeMissingPod(advice *headroomv1.Advice) string {
	const start = "The workload's next pod does not exist"
	switch {
	case advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS:
		return start + ", although it would fit. The workload may have finished or have no replicas; 'kubectl describe' shows its events."
	case advice.GetUnplaced() == 0:
		return start + ", and may fail: " + firstDoubtOfPod(advice) + "."
	case len(advice.GetRejections()) == 0:
		return start + ", and the fleet has no nodes."
	}
	return start + ", and would not start: " + advice.GetRejections()[0].GetMessage() + "."
}

func summarizeWaitingPod(advice *headroomv1.Advice) string {
	placements := advice.GetPlacements()
	rejections := advice.GetRejections()
	switch {
	case advice.GetVerdict() == headroomv1.Verdict_VERDICT_FITS:
		return fmt.Sprintf("It fits on %s, so the scheduler has yet to try again, or knows something that Headroom was not given.",
			placements[0].GetNode())
	case len(placements) > 0 && len(placements[0].GetVictims()) > 0:
		return "It waits for the scheduler to make room: " + firstDoubtOfPod(advice) + "."
	case len(placements) > 0:
		return fmt.Sprintf("No node is sure to admit it. On %s it may fail: %s.", placements[0].GetNode(), firstDoubtOfPod(advice))
	case len(rejections) == 0:
		return "The fleet has no nodes."
	case rejections[0].GetNodeCount() == 1:
		return fmt.Sprintf("No node can take it. On 1 node: %s.", rejections[0].GetMessage())
	}
	return fmt.Sprintf("No node can take it. On %d nodes: %s.", rejections[0].GetNodeCount(), rejections[0].GetMessage())
}
