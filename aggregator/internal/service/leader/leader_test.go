package leader

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// fakeStore lets this aggregator lead at once.
type fakeStore struct{ reloads atomic.Int64 }

func (*fakeStore) Attend(ctx context.Context, _ func(), lead func(context.Context)) error {
	lead(ctx)
	return nil
}

func (*fakeStore) MarkOutdated()    {}
func (f *fakeStore) Reloads() int64 { return f.reloads.Load() }

func TestDutiesStartAgainAfterAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &fakeStore{}
		e := New(db, db, slog.New(slog.DiscardHandler))
		var starts atomic.Int64
		go e.Run(t.Context(), func(ctx context.Context) {
			starts.Add(1)
			<-ctx.Done()
		})
		for _, want := range []int64{1, 2} {
			time.Sleep(time.Minute)
			synctest.Wait()
			if !e.Leading() || starts.Load() != want {
				t.Errorf("leading is %v after %d starts, want %d", e.Leading(), starts.Load(), want)
			}
			db.reloads.Add(1)
		}
	})
}
