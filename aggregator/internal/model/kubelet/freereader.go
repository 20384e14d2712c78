package kubelet

import "unique"

// FreeReader reads what the free amounts of nodes mean for one pod. It is not safe for concurrent use.
type FreeReader struct {
	pod *Pod
	// needs has nil for a layout on which the amounts cannot tell the pod's verdict.
	needs map[unique.Handle[string]]*numaNeeds
	// lastNeeds is the entry of lastLayout. Successive nodes most often have the same layout.
	lastLayout unique.Handle[string]
	lastNeeds  *numaNeeds
	free       []int64
}

// NewFreeReader returns a reader for a pod.
func NewFreeReader(p *Pod) *FreeReader {
	return &FreeReader{pod: p, needs: map[unique.Handle[string]]*numaNeeds{}}
}

// load copies a node's amounts into r.free, and returns the pod's needs there. It returns nil if the amounts cannot tell the verdict.
func (r *FreeReader) load(node *NUMAFree) *numaNeeds {
	if node.node == nil {
		return nil
	}
	if node.layout != r.lastLayout {
		needs, known := r.needs[node.layout]
		if !known {
			needs = node.node.needsOf(r.pod)
			r.needs[node.layout] = needs
		}
		r.lastLayout = node.layout
		r.lastNeeds = needs
	}
	r.free = append(r.free[:0], node.amounts()...)
	return r.lastNeeds
}

// Copies returns how many copies of the pod a node's resource managers admit, up to a limit. Each of those
// copies is sure to be admitted. known is false if only the full model can tell.
func (r *FreeReader) Copies(node *NUMAFree, limit int) (copies int, known bool) {
	needs := r.load(node)
	if needs == nil || !needs.countable {
		return 0, false
	}
	return needs.countCopies(r.free, limit), true
}
