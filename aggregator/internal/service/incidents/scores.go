package incidents

import (
	"maps"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// maxReasons bounds a metric's labels, since the reason OutOfX names a resource.
const maxReasons = 50

// Outcome is a prediction beside what the kubelet did.
type Outcome struct {
	// Verdict and Basis are zero when the binding was not seen in time.
	Verdict  reason.Verdict
	Basis    placement.Basis
	Admitted bool
}

// Decided reports whether the prediction could be wrong.
func (o Outcome) Decided() bool {
	return o.Verdict == reason.Fits || o.Verdict == reason.NoFit
}

// Agreed reports whether a Decided prediction came true.
func (o Outcome) Agreed() bool { return o.Admitted == (o.Verdict == reason.Fits) }

// prediction is a node as it stood when a pod was bound to it.
type prediction struct {
	node        *model.Node
	staleBefore time.Time
}

// scores is safe for concurrent use.
type scores struct {
	mu sync.Mutex
	// open has the prediction for each bound pod that its kubelet has yet to decide on, by UID.
	open     map[string]*prediction
	outcomes map[Outcome]int64
	// rejections counts by the kubelet's reason.
	rejections map[string]int64
}

func newScores() *scores {
	return &scores{
		open:       map[string]*prediction{},
		outcomes:   map[Outcome]int64{},
		rejections: map[string]int64{},
	}
}

func (c *scores) setPrediction(p *cluster.Pod, made *prediction) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[p.ObjectUID] = made
}

// takePrediction removes a pod's prediction and returns it, or nil.
func (c *scores) takePrediction(p *cluster.Pod) *prediction {
	c.mu.Lock()
	defer c.mu.Unlock()
	made := c.open[p.ObjectUID]
	delete(c.open, p.ObjectUID)
	return made
}

func (c *scores) countOutcome(outcome Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[outcome]++
}

func (c *scores) countRejection(kubeletReason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rejections[kubeletReason] == 0 && len(c.rejections) >= maxReasons {
		kubeletReason = "Other"
	}
	c.rejections[kubeletReason]++
}

// Scores returns how often each outcome has come, and each reason for a rejection.
func (r *Recorder) Scores() (outcomes map[Outcome]int64, rejections map[string]int64) {
	r.scores.mu.Lock()
	defer r.scores.mu.Unlock()
	return maps.Clone(r.scores.outcomes), maps.Clone(r.scores.rejections)
}
