package sysfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	nodeDir = "sys/devices/system/node"
	// sizeBits bounds a size in kB, so that the bytes of all NUMA nodes add up within 63 bits.
	sizeBits = 42
)

func readNUMANodes(root fs.FS, online cpuset.Set, sockets int) ([]*headroomv1.NumaNode, error) {
	ids, err := numberedEntries(root, nodeDir, "node")
	if errors.Is(err, fs.ErrNotExist) {
		return readWithoutNUMA(root, online, sockets)
	}
	if err != nil {
		return nil, err
	}
	if listed, err := readSet(root, nodeDir, "online"); err != nil {
		return nil, err
	} else if !listed.IsEmpty() {
		ids = ids.Intersect(listed)
	}
	if err := source.CheckLimit(ids.Len(), source.MaxNUMANodes, "NUMA nodes"); err != nil {
		return nil, err
	}
	var nodes []*headroomv1.NumaNode
	unplaced := online // Offline CPUs stay listed under their NUMA node.
	for id := range ids.All() {
		folder := nodeDir + "/node" + strconv.Itoa(id)
		cpus, errCPUs := readSet(root, folder, "cpulist", "cpumap")
		distances, errDistances := readDistances(root, folder+"/distance", ids.Len())
		node := &headroomv1.NumaNode{Id: int32(id), Cpus: cpus.Intersect(unplaced).String(), Distances: distances}
		if err := errors.Join(errCPUs, errDistances, readMemory(root, folder+"/meminfo", folder+"/hugepages", node)); err != nil {
			return nil, err
		}
		unplaced = unplaced.Minus(cpus)
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// readWithoutNUMA describes a kernel built without NUMA as one node, which is
// only safe to say of a single socket.
func readWithoutNUMA(root fs.FS, online cpuset.Set, sockets int) ([]*headroomv1.NumaNode, error) {
	node := &headroomv1.NumaNode{Cpus: online.String(), Distances: []int32{10}}
	if err := readMemory(root, "proc/meminfo", "sys/kernel/mm/hugepages", node); err != nil || node.MemoryBytes == 0 || sockets > 1 {
		return nil, err
	}
	return []*headroomv1.NumaNode{node}, nil
}

// readDistances returns nothing for a row of another length than count: which
// NUMA nodes its columns stand for would be a guess.
func readDistances(root fs.FS, name string, count int) ([]int32, error) {
	text, err := readText(root, name)
	var row []int32
	for field := range strings.FieldsSeq(text) {
		distance, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s: %.40q is not a distance", name, field)
		}
		row = append(row, int32(distance))
	}
	if len(row) != count {
		return nil, err
	}
	return row, nil
}

func readMemory(root fs.FS, meminfo, hugePages string, node *headroomv1.NumaNode) error {
	text, err := readText(root, meminfo)
	if err != nil {
		return err
	}
	if text != "" {
		_, rest, _ := strings.Cut(text, "MemTotal:")
		amount, _, _ := strings.Cut(rest, "kB")
		kB, err := strconv.ParseUint(strings.TrimSpace(amount), 10, sizeBits)
		if err != nil {
			return fmt.Errorf("%s: MemTotal is not a size in kB", meminfo)
		}
		node.MemoryBytes = int64(kB) << 10
	}
	pools, err := fs.ReadDir(root, hugePages)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, pool := range pools {
		kB, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(pool.Name(), "hugepages-"), "kB"), 10, sizeBits)
		if err != nil || kB == 0 {
			continue
		}
		name := hugePages + "/" + pool.Name() + "/nr_hugepages"
		text, err := readText(root, name)
		if err != nil {
			return err
		}
		pages, err := strconv.ParseUint(cmp.Or(text, "0"), 10, sizeBits)
		if err != nil || pages > 1<<sizeBits/kB {
			return fmt.Errorf("%s: %.40q is not a number of pages", name, text)
		}
		node.HugePages = append(node.HugePages, &headroomv1.HugePages{PageBytes: int64(kB) << 10, Pages: int64(pages)})
	}
	slices.SortFunc(node.HugePages, func(a, b *headroomv1.HugePages) int { return cmp.Compare(a.PageBytes, b.PageBytes) })
	return nil
}
