package objects

import (
	"cmp"
	"strconv"

	"github.com/headroom/headroom/collector/internal/source"
)

// maxHoldBytes is the length of the longest id that a hold can have.
const maxHoldBytes = 253

// Indexes has the labels or annotations that give a pod's rank in its hold.
type Indexes struct {
	Rank            string `json:"headroom.dev/rank,omitempty"`
	WorkerIndex     string `json:"leaderworkerset.sigs.k8s.io/worker-index,omitempty"`
	CompletionIndex string `json:"batch.kubernetes.io/job-completion-index,omitempty"`
	PodIndex        string `json:"apps.kubernetes.io/pod-index,omitempty"`
}

// Hold returns the id of the hold that the pod names. It is empty if the annotation is missing or too long for an id.
func (p *Pod) Hold() string {
	if len(p.Metadata.Annotations.Hold) > maxHoldBytes {
		return ""
	}
	return p.Metadata.Annotations.Hold
}

// Rank returns the pod's rank in its hold, which is the first of its indexes that is a number.
func (p *Pod) Rank() (rank int32, found bool) {
	if p.Hold() == "" {
		return 0, false
	}
	labels := p.Metadata.Labels
	annotations := p.Metadata.Annotations
	for _, text := range []string{
		cmp.Or(labels.Rank, annotations.Rank),
		cmp.Or(labels.WorkerIndex, annotations.WorkerIndex),
		cmp.Or(labels.CompletionIndex, annotations.CompletionIndex),
		cmp.Or(labels.PodIndex, annotations.PodIndex),
	} {
		index, err := strconv.ParseInt(text, 10, 32)
		if err == nil && index >= 0 {
			return int32(index), true
		}
	}
	return 0, false
}

// captureHold gives kept, which is a copy of the pod, only what a report tells of the pod's hold.
func (p *Pod) captureHold(kept *Pod, rename source.Rename) {
	metadata := &kept.Metadata
	metadata.GenerateName = ""
	metadata.Labels = Indexes{}
	metadata.Annotations.Indexes = Indexes{}
	metadata.Annotations.Hold = rename("hold", p.Hold())
	rank, found := p.Rank()
	if !found {
		return
	}
	metadata.Labels.Rank = strconv.Itoa(int(rank))
	metadata.GenerateName = rename("pod", p.Metadata.GenerateName)
}
