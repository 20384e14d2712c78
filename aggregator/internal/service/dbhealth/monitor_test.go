package dbhealth

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
)

type fakeStore struct{ pingErr, writeErr error }

func (f *fakeStore) Ping(context.Context) error       { return f.pingErr }
func (f *fakeStore) CheckWrite(context.Context) error { return f.writeErr }
func (*fakeStore) CheckSpace(context.Context)         {}
func (*fakeStore) RefusedWithin(time.Duration) error  { return nil }

func TestStoreIsAwayOnlyWhileItDoesNotAnswer(t *testing.T) {
	db := &fakeStore{}
	m := New(time.Now, db, slog.New(slog.DiscardHandler))
	fault := errors.New("fault")
	m.NoteRound(t.Context(), fault)
	if m.CheckStore() != nil || m.StoreFault() == nil {
		t.Errorf("a store that answers: %v, %v", m.CheckStore(), m.StoreFault())
	}
	db.pingErr = fault
	m.NoteRound(t.Context(), fault)
	if !errors.Is(m.CheckStore(), service.ErrUnavailable) {
		t.Errorf("a store that does not answer: %v", m.CheckStore())
	}
	m.NoteRound(t.Context(), nil)
	if m.CheckStore() != nil || m.StoreFault() != nil {
		t.Errorf("a store that is back: %v, %v", m.CheckStore(), m.StoreFault())
	}
}

func TestSecondFailedWriteIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(time.Now, &fakeStore{writeErr: errors.New("read-only")}, slog.New(slog.DiscardHandler))
		go m.WatchWrites(t.Context())
		for _, want := range []string{"", writeWarning} {
			time.Sleep(checkWriteEvery)
			synctest.Wait()
			if got := m.StoreWarning(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}
