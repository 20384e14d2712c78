package recording

import (
	"fmt"
	"sync"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Tally counts how advice fared against decisions. Several goroutines may add to it.
type Tally struct {
	mu sync.Mutex
	// Each decision counts in exactly one of these.
	Rejected, Exact, Varies, MayFail, Wrong int
}

// Add counts one decision, and returns its disagreements with advice.
func (t *Tally) Add(d Decision, advice *headroomv1.Advice) []string {
	disagreements := d.Disagreements(advice)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(disagreements) > 0:
		t.Wrong++
	case advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL:
		t.MayFail++
	case !d.Admitted:
		t.Rejected++
	case advice.Placements[0].Varies:
		t.Varies++
	default:
		t.Exact++
	}
	return disagreements
}

// Total is the number of decisions.
func (t *Tally) Total() int { return t.Rejected + t.Exact + t.Varies + t.MayFail + t.Wrong }

// TooVague returns an error if advice too often said what no decision can contradict.
// The constants leave room for chance in a short round.
func (t *Tally) TooVague() error {
	if limit := 3 + t.Total()/50; t.MayFail > limit {
		return fmt.Errorf("advice says MAY_FAIL %d times, and may do so %d times", t.MayFail, limit)
	}
	if limit := 8 + t.Total()/7; t.Varies > limit {
		return fmt.Errorf("advice says that %d placements vary, and may do so of %d", t.Varies, limit)
	}
	return nil
}

func (t *Tally) String() string {
	return fmt.Sprintf("%d decisions: %d wrong, %d rejections with the kubelet's reason, %d exact placements, %d that vary, %d MAY_FAIL",
		t.Total(), t.Wrong, t.Rejected, t.Exact, t.Varies, t.MayFail)
}
