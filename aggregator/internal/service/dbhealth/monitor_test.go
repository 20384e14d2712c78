package dbhealth

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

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
		for _, want := range []Status{Healthy, NoWrites} {
			time.Sleep(checkWriteEvery)
			synctest.Wait()
			if got := m.Status(); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestProbeAsksTheStoreNow(t *testing.T) {
	m := New(time.Now, &fakeStore{pingErr: errors.New("refused")}, slog.New(slog.DiscardHandler))
	if m.Status() != Healthy || m.Probe(t.Context()) != Away {
		t.Errorf("the status is %v, and the probe gives %v", m.Status(), m.Probe(t.Context()))
	}
}

func TestTwoCommitsInARowThatTimeOutAreAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New(time.Now, &fakeStore{}, slog.New(slog.DiscardHandler))
		go m.WatchWrites(t.Context())
		var got []Status
		for _, result := range []error{context.DeadlineExceeded, context.DeadlineExceeded, nil} {
			m.NoteCommit(result)
			time.Sleep(checkWriteEvery)
			synctest.Wait()
			got = append(got, m.Probe(t.Context()))
		}
		if diff := cmp.Diff([]Status{Healthy, NoWrites, Healthy}, got); diff != "" {
			t.Error(diff)
		}
	})
}
