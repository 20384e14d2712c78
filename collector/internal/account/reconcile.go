package account

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// node holds what has been worked out about a node so far. Each step of Reconcile fills in a part.
type node struct {
	Facts
	hasKubelet bool
	online     cpuset.Set
	numaCPUs   map[int]cpuset.Set

	// evidenceByUID has an entry for each pod UID that any source mentions.
	evidenceByUID map[string]*podEvidence
	// pods are the pods that are alive.
	pods []*pod
	// podsKnown is true if no live pod is missing from pods.
	podsKnown bool
	// hostContainers are the containers outside pods.
	hostContainers []*container

	cpus cpuAccount
	// deviceResources is keyed by resource name.
	deviceResources map[string]*deviceResource
	// isAmount has the resources that have an id for each unit of a card. They are not in deviceResources.
	isAmount  map[string]bool
	slotNodes map[grant.Slot]cpuset.Set
}

// Reconcile makes the snapshot of a node from what its sources reported. It changes neither argument.
func Reconcile(facts Facts, before History) Result {
	n := &node{Facts: facts, online: cpuset.MustParse(facts.Machine.GetOnlineCpus()), numaCPUs: map[int]cpuset.Set{}}
	n.Errors = maps.Clone(facts.Errors)
	for _, numa := range n.Machine.GetNumaNodes() {
		n.numaCPUs[int(numa.Id)] = cpuset.MustParse(numa.Cpus)
	}
	n.Labels = map[string]string{}
	if n.Node != nil {
		maps.Copy(n.Labels, n.Node.Metadata.Labels)
	}
	maps.Copy(n.Labels, facts.Labels)

	n.collectEvidence()
	n.crossCheck()
	n.findPods()
	n.findContainers()
	n.accountCPUs()

	var result Result
	snapshot := &headroomv1.NodeSnapshot{
		Name:              n.Name,
		Labels:            n.Labels,
		Machine:           n.Machine,
		DeclaredResources: n.Declared,
	}
	n.describeCPUs(snapshot)
	result.History.Slots = n.accountSlots(before.Slots)
	snapshot.Devices = n.describeDevices()
	result.History.mismatches, result.RecheckAt = n.findDrift(before.mismatches)
	var groups []*headroomv1.MemoryGroup
	snapshot.Memory, groups = n.accountMemory()
	snapshot.Kubelet = n.describeKubelet(groups)
	result.Owners = n.describeOwners(snapshot)
	snapshot.Scheduling = n.describeScheduling()
	snapshot.Sources = n.describeSources()
	result.Snapshot = snapshot
	return result
}

// crossCheck marks a source as failed if it answered, but the other sources contradict it.
func (n *node) crossCheck() {
	n.hasKubelet = n.showsKubelet()
	if !n.hasKubelet {
		return
	}
	if n.List == nil && !n.failed(source.PodResources) {
		n.Errors[source.PodResources] = fmt.Errorf("this is a Kubernetes node, but %s", fmt.Sprint(n.Errors[source.PodResources]))
	}
	if err := n.checkConfig(); err != nil {
		n.Config = nil
		n.Errors[source.KubeletConfig] = err
	}
	starting := n.Allocatable != nil && n.Allocatable.CPUs.IsEmpty() && n.cpuPolicy() == static
	if starting {
		n.Allocatable = nil
		n.Errors[source.Allocatable] = errors.New("the kubelet names no CPUs under the static policy, as it does while it starts")
	}
	if n.List == nil || len(n.List.Pods) > 0 {
		return
	}
	mayHavePods := n.KubeletIsNew && n.anyEvidence(func(e *podEvidence) bool { return !n.hasEnded(e) })
	if starting || mayHavePods || n.anyEvidence(n.isRunning) {
		n.List = nil
		n.Errors[source.PodResources] = errors.New("the kubelet lists no pods although it has some, as it does while it starts")
	}
}

// showsKubelet reports whether any source shows that this host is a Kubernetes node.
func (n *node) showsKubelet() bool {
	hasPodResources := n.List != nil || n.Allocatable != nil
	hasStateFiles := n.CPUs != nil || n.Memory != nil || n.Devices != nil
	hasObjects := n.Pods != nil || n.Node != nil
	servesConfig := n.Config != nil && n.Errors[source.Configz] == nil
	if hasPodResources || hasStateFiles || hasObjects || servesConfig {
		return true
	}
	kubeletSourceFailed := slices.ContainsFunc([]string{source.PodResources, source.CPUManager, source.Pods}, n.failed)
	return kubeletSourceFailed || n.anyEvidence(func(e *podEvidence) bool { return e.cgroup != nil })
}

func (n *node) failed(name string) bool { return source.Failed(n.Errors[name]) }

func (n *node) checkConfig() error {
	const advice = "the configuration says %q but %s says %q: it is not the one that the kubelet runs with"
	switch {
	case n.Config == nil:
		return nil
	case n.CPUs != nil && n.CPUs.Policy != n.Config.CPUManagerPolicy:
		return fmt.Errorf(advice, n.Config.CPUManagerPolicy, checkpoint.CPUFile, n.CPUs.Policy)
	case n.Memory != nil && n.Memory.Policy != n.Config.MemoryManagerPolicy:
		return fmt.Errorf(advice, n.Config.MemoryManagerPolicy, checkpoint.MemoryFile, n.Memory.Policy)
	case n.Allocatable != nil && !n.Allocatable.CPUs.IsEmpty() && n.Config.CPUManagerPolicy == "none":
		return fmt.Errorf(advice, "none", "PodResources", "static")
	case n.Allocatable != nil && len(n.Allocatable.Memory) > 0 && n.Config.MemoryManagerPolicy == "None":
		return fmt.Errorf(advice, "None", "PodResources", "Static")
	}
	return nil
}

func (n *node) describeSources() []*headroomv1.Source {
	const maxMessage = 1024
	var sources []*headroomv1.Source
	for _, name := range slices.Sorted(maps.Keys(n.Errors)) {
		described := &headroomv1.Source{Name: name, State: headroomv1.SourceState_SOURCE_STATE_OK}
		if err := n.Errors[name]; err != nil {
			described.State = headroomv1.SourceState_SOURCE_STATE_FAILED
			if source.IsAbsent(err) {
				described.State = headroomv1.SourceState_SOURCE_STATE_ABSENT
			}
			message := err.Error()
			described.Message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "?")
		}
		sources = append(sources, described)
	}
	return sources
}

func int32s(set cpuset.Set) []int32 {
	var ids []int32
	for id := range set.All() {
		ids = append(ids, int32(id))
	}
	return ids
}
