package index

import (
	"runtime"
	"slices"
	"time"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// NoNumber stands for a missing node number. A row that was looked up by name has it too.
const NoNumber = -1

// Row is one node of an index.
type Row struct {
	Name string
	// Number is the node's position in order of name, and its bit in a NodeSet.
	Number int
	*rowValues
}

// rowValues is a copy of the fields that a pass over the whole fleet reads of one node. They lie side by side
// in memory, because following several pointers for each node of a large fleet takes longer than all the rest.
type rowValues struct {
	Summary
	// version is equal only for two rows of one node with the same facts.
	version uint64
	// DeviceSignature and NUMAFree are copied from the node.
	DeviceSignature model.Signature
	NUMAFree        kubelet.NUMAFree
	// inUse is set when the node has a pod that could run elsewhere.
	inUse bool
	// A count is -1 when the node has more totals or levels than a row holds.
	totalCount int8
	levelCount int8
	totals     [6]kubelet.Total
	levels     [4]class.Level
}

// noValues stands for a node that the index lacks.
var noValues = &rowValues{}

// Summary is the part of a Row that a FreeTable keeps too.
type Summary struct {
	Node *model.Node
	// KubeletSignature, Sample, Approximate, HasHeldPods and NoKubelet are copied from the node.
	KubeletSignature model.Signature
	Sample           bool
	Approximate      bool
	HasHeldPods      bool
	NoKubelet        bool
	// Modelled is set when the node has a model of its kubelet.
	Modelled bool
	// lastSeen is the node's LastSeen in Unix nanoseconds, or 0 if no exporter reports the node.
	lastSeen int64
}

func valuesOf(node *model.Node) *rowValues {
	row := &rowValues{
		DeviceSignature: node.DeviceSignature,
		NUMAFree:        node.NUMAFree,
		levelCount:      -1,
		inUse:           slices.ContainsFunc(node.Pods, func(pod *model.Pod) bool { return !pod.BelongsToNode() }),
		Summary: Summary{
			Node:             node,
			KubeletSignature: node.KubeletSignature,
			Sample:           node.Sample,
			Approximate:      node.Approximate,
			HasHeldPods:      node.HasHeldPods(),
			NoKubelet:        node.Setting.NoKubelet,
			Modelled:         node.Kubelet != nil,
		},
	}
	if !node.LastSeen.IsZero() {
		row.lastSeen = node.LastSeen.UnixNano()
	}
	if len(node.Levels) <= len(row.levels) {
		row.levelCount = int8(copy(row.levels[:], node.Levels))
	}
	for _, total := range node.Setting.Totals {
		if total.Allocatable == 0 {
			continue
		}
		if int(row.totalCount) == len(row.totals) {
			row.totalCount = -1
			break
		}
		// One copy of each resource name, shared by all nodes, stays in the processor's cache.
		total.Resource = unique.Make(total.Resource).Value()
		row.totals[row.totalCount] = total
		row.totalCount++
	}
	return row
}

// Totals returns the node's totals. It may leave out the resources of which the node has none.
func (r *Row) Totals() kubelet.Totals {
	if r.totalCount < 0 {
		return r.Node.Setting.Totals
	}
	return r.totals[:r.totalCount]
}

// Levels returns how full the node is of each class.
func (r *Row) Levels() class.Levels {
	if r.levelCount < 0 {
		return r.Node.Levels
	}
	return r.levels[:r.levelCount]
}

// StaleAt reports whether the node's exporter was last heard before a time.
func (h *Summary) StaleAt(cutoff time.Time) bool {
	return h.lastSeen != 0 && time.Unix(0, h.lastSeen).Before(cutoff)
}

// prefetch reads a few words of each row, so that the processor waits for the memory of many rows at the same time.
// Without it, a pass over all nodes spends most of its time waiting for one row after another.
func prefetch(rows []Row) {
	var sum int64
	for i := range rows {
		values := rows[i].rowValues
		sum += int64(values.KubeletSignature[0]) + int64(values.DeviceSignature[15]) + int64(values.totalCount)
		sum += values.totals[0].Most + values.totals[2].Most + values.totals[3].Most
	}
	runtime.KeepAlive(sum)
}
