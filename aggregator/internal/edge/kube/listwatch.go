package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

const (
	// watchTimeout is how long the API server is asked to keep one watch open.
	watchTimeout = 5 * time.Minute
	// shortWatch is client-go's limit: a watch that ends sooner, with no event, has failed.
	shortWatch = time.Second
	// maxDiscoveryDelay is the longest wait before Headroom looks again for a kind that the cluster does not serve.
	maxDiscoveryDelay = time.Minute
)

var (
	errWatchCut = errors.New("the watch was cut off as it began")
	// errListAgain takes the place of every error that the reflector would see, so that it backs off and lists again.
	// After some errors the reflector would otherwise resume its watch, and a resumed watch does not tell when it has caught up.
	errListAgain = errors.New("the kind must be listed again")
)

// listWatcher lists and watches one kind for client-go's reflector. It adds what the reflector lacks:
// it reports each fault and each recovery, finds the version that the cluster serves, and converts a list one page at a time.
type listWatcher struct {
	toolscache.ListWatch
	cluster *Cluster
	kind    kind
	store   *objectStore
	health  *healthReporter
	// version is the API version of the last list. It is nil while the cluster does not serve the kind.
	version *schema.GroupVersion
	// discoveryDelay is how long to wait before the next list. It is 0 while the cluster serves the kind.
	discoveryDelay time.Duration

	// listing is held during a list, and forwarding counts the open watches. waitUntilIdle waits for both.
	listing    sync.Mutex
	forwarding sync.WaitGroup
}

// IsWatchListSemanticsUnSupported turns off the reflector's streaming list, which holds every object until the last has come.
func (*listWatcher) IsWatchListSemanticsUnSupported() bool { return true }

// list brings the store up to date. It gives the reflector only the resource version to watch from, and no items.
func (lw *listWatcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	lw.listing.Lock()
	defer lw.listing.Unlock()
	select {
	case <-time.After(lw.discoveryDelay):
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lastDelay := lw.discoveryDelay
	lw.discoveryDelay = 0
	resourceVersion, err := lw.listIntoStore(ctx)
	if err != nil {
		lw.reportFault(ctx, err)
		return nil, errListAgain
	}
	lw.health.state.NotInstalled = lw.isNotInstalled()
	if lw.version == nil {
		// The next list finds the kind if it has been installed by then.
		lw.discoveryDelay = min(2*lastDelay+firstRetryDelay, maxDiscoveryDelay)
		lw.health.reportHealthy("the cluster does not serve this kind")
		return nil, errListAgain
	}
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion}}, nil
}

// isNotInstalled reports whether the last list found that the cluster lacks the kind's CRD.
func (lw *listWatcher) isNotInstalled() bool { return lw.kind.isCustom && lw.version == nil }

// listIntoStore makes the store match the cluster, and returns the resource version of the list.
// It converts one page at a time, so it never holds a whole cluster's objects.
func (lw *listWatcher) listIntoStore(ctx context.Context) (resourceVersion string, err error) {
	lw.version, err = lw.cluster.servedVersion(ctx, lw.kind.resource, lw.kind.versions)
	if err != nil {
		return "", err
	}
	listed := sets.New[types.NamespacedName]()
	if lw.version == nil {
		lw.store.keepOnly(listed)
		return "", nil
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		request := lw.cluster.listRequest(*lw.version, lw.kind.resource, options)
		page, err := request.Timeout(requestTimeout).Do(ctx).Get()
		if err != nil {
			return nil, err
		}
		resourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		return page, err
	})
	pages.PageBufferSize = 1
	err = pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		listed.Insert(nameOf(object))
		return lw.store.Add(object)
	})
	if err != nil {
		return "", err
	}
	lw.store.keepOnly(listed)
	return resourceVersion, nil
}

// watch opens a watch, and reports the kind as healthy until that watch fails.
func (lw *listWatcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	options.TimeoutSeconds = new(int64(watchTimeout.Seconds()))
	// The deadline ends a dead connection that a proxy keeps open.
	watchCtx, cancel := context.WithTimeout(ctx, watchTimeout+requestTimeout)
	source, err := lw.cluster.listRequest(*lw.version, lw.kind.resource, options).Watch(watchCtx)
	if _, connected := source.(*watch.StreamWatcher); err == nil && !connected {
		// client-go answers a broken connection with an empty watch and no error.
		err = errWatchCut
	}
	if err != nil {
		cancel()
		lw.reportFault(ctx, err)
		return nil, errListAgain
	}
	// A list is not enough to be healthy: only an open watch shows that RBAC allows watching too.
	lw.health.reportHealthy("following the cluster")

	events := make(chan watch.Event)
	lw.forwarding.Go(func() {
		defer close(events)
		defer cancel()
		defer source.Stop()
		err := forwardEvents(watchCtx, source, events)
		if err == nil {
			return
		}
		lw.reportFault(ctx, err)
		status := &metav1.Status{Status: metav1.StatusFailure, Message: errListAgain.Error()}
		select {
		case events <- watch.Event{Type: watch.Error, Object: status}:
		case <-ctx.Done():
		}
	})
	return watch.NewProxyWatcher(events), nil
}

// forwardEvents copies events until the watch ends. It returns nil when a new watch can resume where this one ended.
func forwardEvents(ctx context.Context, source watch.Interface, events chan<- watch.Event) error {
	opened := time.Now()
	forwarded := 0
	for event := range source.ResultChan() {
		_, isObject := event.Object.(metav1.Object)
		if event.Type == watch.Error || !isObject {
			return apierrors.FromObject(event.Object)
		}
		select {
		case events <- event:
			forwarded++
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if forwarded == 0 && time.Since(opened) < shortWatch {
		return errWatchCut
	}
	return ctx.Err()
}

// reportFault reports a failed list or watch, unless the cause is that Headroom is stopping.
func (lw *listWatcher) reportFault(ctx context.Context, err error) {
	if ctx.Err() == nil {
		lw.health.reportFault(err, permissionTo(lw.kind.groupResource(), "list", "watch"))
	}
}

// waitUntilIdle returns when no list or watch can write to the service any more.
// The reflector returns as soon as its context ends, even in the middle of a list.
func (lw *listWatcher) waitUntilIdle() {
	lw.listing.Lock()
	defer lw.listing.Unlock()
	lw.forwarding.Wait()
}
