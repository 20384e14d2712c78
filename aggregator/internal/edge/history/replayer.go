package history

import (
	"context"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Store reads stored intervals, grouped by node. The intervals that belong to no node come first.
type Store interface {
	Intervals(ctx context.Context, start, end time.Time, only string, staleAfter time.Duration,
		each func(node string, intervals []*history.Interval) error) error
}

// ObjectReader adds the body of an Object part to a fleet. It returns a function that removes that object again.
type ObjectReader func(body []byte, into cache.Writer) (remove func(), _ error)

// Replayer rebuilds past fleets from stored intervals. It is safe for concurrent use.
type Replayer struct {
	store      Store
	readObject ObjectReader
}

// NewReplayer returns a replayer that reads from a store.
func NewReplayer(store Store, readObject ObjectReader) *Replayer {
	return &Replayer{store: store, readObject: readObject}
}

// Replay applies a period of history to a fleet. A failure of the store is a service.ErrUnavailable.
func (r *Replayer) Replay(ctx context.Context, request history.Replay, staleAfter time.Duration, into cache.Writer) error {
	replay := &fleetReplay{
		Replay:       request,
		fleet:        into,
		staleAfter:   staleAfter,
		readObject:   r.readObject,
		podTemplates: map[string]*model.Pod{},
	}
	var unreadable error
	replayNode := func(node string, intervals []*history.Interval) error {
		unreadable = replay.replayNode(node, intervals)
		return unreadable
	}
	err := r.store.Intervals(ctx, request.Start, request.End, request.Node, staleAfter, replayNode)
	if unreadable != nil {
		return unreadable
	}
	return service.Mark(service.ErrUnavailable, err)
}
