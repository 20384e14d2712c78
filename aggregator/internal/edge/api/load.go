package api

import (
	"context"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// gate limits how many calls run at once, how many more may wait, and for how long. It refuses the other calls.
type gate struct {
	// what names the calls in the error for overload.
	what string
	// running has a token for each running call, and present has one for each call that runs or waits.
	running chan struct{}
	present chan struct{}
	maxWait time.Duration
}

func newGate(what string, running, waiting int, maxWait time.Duration) *gate {
	return &gate{
		what:    what,
		running: make(chan struct{}, running),
		present: make(chan struct{}, running+waiting),
		maxWait: maxWait,
	}
}

func overloaded(what string) error {
	return status.Errorf(codes.ResourceExhausted, "the aggregator has too many %s; try again", what)
}

// enter waits until a call may run. The call must call leave when it ends. The error is a gRPC status.
func (g *gate) enter(ctx context.Context) (leave func(), _ error) {
	select {
	case g.present <- struct{}{}:
	default:
		return nil, overloaded(g.what)
	}
	timer := time.NewTimer(g.maxWait)
	defer timer.Stop()
	select {
	case g.running <- struct{}{}:
		return g.leave, nil
	case <-ctx.Done():
		<-g.present
		return nil, status.FromContextError(ctx.Err()).Err()
	case <-timer.C:
		<-g.present
		return nil, overloaded(g.what)
	}
}

// enterIfFree lets a call run only if it need not wait. The call must then call leave when it ends.
func (g *gate) enterIfFree() bool {
	select {
	case g.present <- struct{}{}:
	default:
		return false
	}
	select {
	case g.running <- struct{}{}:
		return true
	default:
		<-g.present
		return false
	}
}

// run answers a call once the call may run.
func (g *gate) run(ctx context.Context, call func(context.Context) (any, error)) (any, error) {
	leave, err := g.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return call(ctx)
}

func (g *gate) leave() {
	<-g.running
	<-g.present
}

// load has separate limits for each kind of work, so that one kind cannot starve the others.
type load struct {
	// slow limits capacity reports, plans and questions about the past. quick limits all other RPCs.
	quick *gate
	slow  slowCalls
	// snapshots limits the snapshots that are being stored, and reading limits those that are being decoded.
	// A decoded snapshot takes several times its size, so most snapshots wait before they are decoded.
	snapshots, reading *gate
	// scheduler lets many extender calls run at once, because those calls wait for kubelets.
	scheduler *gate
	// reports, requests and schedulerCalls bound the large messages that are being received or answered.
	reports, requests, schedulerCalls *byteBudget
	// parsing bounds the large requests that have been received and are being answered.
	parsing *byteBudget
}

const (
	reportBudgetBytes    = 128 << 20
	requestBudgetBytes   = 64 << 20
	parsingBudgetBytes   = 2 << 20
	schedulerBudgetBytes = 256 << 20
)

// maxUncommitted is how many snapshots may wait for Postgres: enough to fill one transaction while another commits.
const maxUncommitted = 1000

func newLoad() load {
	cores := runtime.GOMAXPROCS(0)
	return load{
		quick: newGate("calls waiting", 16*cores, 512, 10*time.Second),
		slow: slowCalls{
			short: newGate("reports, plans and questions about the past waiting", max(1, cores/2), 32, time.Minute),
			long:  newGate("long reports, plans and questions about the past waiting", max(2, cores/2), 32, time.Minute),
		},
		snapshots:      newGate("snapshots waiting", maxUncommitted, 5000, 10*time.Second),
		reading:        newGate("snapshots waiting", max(1, cores/2), maxUncommitted, 10*time.Second),
		scheduler:      newGate("calls of the scheduler waiting", 1024, 0, time.Second),
		reports:        newByteBudget("large reports", reportBudgetBytes),
		requests:       newByteBudget("large requests", requestBudgetBytes),
		parsing:        newByteBudget("large requests", parsingBudgetBytes),
		schedulerCalls: newByteBudget("large calls of the scheduler", schedulerBudgetBytes),
	}
}
