package advisor

import (
	"slices"
	"sync"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/admission"
	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A Memo's bounds. A decision, or a kind of node, takes about a kilobyte.
const (
	memoShapes    = 64
	memoDecisions = 1 << 16
	memoKeyBytes  = 1 << 14
)

// Memo keeps the runs of recent pod shapes. A kind of node names all that a run
// rests on, so nothing in it goes out of date. It is safe for concurrent use.
// The zero value is empty, and a nil one keeps nothing.
type Memo struct {
	mu sync.Mutex
	// recent has the latest last.
	recent []*runs
	roster fleet.Roster
}

// runs is one shape's.
type runs struct {
	shape  shapeKey
	byKind map[kind]*run
	size   int
	// decided has the decisions on a first copy. Kinds can share one, and made counts those that differ.
	decided map[kind]*shared
	made    int
	// screened does not count in size, since it is bounded by the fleet's.
	screened map[unique.Handle[string]]*Finding
}

func newRuns(shape shapeKey) *runs {
	return &runs{shape: shape, byKind: map[kind]*run{}, decided: map[kind]*shared{}}
}

func (r *runs) weight() int { return r.size + r.made }

// forgetGone drops the decisions on kinds that no node has any more, if they are many.
func (r *runs) forgetGone(v fleet.View) {
	if len(r.decided) <= v.Len()+v.Len()/2 {
		return
	}
	current, distinct := make(map[kind]*shared, len(r.decided)), map[*shared]bool{}
	for row := range v.Rows() {
		key := kind{managers: row.Kind, sample: row.Sample, approximate: row.Approximate}
		if d := r.decided[key]; d != nil {
			current[key], distinct[d] = d, true
		}
	}
	r.decided, r.made = current, len(distinct)
}

// screenedOn first drops the kinds that no node has any more, if they are many.
func (r *runs) screenedOn(v fleet.View) map[unique.Handle[string]]*Finding {
	if r.screened == nil {
		r.screened = map[unique.Handle[string]]*Finding{}
	} else if len(r.screened) > 2*v.Len() {
		current := make(map[unique.Handle[string]]*Finding, len(r.screened)/2)
		for row := range v.Rows() {
			if found := r.screened[row.Kind]; found != nil {
				current[row.Kind] = found
			}
		}
		r.screened = current
	}
	return r.screened
}

// shapeKey has no spec for a shape that cannot be kept.
type shapeKey struct {
	spec      string
	alignment admission.Alignment
}

func keyOf(pod *workload.Pod, alignment admission.Alignment) shapeKey {
	// What a class or a claim means can change.
	if len(pod.Requests)+len(pod.Spec.GetClaims()) > 0 {
		return shapeKey{}
	}
	s := pod.Spec
	spec, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&headroomv1.PodSpec{ // A failure leaves none.
		InitContainers: s.GetInitContainers(), Containers: s.GetContainers(), Requests: s.GetRequests(), Limits: s.GetLimits(),
		Overhead: s.GetOverhead(), UnmodelledFeatures: s.GetUnmodelledFeatures(),
	})
	if len(spec) > memoKeyBytes {
		return shapeKey{}
	}
	return shapeKey{string(spec), alignment}
}

// lend hands a shape's runs to one caller, so that no lock is held while they grow.
func (m *Memo) lend(pod *workload.Pod, alignment admission.Alignment) *runs {
	key := keyOf(pod, alignment)
	if m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if i := slices.IndexFunc(m.recent, func(r *runs) bool { return r.shape == key }); i >= 0 {
			r := m.recent[i]
			m.recent = slices.Delete(m.recent, i, i+1)
			return r
		}
	}
	return newRuns(key)
}

func (m *Memo) keep(r *runs) {
	if m == nil || r == nil || r.shape.spec == "" || r.weight() > memoDecisions {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recent = append(slices.DeleteFunc(m.recent, func(other *runs) bool { return other.shape == r.shape }), r)
	size := 0
	for i, kept := range slices.Backward(m.recent) {
		if size += kept.weight(); size > memoDecisions || len(m.recent)-i > memoShapes {
			m.recent = slices.Delete(m.recent, 0, i+1)
			return
		}
	}
}
