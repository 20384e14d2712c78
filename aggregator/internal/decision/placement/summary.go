package placement

import (
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Summarize words a pod's state and advice. foreseen says that the advice on a
// bound pod is from when it was bound.
func Summarize(e *headroomv1.PodExplanation, foreseen bool) string {
	advice := e.GetAdvice()
	switch {
	case e.GetState() == headroomv1.PodState_POD_STATE_ADMITTED:
		return "Its kubelet admitted it, so if it has not started, the cause lies after admission: 'kubectl describe pod' shows it."
	case advice == nil && e.GetNode() != "":
		return "The fleet knew too little of its node to say more."
	case advice == nil:
		return "No advice could be given on it."
	case e.GetState() == headroomv1.PodState_POD_STATE_UNSCHEDULED:
		return summarizeWaiting(advice, e.GetDeleted())
	case e.GetState() == headroomv1.PodState_POD_STATE_BOUND:
		return "Its kubelet has yet to answer. " + summarizeBound(advice, "As the node stands")
	case !foreseen:
		return summarizeBound(advice, "The binding was not seen; as the node stood later")
	case advice.GetVerdict() == fits && advice.GetBasis() == headroomv1.Basis_BASIS_KUBELET:
		return "Headroom predicted that it would be admitted, and was wrong. The incident has the state that reproduces this."
	}
	return summarizeBound(advice, "As the node stood")
}

func firstDoubt(advice *headroomv1.Advice) string {
	for _, p := range advice.GetPlacements() {
		if doubts := p.GetDoubts(); len(doubts) > 0 {
			return doubts[0].GetMessage()
		}
	}
	return strings.Join(advice.GetWarnings(), "; ")
}

func summarizeBound(advice *headroomv1.Advice, when string) string {
	switch {
	case advice.GetVerdict() == noFit:
		return fmt.Sprintf("%s, it does not fit: %s.", when, advice.GetNearestMiss().GetMessage())
	case advice.GetVerdict() == mayFail:
		return fmt.Sprintf("%s, it may fail: %s.", when, firstDoubt(advice))
	case advice.GetBasis() != headroomv1.Basis_BASIS_KUBELET:
		return when + ", the totals have room for it. Only an exporter on the node could tell more."
	}
	return when + ", it fits."
}

func summarizeWaiting(advice *headroomv1.Advice, deleted bool) (text string) {
	if deleted {
		text = "It was deleted while it waited, and this is how things stood. "
	}
	switch placements, rejections := advice.GetPlacements(), advice.GetRejections(); {
	case advice.GetVerdict() == fits:
		return text + fmt.Sprintf("It fits on %s, so the scheduler has yet to try again, or knows something that Headroom was not given.", placements[0].GetNode())
	case len(placements) > 0:
		return text + fmt.Sprintf("No node is sure to admit it. On %s it may fail: %s.", placements[0].GetNode(), firstDoubt(advice))
	case len(rejections) == 0:
		return text + "The fleet has no nodes."
	default:
		return text + fmt.Sprintf("No node has room for it. On %s: %s.", counted(int(rejections[0].GetNodeCount()), "node"), rejections[0].GetMessage())
	}
}
