package placement

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file takes running pods out of the fleet in the middle of a request, as a rollout or a preemption does.

// candidateWithout returns a node with the pods that have been placed on it so far, once some of its own pods have stopped.
//
// The kubelet model cannot release a pod later, so the placed pods are admitted again. If that
// gives one of them other NUMA nodes than it really got, later pods on the node are doubted.
func (p *planner) candidateWithout(name string, stopped []*model.Pod) *candidateNode {
	node := p.newCandidate(name, p.fleet.Get(name).WithoutPods(stopped))
	earlier := p.assumed[name]
	if earlier == nil {
		return node
	}
	for i, pod := range earlier.Assumed {
		decision := node.Admit(pod, p.newClusterResources(), morePodsFollow)
		if decision.Verdict == reason.NoFit {
			decision = nodefit.Decision{Decision: kubelet.Decision{Next: node.Kubelet}}
			decision.Next.Totals = node.Kubelet.Totals.With(pod.Shape)
		}
		node = node.assume(&podInfo{PodSet: pod}, decision)
		if pod.Shares() {
			node.AllocationsByPod[i] = earlier.AllocationsByPod[i]
		}
	}
	node.grantsUnknown = earlier.grantsUnknown || !slices.Equal(node.grantedNUMANodes, earlier.grantedNUMANodes)
	return node
}

// removePods takes some pods off their nodes.
func (p *planner) removePods(pods []index.PodOnNode) {
	if len(pods) == 0 {
		return
	}
	byNode := map[string][]*model.Pod{}
	for _, pod := range pods {
		name := p.fleet.Names()[pod.Node]
		byNode[name] = append(byNode[name], pod.Pod)
	}
	nodes := map[string]*model.Node{}
	for name, stopped := range byNode {
		candidate := p.candidateWithout(name, stopped)
		nodes[name] = candidate.Node
		if p.assumed[name] != nil {
			p.assumed[name] = candidate
		}
	}
	p.replaceNodes(nodes)
}

// stopOldPods is removePods for a workload's own pods, whose quota is then free too.
func (p *planner) stopOldPods(pods []index.PodOnNode) {
	p.removePods(pods)
	for _, pod := range pods {
		p.cluster.Stopped = append(p.cluster.Stopped, pod.Pod)
	}
}

// countPods adds some pods of one node to the counts of a pod's rules, or with a delta of -1 takes them out.
func countPods(filters *rules.Filters, node int, pods []*model.Pod, delta int) {
	for _, pod := range pods {
		filters.Count(rules.PlacedPod{PodOnNode: index.PodOnNode{Pod: pod, Node: node}}, delta)
	}
}

// addPod puts a pod on a node as if it ran there already.
func (p *planner) addPod(name string, pod *model.Pod) {
	p.replaceNodes(map[string]*model.Node{name: p.fleet.Get(name).WithPendingPods([]*model.Pod{pod})})
	p.cluster.Started = append(p.cluster.Started, pod)
	if p.assumed[name] != nil {
		p.assumed[name] = p.candidateWithout(name, nil)
	}
}
