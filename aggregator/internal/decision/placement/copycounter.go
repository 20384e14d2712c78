package placement

import (
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// CopyCounter counts the copies of one pod that nodes' resource managers admit, whatever the nodes' totals and rules say.
// It is not safe for concurrent use.
type CopyCounter struct {
	pod        *workload.PodSet
	freeReader *kubelet.FreeReader
	// sequences is by a node's KubeletSignature.
	sequences map[model.Signature]*copySequence
}

// NewCopyCounter returns a counter for a pod that asks for no class or claim.
func NewCopyCounter(shape *kubelet.Pod) *CopyCounter {
	return &CopyCounter{
		pod:        &workload.PodSet{Shape: shape},
		freeReader: kubelet.NewFreeReader(shape),
		sequences:  map[model.Signature]*copySequence{},
	}
}

// Count returns how many copies a node admits or may admit, up to a limit.
func (c *CopyCounter) Count(node *model.Node, limit int) int {
	if copies, known := c.freeReader.Copies(&node.NUMAFree, limit); known {
		return copies
	}
	sequence := c.sequences[node.KubeletSignature]
	if sequence == nil {
		sequence = newCopySequence(node, c.pod, kubelet.Alignment{})
		c.sequences[node.KubeletSignature] = sequence
	}
	for !sequence.ended && len(sequence.decisions) < limit {
		sequence.addCopy(c.pod, nil)
	}
	return min(limit, len(sequence.decisions))
}
