package account

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const plainMemory = "memory"

// numaMemory identifies one type of memory on one NUMA node.
type numaMemory struct {
	node     int
	resource string
}

// memoryState is the Memory Manager's state without the memory of dead pods.
type memoryState struct {
	allocatable, pinned map[numaMemory]int64
	// known is true if allocatable is known.
	known bool
	// uncertain are the NUMA nodes on which more memory may be pinned than pinned says.
	uncertain cpuset.Set
	// groups has, for each NUMA node in use, the NUMA nodes that its memory blocks span.
	groups map[int]cpuset.Set
}

func binaryQuantity(bytes int64) string {
	return resource.NewQuantity(bytes, resource.BinarySI).String()
}

func hugePagesName(pageBytes int64) string { return "hugepages-" + binaryQuantity(pageBytes) }

func (n *node) accountMemory() ([]*headroomv1.MemoryAccount, []*headroomv1.MemoryGroup) {
	var accounts []*headroomv1.MemoryAccount
	for _, numa := range n.Machine.GetNumaNodes() {
		plain := &headroomv1.MemoryAccount{NumaNode: numa.Id, Resource: plainMemory, TotalBytes: numa.MemoryBytes}
		accounts = append(accounts, plain)
		for _, pool := range numa.HugePages {
			bytes := pool.PageBytes * pool.Pages
			plain.TotalBytes = max(0, plain.TotalBytes-bytes)
			accounts = append(accounts, &headroomv1.MemoryAccount{
				NumaNode:   numa.Id,
				Resource:   hugePagesName(pool.PageBytes),
				TotalBytes: bytes,
			})
		}
	}
	if n.memoryPolicy() == unmanaged {
		for _, account := range accounts {
			account.SharedBytes = account.TotalBytes
		}
		return accounts, nil
	}
	state := n.memoryFromList()
	if n.Memory != nil {
		state = n.memoryFromCheckpoint(state)
	}
	for _, account := range accounts {
		at := numaMemory{int(account.NumaNode), account.Resource}
		rest := account.TotalBytes
		account.ExclusiveBytes = min(rest, state.pinned[at])
		rest -= account.ExclusiveBytes
		if state.known {
			account.ReservedBytes = min(rest, max(0, account.TotalBytes-state.allocatable[at]))
			rest -= account.ReservedBytes
		}
		if state.known && n.podsKnown && !state.uncertain.Has(at.node) {
			account.SharedBytes = rest
		} else {
			account.UnknownBytes = rest
		}
	}
	return accounts, describeGroups(state.groups)
}

// memoryFromList derives the state from PodResources. It is exact unless a block spans NUMA nodes, since List does
// not say how such a block is split.
func (n *node) memoryFromList() memoryState {
	state := memoryState{allocatable: map[numaMemory]int64{}, pinned: map[numaMemory]int64{}, groups: map[int]cpuset.Set{}}
	if n.Allocatable != nil && len(n.Allocatable.Memory) > 0 {
		state.known = true
		for _, block := range n.Allocatable.Memory {
			state.allocatable[numaMemory{block.Nodes.First(), block.Resource}] = block.Bytes
		}
	}
	var blocks []grant.Block
	for _, p := range n.pods {
		blocks = append(blocks, p.memory...)
		for _, c := range p.containers {
			blocks = append(blocks, c.granted.Memory...)
		}
	}
	for _, block := range blocks {
		if block.Nodes.Len() == 1 {
			state.pinned[numaMemory{block.Nodes.First(), block.Resource}] += block.Bytes
		} else {
			state.uncertain = state.uncertain.Union(block.Nodes)
		}
		for id := range block.Nodes.All() {
			state.groups[id] = state.groups[id].Union(block.Nodes)
		}
	}
	// An init container gives its memory back when the next container starts.
	if n.mayHaveUnlistedContainer(func(p *pod) bool { return mayBeGuaranteed(p) && !p.pastInit() }) {
		for id := range n.numaCPUs {
			state.uncertain = state.uncertain.Union(cpuset.Of(id))
		}
	}
	return state
}

func (p *pod) pastInit() bool {
	if object := p.evidence.object; object != nil {
		return object.Running()
	}
	return len(p.containers) > 0 && p.containers[len(p.containers)-1].cgroup != nil
}

// memoryFromCheckpoint derives the state from the Memory Manager's state file. It frees what dead pods pinned, as the
// kubelet will before it admits another pod.
func (n *node) memoryFromCheckpoint(listed memoryState) memoryState {
	state := memoryState{
		known:       true,
		allocatable: map[numaMemory]int64{},
		pinned:      map[numaMemory]int64{},
		groups:      map[int]cpuset.Set{},
	}
	blocksOn := map[int]int{}
	for id, numa := range n.Memory.Nodes {
		blocksOn[id] = numa.Assignments
		for name, table := range numa.Types {
			state.allocatable[numaMemory{id, name}] = table.Allocatable
			state.pinned[numaMemory{id, name}] = table.Pinned
		}
	}
	var freed []grant.Block
	inEntries := map[numaMemory]int64{}
	for owner, blocks := range n.Memory.Entries {
		liveness := n.evidenceByUID[owner.UID].liveness
		if liveness == alive {
			for _, block := range blocks {
				if block.Nodes.Len() == 1 {
					inEntries[numaMemory{block.Nodes.First(), block.Resource}] += block.Bytes
				}
			}
			continue
		}
		freed = append(freed, blocks...)
		for _, block := range blocks {
			if liveness == maybeAlive {
				state.uncertain = state.uncertain.Union(block.Nodes)
			}
		}
	}
	// Blocks on fewer NUMA nodes are freed first, since there is less doubt about where their bytes are.
	grant.SortBlocks(freed)
	slices.SortStableFunc(freed, func(a, b grant.Block) int { return a.Nodes.Len() - b.Nodes.Len() })
	for _, block := range freed {
		for id := range block.Nodes.All() {
			at := numaMemory{id, block.Resource}
			returned := min(block.Bytes, state.pinned[at])
			state.pinned[at] -= returned
			block.Bytes -= returned
			blocksOn[id]--
		}
	}
	for id, numa := range n.Memory.Nodes {
		if group, _ := grant.IDs(numa.Group); blocksOn[id] > 0 {
			state.groups[id] = group.Union(cpuset.Of(id))
		}
	}
	state.addNewerGrants(listed, inEntries)
	return state
}

// addNewerGrants adds the memory that List already shows and the state file does not yet have.
// inEntries is what the file's entries of live pods add up to.
func (state *memoryState) addNewerGrants(listed memoryState, inEntries map[numaMemory]int64) {
	for id, group := range listed.groups {
		if _, inUse := state.groups[id]; !inUse {
			state.groups[id] = group
			state.uncertain = state.uncertain.Union(group)
		}
	}
	// The kubelet goes by its totals, which can drift from its entries, so only what the entries lack is added.
	for at, bytes := range listed.pinned {
		if bytes > inEntries[at] && state.groups[at.node].Len() == 1 {
			state.pinned[at] += bytes - inEntries[at]
		}
	}
}

func describeGroups(groups map[int]cpuset.Set) []*headroomv1.MemoryGroup {
	var described []*headroomv1.MemoryGroup
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		described = append(described, &headroomv1.MemoryGroup{NumaNode: int32(id), Members: int32s(groups[id])})
	}
	return described
}
