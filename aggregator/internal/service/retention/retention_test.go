package retention

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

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
