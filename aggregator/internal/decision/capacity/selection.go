package capacity

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// selected fails when there are none. selection may be nil.
func selected(v cache.Snapshot, selection *headroomv1.NodeSelection) (nodes []*model.Node, _ error) {
	selector, err := labels.Parse(selection.GetLabelSelector())
	if err != nil {
		return nil, fmt.Errorf("labelSelector: %w", err)
	}
	for _, name := range selection.GetNames() {
		if v.Get(name) == nil {
			return nil, fmt.Errorf("the fleet has no node %.253q", name)
		}
	}
	inUnit, err := nodesOfUnit(v, selection.GetTopology(), selection.GetUnit())
	if err != nil {
		return nil, err
	}
	for node := range v.From("") {
		if selector.Matches(labels.Set(node.Labels)) && (inUnit == nil || inUnit[node.Name]) && (len(selection.GetNames()) == 0 || slices.Contains(selection.GetNames(), node.Name)) {
			nodes = append(nodes, node)
		}
	}
	if nodes == nil {
		return nil, errors.New("no node matches")
	}
	return nodes, nil
}

// nodesOfUnit returns nil for no unit.
func nodesOfUnit(v cache.Snapshot, topology, unit string) (map[string]bool, error) {
	if unit == "" {
		return nil, nil
	}
	for _, t := range v.Topologies.List() {
		if topology != "" && t.Name != topology {
			continue
		}
		tree := v.Topologies.Tree(t)
		found := map[string]map[string]bool{}
		for depth := 1; depth < len(t.Levels); depth++ {
			for i, u := range tree.Units[depth] {
				if path := tree.PathOf(depth, int32(i)); path == unit || u.Name == unit {
					found[path] = map[string]bool{}
					for _, leaf := range tree.Nodes()[u.FirstLeaf:u.EndLeaf] {
						found[path][leaf.Name] = true
					}
				}
			}
		}
		switch paths := slices.Sorted(maps.Keys(found)); {
		case found[unit] != nil:
			return found[unit], nil
		case len(paths) == 1:
			return found[paths[0]], nil
		case len(paths) > 1:
			return nil, fmt.Errorf("several units are named %.60q; give a path, such as %s", unit, paths[0])
		}
	}
	return nil, fmt.Errorf("there is no unit %.60q; 'headroom topology' draws them", unit)
}

// checkPolicy's errors begin with the field, or a colon.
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
	if p.GetSource()+p.GetReservedSystemCpus() != "" || len(p.GetFeatureGates())+len(p.GetSystemReserved())+len(p.GetKubeReserved())+len(p.GetEvictionHard()) > 0 {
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

// setPolicy takes a snapshot without pods.
func setPolicy(s *headroomv1.NodeSnapshot, change *headroomv1.KubeletPolicy) {
	k := s.GetKubelet()
	if k.GetPolicy() == nil {
		return // It stays unknown.
	}
	proto.Merge(k.GetPolicy(), change)
	switch {
	case k.GetPolicy().GetCpuManagerPolicy() != "static":
		k.GrantableCpus = nil
	case k.GrantableCpus == nil:
		online, _ := cpuset.Parse(s.GetMachine().GetOnlineCpus()) // NewReport has checked both.
		reserved, _ := cpuset.Parse(s.GetCpus().GetReserved())
		allocatable, _ := amount.Parse(k.GetAllocatable())
		if reserved.IsEmpty() {
			// The static policy turns a reserved amount into whole CPUs, from the first core on.
			var order []int
			for _, core := range s.GetMachine().GetCores() {
				threads, _ := cpuset.Parse(core) // The model says so if it is malformed.
				order = slices.AppendSeq(order, threads.All())
			}
			reserved = cpuset.Of(order[:min(len(order), max(1, online.Len()-int(allocatable[amount.CPU]/amount.PerCPU)))]...)
		}
		k.GrantableCpus = new(online.Minus(reserved).String())
		s.Cpus = &headroomv1.CpuStates{Reserved: reserved.String(), Shared: k.GetGrantableCpus()}
	}
}

// sizeOf orders pods by their devices, CPUs and memory.
func sizeOf(spec *headroomv1.PodSpec) (size [3]int64) {
	size[0] = int64(len(spec.GetClaims()))
	for _, ask := range workload.NewPod("", spec).Requests {
		if !isPlain(ask.Resource) && ask.Resource != amount.Storage {
			size[0] += ask.Amount
		} else if at := slices.Index([]string{amount.CPU, amount.Memory}, ask.Resource); at >= 0 {
			size[1+at] = ask.Amount
		}
	}
	return size
}

// typeOf is equal for nodes that one would order as the same.
func typeOf(node *model.Node) (key, description string) {
	sizes := amount.Map{}
	maps.Copy(sizes, node.Allocatable)
	maps.DeleteFunc(sizes, func(resource string, _ int64) bool { return !isPlain(resource) })
	models := map[string]bool{}
	for i := range node.Devices {
		it := &node.Devices[i]
		sizes[it.Resource] += it.Size() / 1000
		models[it.Attributes["model"]] = true
	}
	delete(models, "")
	description = amount.Describe(sizes)
	if len(models) > 0 {
		description += " (" + strings.Join(slices.Sorted(maps.Keys(models)), ", ") + ")"
	}
	return fmt.Sprint(description, cmp.Or(node.Labels["node.kubernetes.io/instance-type"], "-"), node.Summary().GetTopologyPolicy(), node.Taints), description
}
