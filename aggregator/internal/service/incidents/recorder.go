package incidents

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const (
	// maxTasks bounds the pods that wait to be judged.
	maxTasks = 100_000
	// maxUnsaved bounds the incidents that wait for Postgres.
	maxUnsaved = 10_000
)

// RecorderStore commits incidents.
type RecorderStore interface {
	SaveIncidents(context.Context, []*Unsaved) error
}

// Recorder scores predictions and queues incidents for the store. It is safe for concurrent use.
type Recorder struct {
	now     func() time.Time
	cluster *cluster.Cluster
	store   RecorderStore
	// wake asks for a call of Save.
	wake func()

	scores *scores
	// tasks is the work queue for what takes too long to be done in the watch.
	tasks   chan func(context.Context)
	dropped atomic.Int64

	mu      sync.Mutex
	unsaved []*Unsaved
}

// NewRecorder returns a recorder that follows the cluster's pods from now on. It calls wake when there is something to save.
func NewRecorder(now func() time.Time, c *cluster.Cluster, store RecorderStore, wake func()) *Recorder {
	r := &Recorder{
		now:     now,
		cluster: c,
		store:   store,
		wake:    wake,
		scores:  newScores(),
		tasks:   make(chan func(context.Context), maxTasks),
	}
	c.Events.BoundPodChanging.Subscribe(func(change cluster.PodChange) { r.score(change.Old, change.New) })
	c.Events.PodDeleting.Subscribe(func(p *cluster.Pod) {
		if p.Node == "" && p.Reason != "" {
			r.noteUnscheduled(p)
		}
		r.scores.takePrediction(p)
	})
	return r
}

// Run works through the queued tasks until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for {
		select {
		case task := <-r.tasks:
			task(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (r *Recorder) queueTask(task func(context.Context)) {
	select {
	case r.tasks <- task:
	default:
		r.dropped.Add(1)
	}
}

func (r *Recorder) queueIncident(incident *Unsaved) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unsaved) < maxUnsaved {
		r.unsaved = append(r.unsaved, incident)
	} else {
		r.dropped.Add(1)
	}
	r.wake()
}

// Save commits the queued incidents. If that fails, they stay queued. One goroutine at a time may call it.
// Incidents do not change the fleet, so changed is always false.
func (r *Recorder) Save(ctx context.Context) (changed bool, _ error) {
	r.mu.Lock()
	saving := r.unsaved
	r.mu.Unlock()
	if len(saving) == 0 {
		return false, nil
	}
	if err := r.store.SaveIncidents(ctx, saving); err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsaved = r.unsaved[len(saving):]
	return false, nil
}

// Dropped returns how many pods were not scored or not recorded because a queue was full.
func (r *Recorder) Dropped() int64 { return r.dropped.Load() }

func (r *Recorder) newIncident(kind Kind, p *cluster.Pod) *Unsaved {
	incident := &Unsaved{Incident: Describe(p)}
	incident.Kind = kind
	incident.Time = r.now()
	return incident
}

// noteUnscheduled keeps why a deleted pod found no node, for whoever asks later.
func (r *Recorder) noteUnscheduled(p *cluster.Pod) {
	incident := r.newIncident(Unscheduled, p)
	incident.Spec = p.PendingSpec
	r.queueTask(func(ctx context.Context) {
		// If no advice can be given, the scheduler's message is still worth keeping.
		incident.Advice, _ = advice.New(r.cluster).ForWaitingPod(ctx, p)
		r.queueIncident(incident)
	})
}

// NoteShadowRefusal stores what the extender would have refused.
func (r *Recorder) NoteShadowRefusal(p *cluster.Pod, message string, refused []RefusedNodes) {
	incident := r.newIncident(ShadowRefusal, p)
	incident.Reason = ""
	incident.Message = message
	incident.Spec = p.PendingSpec
	incident.RefusedNodes = refused
	r.queueIncident(incident)
}
