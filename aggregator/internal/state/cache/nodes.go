package cache

import (
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// AddCapture adds a report that never goes stale. Any exporter's report replaces it.
func (w Writer) AddCapture(report *model.Report) error {
	c := w.begin()
	defer w.end()
	sources := c.sources[report.Name]
	if sources.Report != nil {
		return ErrTaken
	}
	sources.SetReport(report, sources.Generation, sources.LastSeen)
	return c.addSources(report.Name, sources)
}

// SetReport installs the report that the store holds under a generation,
// unless a later generation is in place or the node was deleted.
func (w Writer) SetReport(report *model.Report, generation int64, seen time.Time) error {
	c := w.begin()
	defer w.end()
	sources := c.sources[report.Name]
	if generation < sources.Generation || sources.Deleted() {
		return nil
	}
	sources.SetReport(report, generation, seen)
	if err := c.addSources(report.Name, sources); err != nil {
		return err
	}
	c.resumeGrants(report.Name)
	return nil
}

// DropReport forgets what an exporter reported under a generation or an earlier one.
func (w Writer) DropReport(name string, generation int64) {
	c := w.begin()
	defer w.end()
	if c.sources[name].Generation <= generation {
		c.editSources(name, (*model.Sources).DropReport)
	}
}

// RewindGenerations lets the next stored report of each node replace the one in place, whatever its generation.
func (w Writer) RewindGenerations() {
	c := w.begin()
	defer w.end()
	for name, sources := range c.sources {
		if sources.Generation > 1 {
			sources.Generation = 1
			c.setSources(name, sources, onlyHeard)
		}
	}
}

// Heartbeat notes that a node's exporter was heard. It does nothing, and reports false, if the node's report is of another generation.
func (w Writer) Heartbeat(name string, generation int64, seen time.Time) (current bool) {
	c := w.begin()
	defer w.end()
	sources := c.sources[name]
	if sources.Generation != generation || sources.Report == nil {
		return false
	}
	change := onlyHeard
	droppedPod := sources.Heartbeat(seen)
	if droppedPod {
		change = factsChanged
	}
	c.setSources(name, sources, change)
	return true
}

// ResetLastSeen gives another time to each node that was last seen after a limit.
// It takes no lock when there is no such node.
func (w Writer) ResetLastSeen(limit, seen time.Time) {
	if w.cache.latestSeen.Load() <= limit.UnixMicro() {
		return
	}
	c := w.begin()
	defer w.end()
	for name, sources := range c.sources {
		if sources.LastSeen.After(limit) {
			sources.LastSeen = seen
			c.setSources(name, sources, onlyHeard)
		}
	}
	// Publishing comes first, because other callers skip the lock once latestSeen is lowered.
	c.publish()
	c.latestSeen.Store(limit.UnixMicro())
}

// SetObject sets a node's Node object, or removes it if object is nil.
func (w Writer) SetObject(name string, object *model.Object) error {
	c := w.begin()
	defer w.end()
	sources := c.sources[name]
	sources.NodeObject = object
	sources.DeletedAt = time.Time{}
	return c.addSources(name, sources)
}

// SetNUMATotals sets what a node's NodeResourceTopology says, or removes it if totals is nil.
func (w Writer) SetNUMATotals(name string, totals *model.NUMATotals) error {
	c := w.begin()
	defer w.end()
	sources := c.sources[name]
	sources.NUMATotals = totals
	return c.addSources(name, sources)
}

// DeleteNode takes a node out of the fleet, unless a capture keeps it there.
// The node's exporter is ignored until the node has a Node object again, or until ForgetDeleted.
func (w Writer) DeleteNode(name string, at time.Time) {
	c := w.begin()
	defer w.end()
	c.editSources(name, func(sources *model.Sources) {
		sources.NodeObject = nil
		sources.DeletedAt = at
		sources.DropReport()
	})
}

// ForgetDeleted stops ignoring the exporters of the nodes that were deleted before a time.
func (w Writer) ForgetDeleted(before time.Time) {
	c := w.begin()
	defer w.end()
	for name, sources := range c.sources {
		if sources.Deleted() && sources.DeletedAt.Before(before) {
			sources.DeletedAt = time.Time{}
			c.setSources(name, sources, onlyHeard)
		}
	}
}
