// Package cluster keeps the fleet together with what the Kubernetes API tells of it: pods and the
// state of each watch. It uses no store.
package cluster

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	Fleet  *cache.Cache
	Events Events

	now        func() time.Time
	staleAfter time.Duration
	shapes     *placement.ShapeCache

	watches         watchStates
	pods            pods
	workloadSources workloadSources
	records         records
	changes         signal
}

// Events let other services act on a change at the exact point at which it happens.
type Events struct {
	// BoundPodChanging fires before the fleet has a bound pod's new state.
	BoundPodChanging work.Event[PodChange]
	// BoundPodEnding fires before the fleet learns that a bound pod has ended. The fleet may then drop the pod at once.
	BoundPodEnding work.Event[*Pod]
	// BoundPodChanged fires after the fleet has been given a bound pod's new state, and after NodeChanged.
	BoundPodChanged work.Event[*Pod]
	// PodDeleting fires while Cluster.Pod still returns a deleted pod.
	PodDeleting work.Event[*Pod]
	// NodeChanged fires with the name of a node whose pods, report or holds have changed. The change may be unpublished.
	NodeChanged work.Event[string]
	// NodeDeleting fires with the name of a deleted Node, before the node leaves the fleet.
	NodeDeleting work.Event[string]
}

// PodChange is a pod before and after a change. Old is nil for a new pod.
type PodChange struct{ Old, New *Pod }

// New returns a cluster with an empty fleet. A node goes stale once its exporter has been silent for staleAfter.
func New(now func() time.Time, staleAfter time.Duration) *Cluster {
	return &Cluster{
		Fleet:      cache.New(),
		now:        now,
		staleAfter: staleAfter,
		shapes:     placement.NewShapeCache(),
		pods:       newPods(),
		records:    newRecords(),
	}
}

// StaleAfter returns how long an exporter may be silent before its node is stale.
func (c *Cluster) StaleAfter() time.Duration { return c.staleAfter }

// Now returns the fleet as it stands.
func (c *Cluster) Now() placement.Fleet {
	c.Fleet.ResetLastSeen(history.Bounds{StaleAfter: c.StaleAfter()}.FutureLimit(c.now()))
	now := placement.Fleet{
		StaleBefore: c.now().Add(-c.StaleAfter()),
		Watching:    c.Watching(),
		Partial:     c.CheckSynced(),
		Lost:        c.Lost(),
		Shapes:      c.shapes,
	}
	now.Snapshot = c.Fleet.Snapshot() // The snapshot is taken last, so that it is at least as complete as the other fields say.
	return now
}

// SetNode sets the Node of a watched cluster.
func (c *Cluster) SetNode(w cache.Writer, name string, object *model.Object) error {
	defer c.records.markChanged(name)
	return w.SetObject(name, object)
}

// DeleteNode takes a node out of the fleet, since its cluster no longer has it.
func (c *Cluster) DeleteNode(name string) {
	c.Events.NodeDeleting.Fire(name)
	c.Fleet.DeleteNode(name, c.now())
	c.records.markChanged(name)
}
