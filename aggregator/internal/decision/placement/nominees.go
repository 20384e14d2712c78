package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// addNominees puts each nominated pod on its node. The scheduler keeps that room from pods of the same or a lower priority.
func (r *Request) addNominees() {
	nominees := r.fleet.NominatedPods()
	if len(nominees) == 0 {
		return
	}
	byNode := map[string][]*model.Pod{}
	for _, nominee := range nominees {
		node := r.fleet.Get(nominee.NominatedNode)
		switch {
		case node == nil || r.isOwnPod(nominee) || slices.ContainsFunc(node.Pods, nominee.Is):
		case r.mayIgnore(nominee):
			r.cluster.NominatedPodsNotOnNodes = append(r.cluster.NominatedPodsNotOnNodes, nominee)
		default:
			byNode[node.Name] = append(byNode[node.Name], nominee)
		}
	}
	nodes := map[string]*model.Node{}
	for name, pods := range byNode {
		nodes[name] = r.fleet.Get(name).WithPendingPods(pods)
	}
	r.replaceNodes(nodes)
}

// mayIgnore reports whether some pod of the request may take a nominated pod's room. A pod that names its node
// always may, because the kubelet does not know of nominations.
func (r *Request) mayIgnore(nominee *model.Pod) bool {
	return slices.ContainsFunc(r.allPods, func(pod *podInfo) bool { return pod.namesNode() || pod.priority() > nominee.Priority })
}

// isOwnPod reports whether a waiting pod is one of the request's own.
func (r *Request) isOwnPod(waiting *model.Pod) bool {
	return slices.ContainsFunc(r.allPods, func(pod *podInfo) bool {
		return pod.Pod.Name == waiting.Name || pod.running != nil && slices.Contains(pod.running.waiting, waiting)
	})
}
