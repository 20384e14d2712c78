package kube

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// These are the shortest and the longest time between two attempts to reach the API server.
const (
	firstRetryDelay = 125 * time.Millisecond
	maxRetryDelay   = 8 * time.Second
)

// Read lists the cluster's objects into the service once. Each note names an optional kind that could not be listed.
func (c *Cluster) Read(ctx context.Context, into *cluster.Cluster, log *slog.Logger) (notes []string, _ error) {
	ctx = withoutClientLog(ctx)
	for _, lw := range c.listWatchers(into, log) {
		state := cluster.WatchState{Kind: lw.kind.name, ObjectKind: lw.kind.objectKind, Optional: lw.kind.optional, Synced: true}
		if _, err := lw.listIntoStore(ctx); err != nil {
			state.Fault, state.Fix = describeError(err, permissionTo(lw.kind.groupResource(), "list"))
			if !lw.kind.optional {
				return nil, state.Err()
			}
			state.Synced = false
			notes = append(notes, state.Err().Error())
		}
		state.NotInstalled = state.Synced && lw.isNotInstalled()
		into.SetWatchState(state)
	}
	return append(notes, c.defineCustomResources(into)...), nil
}

// Watch returns a function that keeps the service's objects current until its context ends.
// From the call to Watch on, the service refuses advice until every required kind has synced.
func (c *Cluster) Watch(into *cluster.Cluster, log *slog.Logger) func(context.Context) {
	listWatchers := c.listWatchers(into, log)
	return func(ctx context.Context) {
		ctx = withoutClientLog(ctx)
		var running sync.WaitGroup
		for _, lw := range listWatchers {
			running.Go(func() { runReflector(ctx, lw) })
		}
		running.Wait()
	}
}

// listWatchers returns a listWatcher for each kind, and tells the service that no kind has synced yet.
func (c *Cluster) listWatchers(into *cluster.Cluster, log *slog.Logger) []*listWatcher {
	into.AddWorkloadSource(c)
	var all []*listWatcher
	for _, k := range c.kinds(into) {
		kindLog := log.With("kind", k.name)
		state := cluster.WatchState{Kind: k.name, ObjectKind: k.objectKind, Optional: k.optional}
		into.SetWatchState(state)
		all = append(all, &listWatcher{
			cluster: c,
			kind:    k,
			store:   newObjectStore(k.apply, kindLog),
			health:  &healthReporter{state: state, into: into, log: kindLog},
		})
	}
	return all
}

// runReflector keeps one kind current until ctx ends.
func runReflector(ctx context.Context, lw *listWatcher) {
	lw.ListWithContextFunc = lw.list
	lw.WatchFuncWithContext = lw.watch
	reflector := toolscache.NewReflectorWithOptions(lw, nil, lw.store, toolscache.ReflectorOptions{
		Name: lw.kind.name,
		Backoff: &wait.Backoff{
			Duration: firstRetryDelay,
			Factor:   2,
			Steps:    math.MaxInt32,
			// The jitter is added after the cap, and can double a delay.
			Cap:    maxRetryDelay / 2,
			Jitter: 1,
		},
	})
	reflector.RunWithContext(ctx)
	lw.waitUntilIdle()
}

// withoutClientLog silences client-go, because healthReporter logs each fault once and with its fix.
func withoutClientLog(ctx context.Context) context.Context {
	return logr.NewContext(ctx, logr.Discard())
}
