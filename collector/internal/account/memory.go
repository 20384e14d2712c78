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

// bank is one type of memory on one NUMA node.
type bank struct {
	node     int
	resource string
}

// pinning is the Memory Manager's books once dead pods are struck out.
type pinning struct {
	allocatable, pinned map[bank]int64
	// known says whether allocatable is.
	known bool
	// unsure are the NUMA nodes on which more may be pinned.
	unsure cpuset.Set
	// groups has, for each NUMA node in use, the nodes that it serves together with.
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
			accounts = append(accounts, &headroomv1.MemoryAccount{NumaNode: numa.Id, Resource: hugePagesName(pool.PageBytes), TotalBytes: bytes})
		}
	}
	if n.memoryPolicy() == unmanaged {
		for _, account := range accounts {
			account.SharedBytes = account.TotalBytes
		}
		return accounts, nil
	}
	books := n.pinningFromList()
	if n.Memory != nil {
		books = n.pinningFromState(books)
	}
	for _, account := range accounts {
		at := bank{int(account.NumaNode), account.Resource}
		rest := account.TotalBytes
		account.ExclusiveBytes = min(rest, books.pinned[at])
		rest -= account.ExclusiveBytes
		if books.known {
			account.ReservedBytes = min(rest, max(0, account.TotalBytes-books.allocatable[at]))
			rest -= account.ReservedBytes
		}
		if books.known && n.complete && !books.unsure.Has(at.node) {
			account.SharedBytes = rest
		} else {
			account.UnknownBytes = rest
		}
	}
	return accounts, describeGroups(books.groups)
}

// pinningFromList is exact until a block spans NUMA nodes: List gives no split.
func (n *node) pinningFromList() pinning {
	books := pinning{allocatable: map[bank]int64{}, pinned: map[bank]int64{}, groups: map[int]cpuset.Set{}}
	if n.Allocatable != nil && len(n.Allocatable.Memory) > 0 {
		books.known = true
		for _, block := range n.Allocatable.Memory {
			books.allocatable[bank{block.Nodes.First(), block.Resource}] = block.Bytes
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
			books.pinned[bank{block.Nodes.First(), block.Resource}] += block.Bytes
		} else {
			books.unsure = books.unsure.Union(block.Nodes)
		}
		for id := range block.Nodes.All() {
			books.groups[id] = books.groups[id].Union(block.Nodes)
		}
	}
	// An init container gives its memory back when the next container starts.
	if n.mayHide(func(p *pod) bool { return mayBeGuaranteed(p) && !p.pastInit() }) {
		for id := range n.numaCPUs {
			books.unsure = books.unsure.Union(cpuset.Of(id))
		}
	}
	return books
}

func (p *pod) pastInit() bool {
	if object := p.trace.object; object != nil {
		return object.Running()
	}
	return len(p.containers) > 0 && p.containers[len(p.containers)-1].cgroup != nil
}

// pinningFromState gives back what dead pods pinned, as the kubelet will before
// it admits another.
func (n *node) pinningFromState(listed pinning) pinning {
	books := pinning{
		known:       true,
		allocatable: map[bank]int64{},
		pinned:      map[bank]int64{},
		groups:      map[int]cpuset.Set{},
	}
	blocksOn := map[int]int{}
	for id, numa := range n.Memory.Nodes {
		blocksOn[id] = numa.Assignments
		for name, table := range numa.Types {
			books.allocatable[bank{id, name}] = table.Allocatable
			books.pinned[bank{id, name}] = table.Pinned
		}
	}
	var freed []grant.Block
	entered := map[bank]int64{}
	for owner, blocks := range n.Memory.Entries {
		fate := n.traces[owner.UID].fate
		if fate == alive {
			for _, block := range blocks {
				if block.Nodes.Len() == 1 {
					entered[bank{block.Nodes.First(), block.Resource}] += block.Bytes
				}
			}
			continue
		}
		freed = append(freed, blocks...)
		for _, block := range blocks {
			if fate == doubtful {
				books.unsure = books.unsure.Union(block.Nodes)
			}
		}
	}
	// Narrow blocks first: they can have come from nowhere else.
	grant.SortBlocks(freed)
	slices.SortStableFunc(freed, func(a, b grant.Block) int { return a.Nodes.Len() - b.Nodes.Len() })
	for _, block := range freed {
		for id := range block.Nodes.All() {
			at := bank{id, block.Resource}
			returned := min(block.Bytes, books.pinned[at])
			books.pinned[at] = books.pinned[at] - returned
			block.Bytes = block.Bytes - returned
			blocksOn[id]--
		}
	}
	for id, numa := range n.Memory.Nodes {
		if group, _ := grant.IDs(numa.Group); blocksOn[id] > 0 {
			books.groups[id] = group.Union(cpuset.Of(id))
		}
	}
	// List is ahead of the file: it has a block on a NUMA node that the file shows unused.
	for id, group := range listed.groups {
		if _, inUse := books.groups[id]; !inUse {
			books.groups[id] = group
			books.unsure = books.unsure.Union(group)
		}
	}
	// The kubelet goes by its totals, which can drift from its entries, so only what the entries lack is added.
	for at, bytes := range listed.pinned {
		if bytes > entered[at] && books.groups[at.node].Len() == 1 {
			books.pinned[at] += bytes - entered[at]
		}
	}
	return books
}

func describeGroups(groups map[int]cpuset.Set) []*headroomv1.MemoryGroup {
	var described []*headroomv1.MemoryGroup
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		described = append(described, &headroomv1.MemoryGroup{NumaNode: int32(id), Members: int32s(groups[id])})
	}
	return described
}
