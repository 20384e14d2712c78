package api

import (
	"context"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// gate lets so many run, and so many more wait for so long. The rest are shed.
type gate struct {
	what             string
	running, present chan struct{}
	patience         time.Duration
}

func newGate(what string, running, waiting int, patience time.Duration) *gate {
	return &gate{what, make(chan struct{}, running), make(chan struct{}, running+waiting), patience}
}

func overloaded(what string) error {
	return status.Errorf(codes.ResourceExhausted, "the aggregator has too many %s; try again", what)
}

func (g *gate) enter(ctx context.Context) (leave func(), _ error) {
	select {
	case g.present <- struct{}{}:
	default:
		return nil, overloaded(g.what)
	}
	timer := time.NewTimer(g.patience)
	defer timer.Stop()
	select {
	case g.running <- struct{}{}:
		return func() { <-g.running; <-g.present }, nil
	case <-ctx.Done():
		<-g.present
		return nil, status.FromContextError(ctx.Err()).Err()
	case <-timer.C:
		<-g.present
		return nil, overloaded(g.what)
	}
}

// load keeps each kind of work from the others' share. Reports and slow calls may each take half of the cores.
type load struct {
	quick, slow *gate
	// A snapshot takes several times its size once it has been read, so most of a crowd waits before that.
	snapshots, reading *gate
	// scheduler is wide, since its calls wait for kubelets.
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

// maxUncommitted fills one transaction while another commits.
const maxUncommitted = 1000

func newLoad() load {
	cores := runtime.GOMAXPROCS(0)
	return load{
		quick:          newGate("calls waiting", 16*cores, 512, 10*time.Second),
		slow:           newGate("reports, plans and questions about the past waiting", max(1, cores/2), 32, time.Minute),
		snapshots:      newGate("snapshots waiting", maxUncommitted, 5000, 10*time.Second),
		reading:        newGate("snapshots waiting", max(1, cores/2), maxUncommitted, 10*time.Second),
		scheduler:      newGate("calls of the scheduler waiting", 1024, 0, time.Second),
		reports:        newByteBudget("large reports", reportBudgetBytes),
		requests:       newByteBudget("large requests", requestBudgetBytes),
		parsing:        newByteBudget("large requests", parsingBudgetBytes),
		schedulerCalls: newByteBudget("large calls of the scheduler", schedulerBudgetBytes),
	}
}
