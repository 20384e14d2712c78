package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/when"
)

const followRetentionEvery = 2 * time.Second

// Keeping says what history is kept.
type Keeping struct {
	// Chosen has the settings that this aggregator was started with.
	Chosen history.Settings
	// DefaultGroupLabels apply until an aggregator has been started with others.
	DefaultGroupLabels []string
	ReadObject         history.ObjectReader
}

func (s *Service) bounds() history.Bounds {
	return history.Bounds{StaleAfter: s.staleAfter, Oldest: s.retention.Load().OldestDetail()}
}

// GroupLabels returns the node labels that rollups are grouped by.
func (s *Service) GroupLabels() []string {
	if stored := s.retention.Load().GroupLabels; stored != nil {
		return stored
	}
	if chosen := s.Keeping.Chosen.GroupLabels; chosen != nil {
		return chosen
	}
	return s.Keeping.DefaultGroupLabels
}

func inDays(span time.Duration) string {
	return fmt.Sprintf("%.0f days", span.Hours()/when.Day.Hours())
}

// saveChosenSettings stores the settings that this aggregator was started with, and leaves the others as they are.
func (s *Service) saveChosenSettings(ctx context.Context, log *slog.Logger) error {
	stored, err := s.store.Retention(ctx)
	if err != nil {
		return err
	}
	chosen := s.Keeping.Chosen
	if chosen.Detail == 0 && chosen.Rollups != 0 && chosen.Rollups < stored.Detail {
		return Mark(ErrInvalid, fmt.Errorf("rollups must be kept for at least as long as detail, %s; give --keep-detail too", inDays(stored.Detail)))
	}
	current, err := s.saveSettings(ctx, stored, chosen)
	if err != nil {
		return err
	}
	log.Info("keeping history; --keep-detail and --keep-rollups change this", "detail", inDays(current.Detail), "rollups", inDays(current.Rollups))
	return nil
}

// saveSettings writes only if something changes, so that an aggregator can start on a read-only database.
func (s *Service) saveSettings(ctx context.Context, stored *history.Retention, wanted history.Settings) (*history.Retention, error) {
	newDetail := wanted.Detail != 0 && wanted.Detail != stored.Detail
	newRollups := wanted.Rollups != 0 && wanted.Rollups != stored.Rollups
	newLabels := wanted.GroupLabels != nil && (stored.GroupLabels == nil || !slices.Equal(wanted.GroupLabels, stored.GroupLabels))
	if newDetail || newRollups || newLabels {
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
	s.retention.Store(stored)
	return stored, nil
}

// followRetention keeps the retention in memory current until ctx ends. A database
// that was restored or has lost commits may have a shorter retention than this
// aggregator was started with. Nobody has asked for that, so it is lengthened again.
func (s *Service) followRetention(ctx context.Context, log *slog.Logger) {
	reloads := s.Reloads()
	repeat(ctx, log, "read the retention", followRetentionEvery, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, roundTimeout)
		defer cancel()
		seen := s.Reloads()
		stored, err := s.readRetention(ctx)
		if err != nil || seen == reloads {
			return err
		}
		chosen := s.Keeping.Chosen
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

// prune deletes the history, holds and incidents that are older than the stored retention allows.
func (s *Service) prune(ctx context.Context, log *slog.Logger) error {
	gap, err := s.store.CheckClock(ctx, time.Now())
	if err != nil {
		return err
	}
	if gap > 0 {
		log.Info("found downtime or a clock jump, which does not count toward retention", "gap", gap.Round(time.Second))
	}
	keep, err := s.readRetention(ctx)
	if err != nil {
		return err
	}
	return errors.Join(s.store.Expire(ctx, keep), s.store.Prune(ctx, keep))
}
