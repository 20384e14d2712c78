package whatif

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// runningPod is a pod with the node that it runs on.
type runningPod struct {
	*model.Pod
	node *model.Node
}

// leavingPods returns the pods that a drain of some nodes would evict.
func leavingPods(nodes ...*model.Node) []runningPod {
	var pods []runningPod
	for _, node := range nodes {
		for _, pod := range node.Pods {
			if mustLeave(pod) {
				pods = append(pods, runningPod{Pod: pod, node: node})
			}
		}
	}
	return pods
}

// mustLeave reports whether a drain of its node would evict a pod.
func mustLeave(pod *model.Pod) bool {
	return pod.Fate == model.Active && !pod.Held && !pod.BelongsToNode()
}

type gangKey struct{ namespace, name string }

// runningGangs has the pods of each gang of a fleet.
type runningGangs map[gangKey][]runningPod

func gangsOf(fleet cache.Snapshot) runningGangs {
	gangs := runningGangs{}
	for node := range fleet.From("") {
		for _, pod := range node.Pods {
			if pod.Disruption.Gang != "" && mustLeave(pod) {
				key := gangKey{namespace: pod.Namespace(), name: pod.Disruption.Gang}
				gangs[key] = append(gangs[key], runningPod{Pod: pod, node: node})
			}
		}
	}
	return gangs
}

// membersWith returns all pods of a pod's gang, including the pod. It returns nil if no other pod would stop with the pod.
func (g runningGangs) membersWith(pod *model.Pod) []runningPod {
	if pod.Disruption.Gang == "" {
		return nil
	}
	members := g[gangKey{namespace: pod.Namespace(), name: pod.Disruption.Gang}]
	if len(members) < 2 {
		return nil
	}
	return members
}

// stoppedWith returns some pods, and after them the other pods of their gangs.
func (g runningGangs) stoppedWith(evicted []runningPod) []runningPod {
	stopped := slices.Clip(evicted)
	for _, pod := range evicted {
		for _, member := range g.membersWith(pod.Pod) {
			isListed := slices.ContainsFunc(stopped, func(other runningPod) bool { return other.Pod == member.Pod })
			if !isListed {
				stopped = append(stopped, member)
			}
		}
	}
	return stopped
}

// alsoStopped names the pods that are not evicted themselves, and stop because a pod of their gang is.
func (g runningGangs) alsoStopped(evicted []runningPod) []string {
	var names []string
	for _, pod := range g.stoppedWith(evicted)[len(evicted):] {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}

func podsOf(running []runningPod) []*model.Pod {
	pods := make([]*model.Pod, len(running))
	for i, pod := range running {
		pods[i] = pod.Pod
	}
	return pods
}
