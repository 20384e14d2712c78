package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
)

// This file applies a gang to the pods that its workload has already.

// runningKey tells apart the running pods that different gangs stand for. The gangs of one LeaderWorkerSet have the same key.
type runningKey struct{ namespace, workload, selector string }

func runningKeyOf(pod *podInfo) runningKey {
	return runningKey{namespace: pod.Pod.Namespace(), workload: pod.running.Workload, selector: pod.running.Selector}
}

// countUnchangedPods returns nil unless each of the gang's pod sets has running pods, all of those
// have one of the gang's templates, and they make up a whole number of such gangs.
func (g *podGang) countUnchangedPods() map[runningKey]int {
	current := map[runningKey]sets.Set[*model.Pod]{}
	all := map[runningKey]int{}
	for _, pod := range g.pods() {
		if pod.running == nil || len(g.spec.Running) > 0 {
			return nil
		}
		key := runningKeyOf(pod)
		if current[key] == nil {
			current[key] = sets.New[*model.Pod]()
		}
		for _, running := range pod.running.current {
			current[key].Insert(running.Pod)
		}
		all[key] = len(pod.running.current) + len(pod.running.old)
	}
	for key, count := range g.podsByWorkload() {
		hasWholeGangs := all[key]%count == 0 || g.keepsItsPods() && all[key] > count
		if len(current[key]) != all[key] || !hasWholeGangs {
			return nil
		}
	}
	return all
}

// keepsItsPods reports whether the gang's controller leaves running pods as they are.
func (g *podGang) keepsItsPods() bool {
	update := g.workers.Spec.Update
	return update != nil && update.Strategy == model.OnDelete
}

// runningMembers returns the pods that stay of a gang that lacks some of its pods. Their ranks follow the order of their names.
func (g *podGang) runningMembers(tree *network.Tree, nodeNames []string) []workload.RunningMember {
	if !g.keepsItsPods() || g.unchangedPods != nil {
		return nil
	}
	var members []workload.RunningMember
	firstRank := 0
	for _, pod := range g.pods() {
		var running []index.PodOnNode
		if pod.running != nil {
			running = slices.SortedStableFunc(slices.Values(pod.running.current), func(a, b index.PodOnNode) int { return len(a.Name) - len(b.Name) })
		}
		for i, member := range running[:min(len(running), pod.Count)] {
			if tree.Leaves[member.Node] >= 0 {
				members = append(members, workload.RunningMember{Rank: firstRank + i, Node: nodeNames[member.Node]})
			}
		}
		firstRank += pod.Count
	}
	return members
}

// runningNodes returns the numbers of the nodes on which the gang's pods stay.
func (g *podGang) runningNodes(fleet *Fleet) []int {
	var nodes []int
	for _, member := range g.spec.Running {
		nodes = append(nodes, fleet.Number(member.Node))
	}
	if g.unchangedPods != nil {
		for _, pod := range g.pods() {
			for _, running := range pod.running.current {
				nodes = append(nodes, running.Node)
			}
		}
	}
	return nodes
}

func (g *podGang) podsByWorkload() map[runningKey]int {
	counts := map[runningKey]int{}
	for _, pod := range g.pods() {
		counts[runningKeyOf(pod)] += pod.Count
	}
	return counts
}

// keepRunningGang reports whether the gang's workload has unchanged pods that no earlier gang stands for.
// The controller then starts nothing for the gang.
func (p *planner) keepRunningGang(g *podGang) bool {
	if p.forHold || g.unchangedPods == nil {
		return false
	}
	needed := g.podsByWorkload()
	for key, count := range needed {
		if p.keptMembers[key]+count > g.unchangedPods[key] {
			return false
		}
	}

	p.keptMembers = maps.Collect(maps.All(p.keptMembers))
	for _, pod := range g.pods() {
		key := runningKeyOf(pod)
		if p.keptMembers[key] == 0 {
			kept := &UpdateAdvice{Namespace: key.namespace, Workload: key.workload, Kept: g.unchangedPods[key]}
			p.advice.Updates = append(slices.Clip(p.advice.Updates), kept)
		}
		p.keptMembers[key] += pod.Count
	}
	return true
}

// stopOldMembers stops the pods that a gang's workload has already, since a gang is replaced as a whole.
// It returns a doubt if the workload's strategy keeps old pods running beside new ones.
func (p *planner) stopOldMembers(g *podGang) (doubts []reason.Doubt) {
	for _, pod := range g.pods() {
		running := p.startUpdate(pod)
		if running == nil || len(g.spec.Running) > 0 {
			continue
		}
		if p.keptMembers[runningKeyOf(pod)] > 0 {
			continue // The gang is added to a workload that is otherwise unchanged.
		}
		// The gangs of one workload have the same old pods.
		old := slices.DeleteFunc(slices.Concat(running.current, running.old), func(old index.PodOnNode) bool {
			return !slices.ContainsFunc(p.fleet.Get(p.fleet.Names()[old.Node]).Pods, old.Is)
		})
		p.stopOldPods(old)
		if len(old) > 0 {
			p.reportUpdate(pod, &runningWorkload{Update: &model.Update{Workload: running.Workload, Strategy: model.Recreate}, old: old}, 0, 0)
		}
		if running.Strategy == model.RollingUpdate && pod.Spec.Update.MaxUnavailable == 0 && len(running.old) > 0 {
			doubts = []reason.Doubt{reason.NotEvaluated{Rule: "room for new groups of " + running.Workload + " beside its old ones"}}
		}
	}
	return doubts
}
