// Package work has the helpers with which services repeat, limit and announce their work.
package work

import (
	"context"
	"log/slog"
	"time"
)

// Repeat calls task at an interval until ctx ends. It logs only the first of a run of failures.
func Repeat(ctx context.Context, log *slog.Logger, what string, every time.Duration, task func(context.Context) error) {
	failing := false
	for {
		err := task(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("cannot "+what+"; trying again", "error", err)
		}
		failing = err != nil
		if !Sleep(ctx, every) {
			return
		}
	}
}

// Sleep waits for a duration. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
