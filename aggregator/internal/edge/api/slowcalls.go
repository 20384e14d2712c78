package api

import (
	"context"
	"time"
)

// longAfter is how long a slow call may run before it counts as a long one.
const longAfter = 2 * time.Second

// slowCalls limits the calls that read history or search at length, so that a long call holds up no short one.
// Nothing tells in advance which calls are long. Each call therefore starts as a short one, and gives up that place after longAfter.
type slowCalls struct{ short, long *gate }

// run answers a call. If the call turns out to be long while no place for that is free, run cancels the
// call, waits for such a place, and starts the call again. The call must therefore change nothing.
func (s slowCalls) run(ctx context.Context, call func(context.Context) (any, error)) (any, error) {
	response, interrupted, err := s.runAsShort(ctx, call)
	if err == nil || !interrupted {
		return response, err
	}
	return s.long.run(ctx, call)
}

// runAsShort starts a call as a short one. interrupted says that the call was cancelled to make way for others.
func (s slowCalls) runAsShort(ctx context.Context, call func(context.Context) (any, error)) (_ any, interrupted bool, _ error) {
	leave, err := s.short.enter(ctx)
	if err != nil {
		return nil, false, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// mustRestart gets one value once the call has turned long. After that, leave no longer changes.
	mustRestart := make(chan bool, 1)
	timer := time.AfterFunc(longAfter, func() {
		hasPlace := s.long.enterIfFree()
		if hasPlace {
			leave()
			leave = s.long.leave
		} else {
			cancel()
		}
		mustRestart <- !hasPlace
	})
	defer func() {
		if !timer.Stop() {
			interrupted = <-mustRestart
		}
		leave()
	}()
	response, err := call(ctx)
	return response, false, err
}
