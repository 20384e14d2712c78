package work

import (
	"context"
	"fmt"
	"time"
)

// MaxTime is the longest that one request may compute.
const MaxTime = 2 * time.Minute

// Bounded runs task for at most MaxTime, so that one request cannot take a core for as long as its caller will wait.
func Bounded[T any](ctx context.Context, task func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, MaxTime)
	defer cancel()
	answer, err := task(limited)
	reachedLimit := limited.Err() != nil && ctx.Err() == nil
	if reachedLimit && err != nil {
		err = fmt.Errorf("no answer within the limit of %v; ask about fewer pods or candidates: %w", MaxTime, err)
	}
	return answer, err
}
