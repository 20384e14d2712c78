package extender

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// The scheduler tries a pod that an extender refused again only after an event in the cluster, or after five minutes.
// An exporter's report and the end of a hold are no such events. So the extender remembers the pods that it refused,
// and causes an event when one of them would pass.

const (
	// Every recheckEvery, the refused pods are judged again for at most recheckBudget.
	recheckEvery  = time.Second
	recheckBudget = 250 * time.Millisecond
	maxRefused    = 10_000
)

// refusedPods has the last call to filter for each pod that passed on no node. It is safe for concurrent use.
type refusedPods struct {
	mu    sync.Mutex
	byUID map[string]*extenderArgs
	// lastNames is shared among the calls that name the same nodes.
	lastNames []string
}

func (r *refusedPods) add(args *extenderArgs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byUID) >= maxRefused {
		return
	}

	if !slices.Equal(args.names, r.lastNames) {
		r.lastNames = args.names
	}
	if r.byUID == nil {
		r.byUID = map[string]*extenderArgs{}
	}
	r.byUID[args.pod.ObjectUID] = &extenderArgs{pod: args.pod, names: r.lastNames}
}

func (r *refusedPods) remove(args *extenderArgs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byUID, args.pod.ObjectUID)
}

// list returns the calls in a random order, so that each gets its turn when there is no time for all.
func (r *refusedPods) list() []*extenderArgs {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byUID))
}

// noteOutcome remembers a pod that was refused on every node, and forgets one that was not.
func (e *Extender) noteOutcome(args *extenderArgs, outcome *filterOutcome) {
	if e.Wake == nil || outcome.anyNodePasses() {
		e.refused.remove(args)
		return
	}
	e.refused.add(args)
}

// WakeSchedulers calls Wake whenever a refused pod would pass. It returns when ctx ends, or at once if Wake is nil.
func (e *Extender) WakeSchedulers(ctx context.Context, log *slog.Logger) {
	if e.Wake == nil {
		return
	}

	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	// The replica that this one replaces may have refused pods.
	mustWake := true
	var lastFailure string
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		mustWake = e.recheckRefused(ctx) || mustWake
		if !mustWake || e.cluster.CheckSynced() != nil {
			continue
		}

		err := e.Wake(ctx)
		mustWake = err != nil
		if err != nil && err.Error() != lastFailure && ctx.Err() == nil {
			lastFailure = err.Error()
			log.Error("the scheduler cannot be woken, so a refused pod may wait for up to five minutes", "error", err)
		}
	}
}

// recheckRefused forgets the pods that no longer wait. It reports whether it found one that would pass now, and forgets
// that one too, since the scheduler will ask about it again.
func (e *Extender) recheckRefused(ctx context.Context) bool {
	deadline := time.Now().Add(recheckBudget)
	somePass := false
	for _, args := range e.refused.list() {
		known := e.cluster.Pod(args.pod.Name)
		stillWaits := known != nil && known.ObjectUID == args.pod.ObjectUID && known.Node == ""
		if !stillWaits {
			e.refused.remove(args)
			continue
		}
		if somePass || time.Now().After(deadline) {
			continue
		}
		outcome, err := e.filterNodes(ctx, args)
		if err == nil && outcome.anyNodePasses() {
			e.refused.remove(args)
			somePass = true
		}
	}
	return somePass
}
