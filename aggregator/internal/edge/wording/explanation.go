package wording

import (
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

var verdictNames = map[reason.Verdict]string{reason.Fits: "FITS", reason.NoFit: "NO_FIT", reason.MayFail: "MAY_FAIL"}

// Explanation walks through one node's decision on one pod, a sentence for each step. e may be nil.
func Explanation(e *placement.Explanation) []string {
	if e == nil {
		return nil
	}
	var sentences []string
	for _, s := range e.Steps {
		sentences = append(sentences, step(s))
	}
	for _, doubt := range e.Doubts {
		sentences = append(sentences, "In doubt: "+Doubt(doubt)+".")
	}
	if e.Verdict == reason.NoFit {
		refused := "Refused"
		if e.Refusal.KubeletReason != "" {
			refused += " with " + e.Refusal.KubeletReason
		}
		sentences = append(sentences, refused+": "+Refusal(e.Refusal, "this node")+".")
	}
	return append(sentences, fmt.Sprintf("Verdict for %s on %s: %s.", e.Pod, e.Node, verdictNames[e.Verdict]))
}

func step(s reason.Step) string {
	switch s := s.(type) {
	case reason.PoliciesUnmodelled:
		return "The kubelet's policies cannot be modelled."
	case reason.Policies:
		return policies(s)
	case reason.DeviceChosen:
		return fmt.Sprintf("For %s it takes %s %s.", s.Request, s.Resource, s.ID)
	case reason.NoDemand:
		return containerOrPod(s.Container) + " states no demand to the Topology Manager."
	case reason.Demand:
		return demand(s)
	case reason.Affinity:
		return affinity(s)
	case reason.Granted:
		return granted(s)
	case reason.TotalLeft:
		return totalLeft(s)
	}
	return fromName(s)
}

// numaNodes names some NUMA nodes, such as "NUMA nodes 0-1".
func numaNodes(ids []int32) string {
	if len(ids) == 1 {
		return fmt.Sprint("NUMA node ", ids[0])
	}
	var numbers []int
	for _, id := range ids {
		numbers = append(numbers, int(id))
	}
	return fmt.Sprint("NUMA nodes ", cpuset.Of(numbers...))
}

func containerOrPod(container string) string {
	if container == "" {
		return "The pod"
	}
	return "Container " + container
}

func policies(s reason.Policies) string {
	scope := "container"
	if s.PodScope {
		scope = "pod"
	}
	cpuPolicy := "none"
	if s.StaticCPUs {
		cpuPolicy = "static"
	}
	memoryPolicy := "None"
	if s.StaticMemory {
		memoryPolicy = "Static"
	}
	const format = "The kubelet has %s, Topology Manager policy %s in %s scope, CPU Manager %s and Memory Manager %s."
	return fmt.Sprintf(format, numaNodes(s.NUMANodes), s.TopologyPolicy, scope, cpuPolicy, memoryPolicy)
}

func demand(s reason.Demand) string {
	var parts []string
	for _, free := range s.Free {
		part := fmt.Sprintf("%d has %s", free.ID, Number(s.Need.Resource, free.Amount))
		if free.PinnedAs != nil {
			part += " (pinned only as " + numaNodes(free.PinnedAs) + ")"
		}
		parts = append(parts, part)
	}
	const format = "%s needs %s, ideally %s. Free by NUMA node: %s."
	return fmt.Sprintf(format, containerOrPod(s.Container), phraseOf(s.Need), onNUMANodes(s.IdealNUMANodes), strings.Join(parts, ", "))
}

func affinity(s reason.Affinity) string {
	switch {
	case s.NUMANodes == nil:
		return fmt.Sprintf("Policy %s finds no NUMA nodes that suit all of these.", s.TopologyPolicy)
	case s.Preferred:
		return fmt.Sprintf("Policy %s chooses %s.", s.TopologyPolicy, numaNodes(s.NUMANodes))
	}
	return fmt.Sprintf("Policy %s finds no ideal choice and settles for %s.", s.TopologyPolicy, numaNodes(s.NUMANodes))
}

func granted(s reason.Granted) string {
	parts := []string{"shared CPUs"}
	if !s.CPUs.IsEmpty() {
		parts[0] = fmt.Sprintf("CPUs %s on %s", s.CPUs, numaNodes(s.CPUNUMANodes))
	}
	if s.MemoryNUMANodes != nil {
		parts = append(parts, "memory pinned to "+numaNodes(s.MemoryNUMANodes))
	}
	for _, devices := range s.Devices {
		parts = append(parts, devices.Resource+" such as "+strings.Join(devices.IDs, ", "))
	}
	return fmt.Sprintf("Container %s gets %s.", s.Container, strings.Join(parts, "; "))
}

func totalLeft(s reason.TotalLeft) string {
	resource := s.Need.Resource
	left := Number(resource, s.MostLeft)
	if s.Estimated {
		left = "between " + Number(resource, s.LeastLeft) + " and " + left
	}
	return fmt.Sprintf("Totals: needs %s, with %s of %s left.", phraseOf(s.Need), left, Number(resource, s.Allocatable))
}
