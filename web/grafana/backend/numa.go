package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/grafana/grafana-plugin-sdk-go/data"
	"k8s.io/utils/cpuset"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type numaRow struct {
	node, id string
	cpus     cpuset.CPUSet
	// states has a set for each of cpuStates. Both states and memory are nil when the node does not report them.
	states []cpuset.CPUSet
	memory *headroomv1.MemoryAccount
}

var cpuStates = []struct {
	column string
	of     func(*headroomv1.CpuStates) string
}{
	{"reservedCpus", (*headroomv1.CpuStates).GetReserved},
	{"exclusiveCpus", (*headroomv1.CpuStates).GetExclusive},
	{"pooledCpus", (*headroomv1.CpuStates).GetPooled},
	{"sharedCpus", (*headroomv1.CpuStates).GetShared},
	{"unknownCpus", (*headroomv1.CpuStates).GetUnknown},
}

func numaTable(ctx context.Context, c *client, q query) (answer, error) {
	nodes, err := c.tableNodes(ctx, q)
	if err != nil {
		return answer{}, err
	}
	var rows []numaRow
	for _, node := range nodes {
		nodeRows, err := numaRows(node)
		if err != nil {
			return answer{}, fmt.Errorf("node %s: %w", node.GetName(), err)
		}
		rows = append(rows, nodeRows...)
	}
	columns := []*data.Field{
		column("node", rows, func(r numaRow) string { return r.node }),
		column("numaNode", rows, func(r numaRow) string { return r.id }),
		column("cpus", rows, func(r numaRow) int64 { return int64(r.cpus.Size()) }),
	}
	for i, state := range cpuStates {
		columns = append(columns, column(state.column, rows, func(r numaRow) *int64 {
			if r.states == nil {
				return nil
			}
			return new(int64(r.cpus.Intersection(r.states[i]).Size()))
		}))
	}
	bytes := func(name string, of func(*headroomv1.MemoryAccount) int64) *data.Field {
		return withUnit("bytes", column(name, rows, func(r numaRow) *int64 {
			if r.memory == nil {
				return nil
			}
			return new(of(r.memory))
		}))
	}
	return nodeTable(nodes, append(columns,
		bytes("memoryBytes", (*headroomv1.MemoryAccount).GetTotalBytes),
		bytes("reservedBytes", (*headroomv1.MemoryAccount).GetReservedBytes),
		bytes("exclusiveBytes", (*headroomv1.MemoryAccount).GetExclusiveBytes),
		bytes("sharedBytes", (*headroomv1.MemoryAccount).GetSharedBytes),
		bytes("unknownBytes", (*headroomv1.MemoryAccount).GetUnknownBytes),
	)...), nil
}

// numaRows returns a row for each NUMA node. CPUs that are in no NUMA node get a last row, with the ID "unknown".
func numaRows(node *headroomv1.Node) (rows []numaRow, err error) {
	parse := func(list string) cpuset.CPUSet {
		set, bad := cpuset.Parse(list)
		err = errors.Join(err, bad)
		return set
	}
	snapshot := node.GetSnapshot()
	var states []cpuset.CPUSet
	if snapshot.GetCpus() != nil {
		for _, state := range cpuStates {
			states = append(states, parse(state.of(snapshot.GetCpus())))
		}
	}
	unplaced := parse(snapshot.GetMachine().GetOnlineCpus())
	for _, numa := range snapshot.GetMachine().GetNumaNodes() {
		row := numaRow{node: node.GetName(), id: strconv.Itoa(int(numa.GetId())), cpus: parse(numa.GetCpus()), states: states}
		for _, account := range snapshot.GetMemory() {
			if account.GetNumaNode() == numa.GetId() && account.GetResource() == "memory" {
				row.memory = account
			}
		}
		rows = append(rows, row)
		unplaced = unplaced.Difference(row.cpus)
	}
	if !unplaced.IsEmpty() {
		rows = append(rows, numaRow{node: node.GetName(), id: "unknown", cpus: unplaced, states: states})
	}
	return rows, err
}
