package kubelet_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/memory"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/internal/cpuset"
)

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// randomMachine returns an empty machine with up to three NUMA nodes of four cores, and with GPUs and NICs.
func randomMachine(random *rand.Rand) kubelet.Description {
	d := kubelet.Description{PodsKnown: true, ReservedCPUs: oneOf(random, cpuset.Of(0, 1), cpuset.Of(0)), Policy: &kubelet.Policy{
		TopologyPolicy: oneOf(random, "none", "best-effort", "restricted", "single-numa-node"),
		TopologyScope:  oneOf(random, "container", "pod"),
		CPUPolicy:      oneOf(random, "static", "static", "static", "none"),
		CPUOptions:     oneOf(random, nil, nil, map[string]string{"full-pcpus-only": "true"}),
		MemoryPolicy:   oneOf(random, "None", "None", "Static"),
	}}
	numaNodes := int32(1 + random.IntN(3))
	for id := range numaNodes {
		node := kubelet.NUMANode{ID: id}
		for core := range 4 {
			first := int(id)*8 + core*2
			d.Cores = append(d.Cores, cpuset.Of(first, first+1))
			node.CPUs = node.CPUs.Union(cpuset.Of(first, first+1))
		}
		d.NUMANodes = append(d.NUMANodes, node)
		d.OnlineCPUs = d.OnlineCPUs.Union(node.CPUs)
		d.Memory = append(d.Memory,
			kubelet.MemoryAccount{NUMANode: id, Resource: "memory", Allocatable: 8},
			kubelet.MemoryAccount{NUMANode: id, Resource: "hugepages-2Mi", Allocatable: oneOf[int64](random, 0, 4)})
		for gpu := range oneOf(random, 0, 2, 3) {
			d.Slots = append(d.Slots, kubelet.Slot{Resource: "a/gpu", ID: fmt.Sprint(id, gpu), NUMANodes: []int32{id}})
		}
	}
	for nic := range 3 {
		locality := oneOf(random, nil, nil, nil, nil, []int32{0})
		d.Slots = append(d.Slots, kubelet.Slot{Resource: "a/nic", ID: fmt.Sprint(nic), NUMANodes: locality})
	}
	return d
}

// partlyUsed returns the machine with some of each resource taken.
func partlyUsed(random *rand.Rand, d kubelet.Description) *kubelet.Node {
	d = d.WithoutPods()
	free := d.OnlineCPUs.Minus(d.ReservedCPUs)
	for _, core := range d.Cores {
		free = free.Minus(oneOf(random, cpuset.Set{}, cpuset.Set{}, cpuset.Set{}, core, core.Lowest(1)))
	}
	d.FreeCPUs = &free
	for i := range d.Slots {
		d.Slots[i].State = oneOf(random, kubelet.SlotFree, kubelet.SlotFree, kubelet.SlotAllocated)
	}
	for i, account := range d.Memory {
		if account.Resource == "memory" && random.IntN(2) == 0 {
			d.Memory[i].Free = random.Int64N(8)
			d.MemoryGroups = append(d.MemoryGroups, kubelet.MemoryGroup{NUMANode: account.NUMANode, Members: []int32{account.NUMANode}})
		}
	}
	return kubelet.New(d)
}

func randomPod(random *rand.Rand) *kubelet.Pod {
	var containers []kubelet.Container
	for i := random.IntN(3); i >= 0; i-- {
		c := kubelet.Container{Name: fmt.Sprint("c", i), CPUs: oneOf(random, 0, 1, 2, 2, 4, 10)}
		if i > 0 {
			c.Role = oneOf(random, kubelet.App, kubelet.Sidecar, kubelet.Sidecar, kubelet.Init)
		}
		c.Memory = []memory.Request{{Resource: "memory", Bytes: oneOf[int64](random, 1, 1, 3, 9)}}
		if random.IntN(4) == 0 {
			c.Memory = append(c.Memory, memory.Request{Resource: "hugepages-2Mi", Bytes: 2})
		}
		for _, resource := range []string{"a/gpu", "a/nic"} {
			if count := oneOf[int64](random, 0, 0, 0, 1, 1, 2, 4); count > 0 {
				c.Extended = append(c.Extended, kubelet.Request{Resource: resource, Amount: count})
			}
		}
		containers = append(containers, c)
	}
	return kubelet.NewPod(containers, amount.Map{})
}

// outline is what nodes that share an answer must agree in.
type outline struct {
	verdict  reason.Verdict
	refusals string
	spans    string
}

func outlineOf(d kubelet.Decision, withAmounts bool) outline {
	result := outline{verdict: d.Verdict}
	for _, refusal := range d.Refusals {
		if !withAmounts {
			refusal.Have = 0
		}
		result.refusals += fmt.Sprintf("%#v", refusal)
	}
	for _, grant := range d.Grants {
		result.spans += fmt.Sprint(grant.Span, " ")
	}
	return result
}

func TestFreeAmountsTellWhatTheFullModelDoes(t *testing.T) {
	const limit = 30
	random := rand.New(rand.NewPCG(1, 1))
	setting := kubelet.Setting{KubeletVersion: "v1.34.0"}
	counted := 0
	for range 3000 {
		machine := randomMachine(random)
		pod := randomPod(random)
		reader := kubelet.NewFreeReader(pod)
		answers := kubelet.NewAnswerCache[kubelet.Decision](pod)
		for range 12 {
			node := partlyUsed(random, machine)
			free := node.NUMAFree(setting)
			states := kubelet.NewPossibleStates(node, setting, kubelet.Alignment{})
			own := states.Admit(pod, kubelet.Options{IgnoreTotals: true})
			compute := func() kubelet.Decision { return own }
			fail := func(what string, got, want any) {
				t.Fatalf("%s: got %v, want %v\n%+v\n%+v\n%+v", what, got, want, machine.Policy, pod, node.Description())
			}

			want := outlineOf(own, false)
			if got := outlineOf(answers.Answer(&free, compute), false); got != want {
				fail("answer", got, want)
			}
			if got := outlineOf(answers.Verdict(&free, compute), false); got.verdict != want.verdict || got.refusals != want.refusals {
				fail("verdict", got, want)
			}
			if len(own.Refusals) == 1 {
				got := outlineOf(answers.AnswerAlikeIn(own.Refusals[0].Resource, &free, compute), true)
				if got != outlineOf(own, true) {
					fail("answer with amounts", got, outlineOf(own, true))
				}
			}

			copies, known := reader.Copies(&free, limit)
			if !known {
				continue
			}
			counted += min(1, copies)
			for admitted := 0; admitted < limit && admitted <= copies; admitted++ {
				decision := states.Admit(pod, kubelet.Options{IgnoreTotals: true, MorePodsFollow: true})
				wantVerdict := reason.Fits
				if admitted == copies {
					wantVerdict = reason.NoFit
				}
				if decision.Verdict != wantVerdict {
					fail(fmt.Sprint("the verdict after ", admitted, " copies"), wantVerdict, decision.Verdict)
				}
				states = decision.Next
			}
		}
	}
	if counted < 2000 {
		t.Errorf("the amounts counted copies on only %d nodes", counted)
	}
}
