package nodes

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// deletedFor is how long the exporter of a deleted node is not heard.
const deletedFor = 24 * time.Hour

// RetirerStore deletes the stored reports of nodes.
type RetirerStore interface {
	RetireNodes(ctx context.Context, generations map[string]int64, bounds history.Bounds) error
	RetireSilentNodes(ctx context.Context, names []string, before time.Time, bounds history.Bounds) error
}

// Retirer deletes the stored reports of nodes whose Node was deleted, or whose exporter has long been silent.
// It is safe for concurrent use.
type Retirer struct {
	now       func() time.Time
	cluster   *cluster.Cluster
	store     RetirerStore
	retention Retention
	// wake asks for a call of Save.
	wake func()

	mu sync.Mutex
	// unsaved has the last generation of each deleted node whose deletion the store has yet to commit.
	unsaved map[string]int64
}

// NewRetirer returns a retirer that follows the cluster's deletions. It calls wake when there is something to save.
func NewRetirer(now func() time.Time, c *cluster.Cluster, store RetirerStore, retention Retention, wake func()) *Retirer {
	r := &Retirer{now: now, cluster: c, store: store, retention: retention, wake: wake, unsaved: map[string]int64{}}
	c.Events.NodeDeleting.Subscribe(func(name string) {
		generation := c.Fleet.Sources(name).Generation
		if generation > 0 {
			r.queue(name, generation)
		}
	})
	return r
}

func (r *Retirer) queue(node string, generation int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsaved[node] = generation
	r.wake()
}

// Save commits the queued deletions, and reports whether there were any. What fails stays queued.
func (r *Retirer) Save(ctx context.Context) (changed bool, _ error) {
	r.mu.Lock()
	saving := maps.Clone(r.unsaved)
	r.mu.Unlock()
	if len(saving) == 0 {
		return false, nil
	}
	if err := r.store.RetireNodes(ctx, saving, r.retention.Bounds()); err != nil {
		return true, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unsaved, func(node string, generation int64) bool { return saving[node] == generation })
	return true, nil
}

// Tidy queues the nodes that were deleted while nothing watched, and forgets old deletions.
func (r *Retirer) Tidy() {
	if r.cluster.Watching() && r.cluster.IsCurrent() {
		now := r.cluster.Now()
		for node := range now.From("") {
			if now.NotInCluster(node) && node.StaleAt(now.StaleBefore) {
				r.queue(node.Name, node.Generation)
			}
		}
	}
	r.cluster.Fleet.ForgetDeleted(r.now().Add(-deletedFor))
}

// ForgetSilent takes the nodes that have been silent for forgetAfter out of the fleet, until ctx ends.
// Only the leader runs it. No node is overdue while storeFault returns an error.
func (r *Retirer) ForgetSilent(ctx context.Context, log *slog.Logger, forgetAfter time.Duration, storeFault func() error) {
	silent := &silentNodes{Retirer: r, log: log, forgetAfter: forgetAfter, storeFault: storeFault}
	work.Repeat(ctx, log, "forget silent nodes", r.cluster.StaleAfter()/6, silent.forget)
}

// silentNodes is the state of one call of ForgetSilent.
type silentNodes struct {
	*Retirer
	log         *slog.Logger
	forgetAfter time.Duration
	storeFault  func() error
	// noticed has when this leader first found each state to be overdue, by the monotonic clock.
	noticed map[nodeState]time.Time
}

// nodeState names one report of a node. An exporter that replays its spool sends states that are all overdue, but is not silent.
type nodeState struct {
	name       string
	generation int64
}

// forget gives an overdue node another staleAfter in which to report. After a
// long outage, or when the clock has jumped forward, healthy nodes are overdue too.
func (n *silentNodes) forget(ctx context.Context) error {
	earlier := n.noticed
	n.noticed = map[nodeState]time.Time{}
	now := n.cluster.Now()
	knowsFleet := now.Partial == nil && now.Lost == nil && n.storeFault() == nil
	if !knowsFleet {
		return nil
	}
	cutoff := n.now().Add(-max(n.forgetAfter, n.cluster.StaleAfter()))
	var leaving []string
	for node := range now.From("") {
		if node.NodeObject != nil || !node.StaleAt(cutoff) {
			continue
		}
		state := nodeState{name: node.Name, generation: node.Generation}
		noticed, known := earlier[state]
		switch {
		case !known:
			n.noticed[state] = n.now()
		case n.now().Sub(noticed) < n.cluster.StaleAfter():
			n.noticed[state] = noticed
		default:
			n.log.Info("forgetting a silent node until its exporter reports", "node", node.Name, "last_seen", node.LastSeen)
			leaving = append(leaving, node.Name)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	return n.store.RetireSilentNodes(ctx, leaving, cutoff, n.retention.Bounds())
}
