package service

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxThoughts and maxUnsaved bound what waits for the processor, and for Postgres.
	maxThoughts = 100_000
	maxUnsaved  = 10_000

	roundEvery   = 500 * time.Millisecond
	roundTimeout = 10 * time.Second
	tidyEvery    = time.Minute
	// deletedFor is how long the exporter of a deleted node is not heard.
	deletedFor = 24 * time.Hour
)

// chores is work that no watch or call should wait for. It is safe for concurrent use.
type chores struct {
	thoughts chan func(context.Context)
	wake     chan struct{}
	dropped  atomic.Int64
	// outdated is set when another aggregator has committed something.
	outdated atomic.Bool

	mu sync.Mutex
	unsaved
	// touched is the nodes whose pods or report have changed.
	touched map[string]bool
}

// unsaved is what the store has yet to commit.
type unsaved struct {
	incidents []*headroomv1.Incident
	// retired has the deleted nodes' last generations.
	retired map[string]int64
	// finished has pods' UIDs by their holds' serials and their indexes in those.
	finished map[int64]map[int]string
}

func newChores() *chores {
	return &chores{wake: make(chan struct{}, 1), touched: map[string]bool{}, unsaved: unsaved{retired: map[string]int64{}, finished: map[int64]map[int]string{}}}
}

func (c *chores) think(thought func(context.Context)) {
	select {
	case c.thoughts <- thought:
	default:
		c.dropped.Add(1)
	}
}

func (c *chores) add(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *chores) outdate() { c.add(func() { c.outdated.Store(true) }) }

func (c *chores) record(incident *headroomv1.Incident) {
	c.add(func() {
		if len(c.incidents) < maxUnsaved {
			c.incidents = append(c.incidents, incident)
		} else {
			c.dropped.Add(1)
		}
	})
}

func (c *chores) retire(node string, generation int64) {
	c.add(func() { c.retired[node] = generation })
}

func (c *chores) touch(node string) { c.add(func() { c.touched[node] = true }) }

func (c *chores) finish(p model.Place, uid string) {
	c.add(func() {
		if c.finished[p.Serial] == nil {
			c.finished[p.Serial] = map[int]string{}
		}
		c.finished[p.Serial][p.Index] = uid
	})
}

func (c *chores) hasFinished() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.finished) > 0
}

// Dropped returns how many pods went unscored or unrecorded, for want of room to wait in.
func (s *Service) Dropped() int64 { return s.chores.dropped.Load() }

// Run commits reports, follows the store, ends holds, keeps score and tidies up until ctx
// ends. Call it once, after Restore. Each duty runs for as long as this aggregator leads.
func (s *Service) Run(ctx context.Context, log *slog.Logger, duties ...func(context.Context)) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.commitReports(ctx) })
	running.Go(func() { s.maintainHolds(ctx, log) })
	running.Go(func() { s.attend(ctx, log, duties) })
	running.Go(func() { repeat(ctx, log, "follow heartbeats", s.staleAfter/6, s.followHeartbeats) })
	running.Go(func() { s.followRetention(ctx, log) })
	running.Go(func() { s.watchWrites(ctx, log) })
	running.Go(func() {
		for {
			select {
			case thought := <-s.chores.thoughts:
				thought(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	ticker := time.NewTicker(roundEvery)
	tidied := time.Time{}
	defer ticker.Stop()
	for {
		ticked := false
		select {
		case <-ticker.C:
			ticked = true
		case <-s.chores.wake:
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_, _ = s.save(last) // There is no one left to tell.
			return
		}
		s.Fleet.Snapshot() // So that the next question does not wait for the changes to be worked out.
		s.settleHolds()
		if !ticked && s.StoreFault() != nil {
			continue
		}
		tidy := ticked && time.Since(tidied) > tidyEvery
		err := s.round(ctx, ticked, tidy)
		if tidy && err == nil {
			tidied = time.Now()
		}
		if ctx.Err() == nil && (ticked || err != nil) {
			s.noteStore(ctx, err, log)
		}
	}
}

func (s *Service) round(ctx context.Context, ticked, tidy bool) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	changed, err := s.save(ctx)
	if s.chores.outdated.Swap(false) || ticked || changed {
		err = errors.Join(err, s.catchUp(ctx))
	}
	if err == nil && tidy {
		s.retireStrangers()
		s.Fleet.ForgetDeleted(time.Now().Add(-deletedFor))
		s.Fleet.ForgetEndedGrants(time.Now().Add(-endedGrantsFor))
	}
	return err
}

// save keeps what it could not commit for the next time, and reports whether a hold has changed.
func (s *Service) save(ctx context.Context) (changed bool, err error) {
	c := s.chores
	// Holds are named by their serials, which a database that has lost commits gives to other holds.
	if c.hasFinished() {
		if err := s.catchUp(ctx); err != nil {
			return false, err
		}
	}
	c.mu.Lock()
	incidents := c.incidents
	retired := maps.Clone(c.retired)
	finished := map[int64]map[int]string{}
	for serial, members := range c.finished {
		finished[serial] = maps.Clone(members)
	}
	c.mu.Unlock()
	saved := func(err error, forget func()) error {
		if err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			forget()
		}
		return err
	}
	if len(finished) > 0 {
		err = saved(s.finishMembers(ctx, finished), func() {
			maps.DeleteFunc(c.finished, func(serial int64, members map[int]string) bool { return maps.Equal(members, finished[serial]) })
		})
	}
	if len(retired) > 0 {
		err = errors.Join(err, saved(s.store.RetireNodes(ctx, retired, s.bounds()), func() {
			maps.DeleteFunc(c.retired, func(node string, generation int64) bool { return retired[node] == generation })
		}))
	}
	if len(incidents) > 0 {
		err = errors.Join(err, saved(s.store.SaveIncidents(ctx, incidents), func() { c.incidents = c.incidents[len(incidents):] }))
	}
	return len(finished)+len(retired) > 0, err
}

// retireStrangers finds the nodes that were deleted while nothing watched.
func (s *Service) retireStrangers() {
	if !s.Watching() || s.checkSynced() != nil || s.lost() != "" {
		return
	}
	now := s.Now()
	for node := range now.From("") {
		if now.Foreign(node) && node.StaleAt(now.StaleBefore) {
			s.chores.retire(node.Name, node.Generation)
		}
	}
}

func (s *Service) noteStore(ctx context.Context, err error, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s.storeAway.Store(err != nil && s.store.Ping(ctx) != nil)
	switch was := s.storeFault.Swap(&err); {
	case err != nil && (was == nil || *was == nil):
		log.Error("Postgres is away; holds cannot be taken or ended until it is back", "error", err)
	case err == nil && was != nil && *was != nil:
		log.Info("Postgres is back")
	}
}

// StoreFault returns why the store could not be followed a moment ago, if it could not.
func (s *Service) StoreFault() error {
	if err := s.storeFault.Load(); err != nil {
		return *err
	}
	return nil
}

// checkStore fails at once where a call would wait for a store that is away.
func (s *Service) checkStore() error {
	if s.storeAway.Load() {
		return Mark(ErrUnavailable, errors.New("this cannot be done while Postgres is away; try again"))
	}
	return nil
}

const storeWarning = "Postgres is away: answers come from memory, and lack what has changed since it went"

// StoreWarning is empty while the store answers and takes writes.
func (s *Service) StoreWarning() string {
	if s.storeAway.Load() {
		return storeWarning
	}
	if s.WriteFault() != nil {
		return writeWarning
	}
	return ""
}
