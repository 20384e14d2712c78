package api

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// timedCall is a slow call that needs some time, and stops when its context ends.
type timedCall struct {
	starts int
	done   chan error
}

func startCall(ctx context.Context, calls slowCalls, needs time.Duration) *timedCall {
	c := &timedCall{done: make(chan error, 1)}
	go func() {
		_, err := calls.run(ctx, func(ctx context.Context) (any, error) {
			c.starts++
			select {
			case <-time.After(needs):
				return nil, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
		c.done <- err
	}()
	synctest.Wait()
	return c
}

func onePlaceEach() slowCalls {
	return slowCalls{short: newGate("short calls", 1, 8, time.Minute), long: newGate("long calls", 1, 8, time.Minute)}
}

func TestLongCallsHoldUpNoShortOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := onePlaceEach()
		first := startCall(t.Context(), calls, 30*time.Second)
		second := startCall(t.Context(), calls, 30*time.Second)
		time.Sleep(10 * time.Second)

		start := time.Now()
		short := startCall(t.Context(), calls, time.Second)
		if err := <-short.done; err != nil || time.Since(start) != time.Second {
			t.Errorf("the short call got %v after %v", err, time.Since(start))
		}
		if err := <-first.done; err != nil || first.starts != 1 {
			t.Errorf("the first long call got %v, and was started %d times", err, first.starts)
		}
		if err := <-second.done; err != nil || second.starts != 2 {
			t.Errorf("the second long call got %v, and was started %d times", err, second.starts)
		}
		if len(calls.short.present)+len(calls.long.present) > 0 {
			t.Error("a call has kept its place")
		}
	})
}

func TestSlowCallStopsWhenItsCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := onePlaceEach()
		ctx, leave := context.WithCancel(t.Context())
		// The calls are then running as a long one, waiting to start again, running as a short one, and waiting to start.
		var started []*timedCall
		for range 4 {
			started = append(started, startCall(ctx, calls, time.Hour))
		}
		time.Sleep(2*longAfter + longAfter/2)

		start := time.Now()
		leave()
		for i, call := range started {
			if err := <-call.done; err == nil || time.Since(start) > 0 {
				t.Errorf("call %d got %v after %v", i, err, time.Since(start))
			}
		}
		if len(calls.short.present)+len(calls.long.present) > 0 {
			t.Error("a call has kept its place")
		}
	})
}
