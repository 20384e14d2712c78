package capacity

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// checkPolicy checks a change to the kubelet's policy. An error begins with a dot and a field, or with a colon.
func checkPolicy(p *headroomv1.KubeletPolicy) error {
	for _, field := range []struct {
		name, value string
		choices     []string
	}{
		{"topologyManagerPolicy", p.GetTopologyManagerPolicy(), []string{"none", "best-effort", "restricted", "single-numa-node"}},
		{"topologyManagerScope", p.GetTopologyManagerScope(), []string{"container", "pod"}},
		{"cpuManagerPolicy", p.GetCpuManagerPolicy(), []string{"none", "static"}},
		{"memoryManagerPolicy", p.GetMemoryManagerPolicy(), []string{"None", "Static"}},
	} {
		if field.value != "" && !slices.Contains(field.choices, field.value) {
			return fmt.Errorf(".%s: %.60q is not one of %s", field.name, field.value, strings.Join(field.choices, ", "))
		}
	}
	changesReserved := p.GetReservedSystemCpus() != "" || len(p.GetSystemReserved())+len(p.GetKubeReserved())+len(p.GetEvictionHard()) > 0
	if changesReserved || p.GetSource() != "" || len(p.GetFeatureGates()) > 0 {
		return errors.New(": only the managers' policies, scope and options can be changed")
	}
	if proto.Size(p) == 0 {
		return errors.New(": missing")
	}
	if err := kubelet.CheckOptions(p); err != nil {
		return fmt.Errorf(": %w", err)
	}
	return nil
}

// setPolicy changes the kubelet's policy in a snapshot that has no pods. An unknown policy stays unknown.
func setPolicy(s *headroomv1.NodeSnapshot, change *headroomv1.KubeletPolicy) {
	k := s.GetKubelet()
	if k.GetPolicy() == nil {
		return
	}
	proto.Merge(k.GetPolicy(), change)
	if k.GetPolicy().GetCpuManagerPolicy() != "static" {
		k.GrantableCpus = nil
		return
	}
	if k.GrantableCpus != nil {
		return
	}
	online, _ := cpuset.Parse(s.GetMachine().GetOnlineCpus()) // NewReport has checked this list.
	reserved := staticReservedCPUs(s, online)
	k.GrantableCpus = new(online.Minus(reserved).String())
	s.Cpus = &headroomv1.CpuStates{Reserved: reserved.String(), Shared: k.GetGrantableCpus()}
}

// staticReservedCPUs returns the CPUs that the static CPU Manager policy would reserve on a node.
func staticReservedCPUs(s *headroomv1.NodeSnapshot, online cpuset.Set) cpuset.Set {
	reserved, _ := cpuset.Parse(s.GetCpus().GetReserved()) // NewReport has checked this list.
	if !reserved.IsEmpty() {
		return reserved
	}
	// The static policy turns a reserved amount into whole CPUs, from the first core on.
	var order []int
	for _, core := range s.GetMachine().GetCores() {
		threads, _ := cpuset.Parse(core) // The kubelet model reports a malformed list.
		order = slices.AppendSeq(order, threads.All())
	}
	allocatable, _ := amount.Parse(s.GetKubelet().GetAllocatable())
	count := max(1, online.Len()-int(allocatable[amount.CPU]/amount.PerCPU))
	return cpuset.Of(order[:min(len(order), count)]...)
}
