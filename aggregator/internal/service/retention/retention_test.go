package retention

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/when"
)

type fakeStore struct {
	Store
	writes int
}

func (*fakeStore) Retention(context.Context) (*history.Retention, error) {
	return &history.Retention{Detail: 30 * when.Day, Rollups: 700 * when.Day}, nil
}

func (f *fakeStore) SaveSettings(context.Context, history.Settings) error {
	f.writes++
	return nil
}

func TestOnlyValidNewSettingsAreWritten(t *testing.T) {
	for name, test := range map[string]struct {
		chosen history.Settings
		writes int
		err    error
	}{
		"none chosen":                 {},
		"as stored":                   {chosen: history.Settings{Detail: 30 * when.Day}},
		"new":                         {chosen: history.Settings{Detail: when.Day}, writes: 1},
		"rollups shorter than detail": {chosen: history.Settings{Rollups: when.Day}, err: service.ErrInvalid},
	} {
		db := &fakeStore{}
		err := New(time.Now, db, Config{Chosen: test.chosen}, slog.New(slog.DiscardHandler)).SaveChosenSettings(t.Context())
		if !errors.Is(err, test.err) || db.writes != test.writes {
			t.Errorf("%s: got %d writes, %v", name, db.writes, err)
		}
	}
}

// memoryStore keeps a retention, and notes the retentions by which it was asked to delete.
type memoryStore struct {
	stored   history.Retention
	clockErr error
	deletes  []string
}

func (m *memoryStore) Retention(context.Context) (*history.Retention, error) {
	return new(m.stored), nil
}

func (m *memoryStore) SaveSettings(_ context.Context, settings history.Settings) error {
	m.stored.Detail = settings.Detail
	m.stored.Rollups = settings.Rollups
	m.stored.GroupLabels = settings.GroupLabels
	return nil
}

func (m *memoryStore) CheckClock(_ context.Context, now time.Time) (time.Duration, error) {
	m.stored.CheckedAt = now
	return time.Hour, m.clockErr
}

func (m *memoryStore) Expire(_ context.Context, keep *history.Retention) error {
	m.deletes = append(m.deletes, "expire "+keep.CheckedAt.UTC().Format(time.TimeOnly))
	return nil
}

func (m *memoryStore) Prune(_ context.Context, keep *history.Retention) error {
	m.deletes = append(m.deletes, "prune "+keep.CheckedAt.UTC().Format(time.TimeOnly))
	return nil
}

var quiet = slog.New(slog.DiscardHandler)

func TestStoredRetentionDecidesTheBoundsAndLabels(t *testing.T) {
	db := &memoryStore{stored: history.Retention{
		CheckedAt:   scenario.Now,
		Detail:      when.Day,
		BindHolds:   time.Hour,
		GroupLabels: []string{"stored"},
	}}
	s := New(time.Now, db, Config{DefaultGroupLabels: []string{"default"}, StaleAfter: time.Minute}, quiet)
	if diff := cmp.Diff([]string{"default"}, s.GroupLabels()); diff != "" {
		t.Error(diff)
	}
	if err := s.SaveChosenSettings(t.Context()); err != nil {
		t.Fatal(err)
	}
	bounds := history.Bounds{StaleAfter: time.Minute, Oldest: scenario.Now.Add(-when.Day)}
	if diff := cmp.Diff(bounds, s.Bounds()) + cmp.Diff([]string{"stored"}, s.GroupLabels()) + cmp.Diff(time.Hour, s.BindHolds()); diff != "" {
		t.Error(diff)
	}
}

func TestRetentionIsLengthenedOnlyAfterAReload(t *testing.T) {
	stored := history.Retention{Detail: 30 * when.Day, Rollups: 700 * when.Day}
	chosen := history.Settings{Detail: 90 * when.Day, Rollups: 100 * when.Day, GroupLabels: []string{"pool"}}
	for reloadAfter, want := range map[time.Duration]history.Retention{
		time.Hour:   stored,
		time.Second: {Detail: 90 * when.Day, Rollups: 700 * when.Day, GroupLabels: []string{"pool"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := &memoryStore{stored: stored}
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			New(time.Now, db, Config{Chosen: chosen}, quiet).Follow(ctx, func() int64 { return int64(time.Since(start) / reloadAfter) })
			if diff := cmp.Diff(want, db.stored); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPruningGoesByAClockThatWasJustChecked(t *testing.T) {
	for clockErr, want := range map[error][]string{
		nil:                {"expire 00:00:00", "prune 00:00:00", "expire 00:01:00", "prune 00:01:00"},
		errors.New("away"): nil,
	} {
		synctest.Test(t, func(t *testing.T) {
			db := &memoryStore{clockErr: clockErr}
			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
			defer cancel()
			New(time.Now, db, Config{}, quiet).PruneRegularly(ctx)
			if diff := cmp.Diff(want, db.deletes); diff != "" {
				t.Error(diff)
			}
		})
	}
}
