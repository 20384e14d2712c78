package work

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEventCallsItsHandlersInOrder(t *testing.T) {
	var event Event[string]
	var got []string
	event.Subscribe(func(value string) { got = append(got, "first "+value) })
	event.Subscribe(func(value string) { got = append(got, "second "+value) })
	event.Fire("a")
	if diff := cmp.Diff([]string{"first a", "second a"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRepeatLogsOnlyTheFirstOfARunOfFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		away := errors.New("away")
		results := []error{away, away, nil, away, away}
		ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer cancel()
		calls := 0
		Repeat(ctx, slog.New(slog.NewTextHandler(&logged, nil)), "read", time.Second, func(context.Context) error {
			calls++
			return results[calls-1]
		})
		lines := strings.Count(logged.String(), `msg="cannot read; trying again" error=away`)
		if calls != 5 || lines != 2 {
			t.Errorf("got %d calls and %d lines, want 5 and 2", calls, lines)
		}
	})
}

func TestBoundedNamesItsLimitOnlyWhenTheLimitEndedTheTask(t *testing.T) {
	for callerWaits, want := range map[time.Duration]string{
		time.Second: "context deadline exceeded",
		time.Hour:   "no answer within the limit of 2m0s; ask about fewer pods or candidates: context deadline exceeded",
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), callerWaits)
			defer cancel()
			_, err := Bounded(ctx, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			})
			if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
