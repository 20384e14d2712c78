package replica

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// roundCounts counts the steps of a replica's rounds. It is the health too.
type roundCounts struct {
	Fault                                          bool
	Prepares, Saves, Readings, Tidies, NotedRounds int
}

func (c *roundCounts) NoteRound(context.Context, error) { c.NotedRounds++ }

func (c *roundCounts) StoreFault() error {
	if c.Fault {
		return errors.New("away")
	}
	return nil
}

func TestRounds(t *testing.T) {
	// Each run has one last save, when it stops.
	for name, test := range map[string]struct {
		wake   func(*Replica)
		runFor time.Duration
		want   roundCounts
	}{
		"a wake saves without reading": {wake: (*Replica).Wake, want: roundCounts{Prepares: 1, Saves: 2}},
		"another's commit is read":     {wake: (*Replica).MarkOutdated, want: roundCounts{Prepares: 1, Saves: 2, Readings: 1}},
		"a faulty store is left alone": {wake: (*Replica).MarkOutdated, want: roundCounts{Fault: true, Prepares: 1, Saves: 1}},
		"each tick reads, and the first tidies": {
			wake:   func(*Replica) {},
			runFor: 3 * roundEvery,
			want:   roundCounts{Prepares: 3, Saves: 4, Readings: 3, Tidies: 1, NotedRounds: 3},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := &fakeStore{}
			r := newReplica(time.Now, db)
			got := &roundCounts{Fault: test.want.Fault}
			save := func(context.Context) (bool, error) {
				got.Saves++
				return false, nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), test.runFor+time.Millisecond)
			defer cancel()
			test.wake(r)
			r.Run(ctx, got, Round{Prepare: func() { got.Prepares++ }, Saves: []SaveFunc{save}, Tidy: func() { got.Tidies++ }})
			got.Readings = db.readings
			if diff := cmp.Diff(test.want, *got); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}
