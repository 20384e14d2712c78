package metrics

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// node is a snapshot with the look-ups that several groups of metrics need.
type node struct {
	*headroomv1.NodeSnapshot
	// numa has every NUMA node, and then "unknown" if some online CPU is in none.
	numa []namedCPUs
}

type namedCPUs struct {
	name string
	cpus cpuset.Set
}

func newNode(snapshot *headroomv1.NodeSnapshot) node {
	n := node{NodeSnapshot: snapshot}
	unassigned := cpuset.MustParse(n.GetMachine().GetOnlineCpus())
	for _, numa := range n.GetMachine().GetNumaNodes() {
		cpus := cpuset.MustParse(numa.Cpus).Intersect(unassigned)
		n.numa = append(n.numa, namedCPUs{numaLabel(numa.Id), cpus})
		unassigned = unassigned.Minus(cpus)
	}
	if !unassigned.IsEmpty() {
		n.numa = append(n.numa, namedCPUs{unknown, unassigned})
	}
	return n
}

// byNUMA yields how many of cpus each NUMA node has, for those that have any.
func (n node) byNUMA(cpus cpuset.Set) iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		rest := cpus.Len()
		for _, numa := range n.numa {
			if count := numa.cpus.Overlap(cpus); count > 0 {
				if !yield(numa.name, float64(count)) {
					return
				}
				rest -= count
			}
		}
		if rest > 0 {
			yield(unknown, float64(rest))
		}
	}
}

// containers yields every container with its pod, which is nil outside Kubernetes.
func (n node) containers() iter.Seq2[*headroomv1.Pod, *headroomv1.Container] {
	return func(yield func(*headroomv1.Pod, *headroomv1.Container) bool) {
		for _, pod := range n.Pods {
			for _, container := range pod.Containers {
				if !yield(pod, container) {
					return
				}
			}
		}
		for _, container := range n.Containers {
			if !yield(nil, container) {
				return
			}
		}
	}
}

// ownersKnown reports whether a count over the node's owners can be trusted.
func (n node) ownersKnown() bool {
	cpusKnown := n.Cpus != nil && n.Cpus.Unknown == ""
	podsKnown := n.Kubelet == nil || n.Kubelet.PodsKnown
	return cpusKnown && podsKnown
}

func (n node) sourceOK(name string) bool {
	return slices.ContainsFunc(n.Sources, func(source *headroomv1.Source) bool {
		return source.Name == name && source.State == headroomv1.SourceState_SOURCE_STATE_OK
	})
}

func cpuStates(states *headroomv1.CpuStates) [5]namedCPUs {
	return [...]namedCPUs{
		{"reserved", cpuset.MustParse(states.GetReserved())},
		{"exclusive", cpuset.MustParse(states.GetExclusive())},
		{"pooled", cpuset.MustParse(states.GetPooled())},
		{"shared", cpuset.MustParse(states.GetShared())},
		{unknown, cpuset.MustParse(states.GetUnknown())},
	}
}

// numaLabel returns "0", "0,1" or, for no ids, "unknown".
func numaLabel(ids ...int32) string {
	if len(ids) == 0 {
		return unknown
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = strconv.Itoa(int(id))
	}
	return strings.Join(names, ",")
}
