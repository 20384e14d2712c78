package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const (
	listTimeout  = time.Minute
	watchTimeout = 5 * time.Minute
	firstRetry   = 250 * time.Millisecond
	lastRetry    = 8 * time.Second
)

var errWatchCut = errors.New("the watch was cut off as it began")

// follower keeps one kind current. It takes the place of client-go's
// reflector, which retries in silence and does not tell when it is current again.
type follower struct {
	*Cluster
	kind
	log *slog.Logger
	// version is nil while the cluster does not serve the kind.
	version         *schema.GroupVersion
	resourceVersion string
	known           map[types.NamespacedName]known
}

type known struct {
	uid             types.UID
	resourceVersion string
	remove          func()
}

func (c *Cluster) followers(into *cluster.Cluster, log *slog.Logger) (followers []*follower) {
	for _, k := range c.kinds(into) {
		followers = append(followers, &follower{
			Cluster: c,
			kind:    k,
			log:     log.With("kind", k.name),
			known:   map[types.NamespacedName]known{},
		})
		into.SetFeed(cluster.Feed{Kind: k.name, Optional: k.optional})
	}
	return followers
}

// Read gives the service the cluster as it stands. The notes name what it could do without.
func (c *Cluster) Read(ctx context.Context, into *cluster.Cluster, log *slog.Logger) (notes []string, _ error) {
	ctx = logr.NewContext(ctx, logr.Discard())
	for _, f := range c.followers(into, log) {
		feed := cluster.Feed{Kind: f.name, Optional: f.optional, Synced: true}
		if err := f.list(ctx); err != nil {
			feed.Fault, feed.Fix = describe(err, "list "+f.qualified())
			if !f.optional {
				return nil, errors.New(feed.Trouble())
			}
			notes = append(notes, feed.Trouble())
		}
		into.SetFeed(feed)
	}
	return notes, nil
}

// Watch returns a function that keeps the service's cluster current until its
// context ends. From this call on, the service refuses advice until it has all of it.
func (c *Cluster) Watch(into *cluster.Cluster, log *slog.Logger) func(context.Context) {
	followers := c.followers(into, log)
	return func(ctx context.Context) {
		ctx = logr.NewContext(ctx, logr.Discard()) // Each fault is logged here, once.
		var running sync.WaitGroup
		for _, f := range followers {
			running.Go(func() {
				f.run(ctx, &health{Feed: cluster.Feed{Kind: f.name, Optional: f.optional}, into: into, log: f.log})
			})
		}
		running.Wait()
	}
}

func (f *follower) run(ctx context.Context, h *health) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := f.list(ctx)
		began := time.Now()
		if err == nil && f.version == nil {
			h.well("the cluster does not serve this kind")
		}
		for err == nil && f.version != nil {
			// Only an open watch shows that the right to it has been given too.
			err = f.watch(ctx, func() { h.well("following the cluster") })
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			h.fail(err, "list and watch "+f.qualified())
		}
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		if !sleep(ctx, pause/2+rand.N(pause/2)) {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// list converts a page at a time, so that it never holds a whole cluster's objects.
func (f *follower) list(ctx context.Context) (err error) {
	f.version, err = f.served(ctx, f.resource, f.versions)
	if err != nil {
		return err
	}
	listed := make(map[types.NamespacedName]bool, len(f.known))
	if f.version != nil {
		pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := f.collection(*f.version, f.resource, options).Timeout(listTimeout).Do(ctx).Get()
			if err == nil {
				f.resourceVersion, err = meta.NewAccessor().ResourceVersion(page)
			}
			return page, err
		})
		pages.PageBufferSize = 1
		if err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			listed[f.set(object)] = true
			return nil
		}); err != nil {
			return err
		}
	}
	for key := range f.known {
		if !listed[key] {
			f.remove(key)
		}
	}
	return nil
}

// watch returns nil when it can be taken up again from where it ended.
func (f *follower) watch(ctx context.Context, opened func()) error {
	// Should a proxy keep a dead connection open, this ends it.
	ctx, cancel := context.WithTimeout(ctx, watchTimeout+listTimeout)
	defer cancel()
	began := time.Now()
	from := f.resourceVersion
	events, err := f.collection(*f.version, f.resource, metav1.ListOptions{
		Watch:               true,
		ResourceVersion:     from,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(watchTimeout.Seconds())),
	}).Watch(ctx)
	if err != nil {
		return err
	}
	defer events.Stop()
	if _, connected := events.(*watch.StreamWatcher); !connected {
		return errWatchCut // client-go answers a broken connection with an empty watch.
	}
	opened()
	for event := range events.ResultChan() {
		object, whole := event.Object.(metav1.Object)
		switch {
		case event.Type == watch.Error || !whole:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			f.remove(f.set(event.Object))
		case event.Type != watch.Bookmark:
			f.set(event.Object)
		}
		f.resourceVersion = object.GetResourceVersion()
	}
	if f.resourceVersion == from && time.Since(began) < firstRetry {
		return errWatchCut
	}
	return ctx.Err()
}

func (f *follower) set(item runtime.Object) types.NamespacedName {
	object := item.(metav1.Object)
	key := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	old := f.known[key]
	if old.uid != object.GetUID() {
		f.remove(key) // While a watch is down, an object can be replaced by another of its name.
	} else if old.resourceVersion == object.GetResourceVersion() {
		return key
	}
	remove, err := f.apply(item)
	if err != nil {
		f.log.Error("leaving out an object", "name", key, "error", err)
		f.remove(key)
		return key
	}
	f.known[key] = known{object.GetUID(), object.GetResourceVersion(), remove}
	return key
}

func (f *follower) remove(key types.NamespacedName) {
	if old, found := f.known[key]; found {
		old.remove()
		delete(f.known, key)
	}
}

// health tells the log and the service of each change in a feed's state.
type health struct {
	cluster.Feed
	into *cluster.Cluster
	log  *slog.Logger
	said string
}

func (h *health) well(state string) {
	if h.said != state {
		h.said = state
		h.Synced = true
		h.Fault = ""
		h.Fix = ""
		h.log.Info(state)
		h.into.SetFeed(h.Feed)
	}
}

func (h *health) fail(err error, need string) {
	if h.Fault == "" {
		h.Since = time.Now()
	}
	// An error's own words can differ each time, as a port does.
	h.Fault, h.Fix = describe(err, need)
	if h.said != h.Fix {
		h.said = h.Fix
		h.log.Error("the Kubernetes API fails; trying again", "error", h.Fault, "fix", h.Fix)
	}
	h.into.SetFeed(h.Feed)
}

// describe takes what the failed call needs the right to do.
func describe(err error, need string) (fault, fix string) {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("RBAC forbids it: %v", err), "let Headroom's account " + need
	case errors.Is(err, errNoDefinition):
		return err.Error(), "install that of noderesourcetopology-api"
	case apierrors.IsUnauthorized(err):
		return "the API server refuses the credentials", "renew the kubeconfig's, or the service account's token"
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
		return fmt.Sprintf("the watch has expired: %v", err), "wait while all are listed again"
	case answered:
		return fmt.Sprintf("the API server answers with an error: %v", err), "see the API server's log"
	}
	return fmt.Sprintf("the API server is out of reach: %v", err), "check that it runs, and the kubeconfig's address and CA"
}
