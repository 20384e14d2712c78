// Package retention stores how long history is kept, and deletes what is older.
package retention

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/when"
)

const (
	followEvery   = 2 * time.Second
	followTimeout = 10 * time.Second
	pruneEvery    = time.Minute
)

// Store keeps the retention, and deletes what is older than the retention allows.
type Store interface {
	Retention(context.Context) (*history.Retention, error)
	SaveSettings(context.Context, history.Settings) error
	CheckClock(ctx context.Context, now time.Time) (gap time.Duration, _ error)
	Expire(context.Context, *history.Retention) error
	Prune(context.Context, *history.Retention) error
}

// Config says what history is kept.
type Config struct {
	// Chosen has the settings that this aggregator was started with.
	Chosen history.Settings
	// DefaultGroupLabels apply until an aggregator has been started with others.
	DefaultGroupLabels []string
	// StaleAfter is how long an exporter may be silent.
	StaleAfter time.Duration
}

// Service is safe for concurrent use.
type Service struct {
	now    func() time.Time
	store  Store
	config Config
	log    *slog.Logger
	// stored is the stored retention as it was last read.
	stored atomic.Pointer[history.Retention]
}

// New returns a service that has not read the store yet. SaveChosenSettings reads it first.
func New(now func() time.Time, store Store, config Config, log *slog.Logger) *Service {
	s := &Service{now: now, store: store, config: config, log: log}
	s.stored.Store(&history.Retention{})
	return s
}

// Bounds returns the limits within which history is written and read.
func (s *Service) Bounds() history.Bounds {
	return history.Bounds{StaleAfter: s.config.StaleAfter, Oldest: s.stored.Load().OldestDetail()}
}

// BindHolds returns how long the extender's holds are kept once they have ended.
func (s *Service) BindHolds() time.Duration { return s.stored.Load().BindHolds }

// GroupLabels returns the node labels that rollups are grouped by.
func (s *Service) GroupLabels() []string {
	stored := s.stored.Load().GroupLabels
	if stored != nil {
		return stored
	}
	chosen := s.config.Chosen.GroupLabels
	if chosen != nil {
		return chosen
	}
	return s.config.DefaultGroupLabels
}

func inDays(span time.Duration) string {
	return fmt.Sprintf("%.0f days", span.Hours()/when.Day.Hours())
}

// SaveChosenSettings stores the settings that this aggregator was started with, and leaves the others as they are.
func (s *Service) SaveChosenSettings(ctx context.Context) error {
	stored, err := s.store.Retention(ctx)
	if err != nil {
		return err
	}
	chosen := s.config.Chosen
	onlyRollupsChosen := chosen.Detail == 0 && chosen.Rollups != 0
	if onlyRollupsChosen && chosen.Rollups < stored.Detail {
		err := fmt.Errorf("rollups must be kept for at least as long as detail, %s; give --keep-detail too", inDays(stored.Detail))
		return service.Mark(service.ErrInvalid, err)
	}
	current, err := s.saveSettings(ctx, stored, chosen)
	if err != nil {
		return err
	}
	s.log.Info("keeping history; --keep-detail and --keep-rollups change this",
		"detail", inDays(current.Detail), "rollups", inDays(current.Rollups))
	return nil
}

// saveSettings writes only if something changes, so that an aggregator can start on a read-only database.
func (s *Service) saveSettings(ctx context.Context, stored *history.Retention, wanted history.Settings) (*history.Retention, error) {
	newDetail := wanted.Detail != 0 && wanted.Detail != stored.Detail
	newRollups := wanted.Rollups != 0 && wanted.Rollups != stored.Rollups
	newLabels := wanted.GroupLabels != nil && (stored.GroupLabels == nil || !slices.Equal(wanted.GroupLabels, stored.GroupLabels))
	changed := newDetail || newRollups || newLabels
	if changed {
		if err := s.store.SaveSettings(ctx, wanted); err != nil {
			return nil, err
		}
	}
	return s.readRetention(ctx)
}

func (s *Service) readRetention(ctx context.Context) (*history.Retention, error) {
	stored, err := s.store.Retention(ctx)
	if err != nil {
		return nil, err
	}
	s.stored.Store(stored)
	return stored, nil
}

// Follow keeps the retention in memory current until ctx ends. A database
// that was restored or has lost commits may have a shorter retention than this
// aggregator was started with. Nobody has asked for that, so it is lengthened again.
func (s *Service) Follow(ctx context.Context, countReloads func() int64) {
	reloads := countReloads()
	work.Repeat(ctx, s.log, "read the retention", followEvery, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, followTimeout)
		defer cancel()
		seen := countReloads()
		stored, err := s.readRetention(ctx)
		if err != nil || seen == reloads {
			return err
		}
		chosen := s.config.Chosen
		wanted := history.Settings{Detail: max(chosen.Detail, stored.Detail), Rollups: max(chosen.Rollups, stored.Rollups)}
		if stored.GroupLabels == nil {
			wanted.GroupLabels = chosen.GroupLabels
		}
		if _, err := s.saveSettings(ctx, stored, wanted); err != nil {
			return err
		}
		reloads = seen
		return nil
	})
}

// PruneRegularly deletes old records until ctx ends. Only the leader runs it.
func (s *Service) PruneRegularly(ctx context.Context) {
	work.Repeat(ctx, s.log, "delete old records", pruneEvery, s.prune)
}

// prune deletes the history, holds and incidents that are older than the stored retention allows.
func (s *Service) prune(ctx context.Context) error {
	gap, err := s.store.CheckClock(ctx, s.now())
	if err != nil {
		return err
	}
	if gap > 0 {
		s.log.Info("found downtime or a clock jump, which does not count toward retention", "gap", gap.Round(time.Second))
	}
	keep, err := s.readRetention(ctx)
	if err != nil {
		return err
	}
	return errors.Join(s.store.Expire(ctx, keep), s.store.Prune(ctx, keep))
}
