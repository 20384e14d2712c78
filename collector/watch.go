package collector

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/collector/internal/notify"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// debounce lets a burst of writes end before they are read.
	debounce = 40 * time.Millisecond
	// minPause between readings keeps them far below the kubelet's rate limit, which all its clients share.
	minPause = 200 * time.Millisecond
	// afterChange is the wait for what follows a change without touching a file. Each
	// further wait is backoff times as long, up to idlePoll.
	afterChange = 500 * time.Millisecond
	backoff     = 4
	// blindPoll is the interval when files cannot be watched.
	blindPoll = 700 * time.Millisecond
	idlePoll  = 30 * time.Second
	// failedPoll is the longest interval while a source fails or is expected to change.
	failedPoll = 5 * time.Second
)

// Watch reads the node whenever it may have changed, and calls each with the
// first reading and every later one, changed or not. It returns when ctx ends.
func (c *Collector) Watch(ctx context.Context, each func(Reading)) {
	notifier := notify.New(c.resourcesFile)
	defer notifier.Close()
	timer := time.NewTimer(idlePoll)
	defer timer.Stop()
	var wasFailing bool
	followUp := cmp.Or(c.followUp, afterChange)
	for wait := idlePoll; ; {
		reading := c.read(ctx)
		if ctx.Err() != nil {
			return // The sources did not fail: they were cut off.
		}
		added, complete := notifier.Follow(c.hostPaths(reading.folders))
		each(reading.Reading)

		failing := slices.ContainsFunc(reading.Snapshot.Sources, func(source *headroomv1.Source) bool {
			return source.State == headroomv1.SourceState_SOURCE_STATE_FAILED
		})
		if added || failing && !wasFailing {
			wait = min(wait, followUp)
		}
		wasFailing = failing
		next := wait
		switch {
		case !complete || c.host != "" && reading.blind:
			next = min(next, blindPoll)
		case c.host != "" && (failing || reading.settling):
			next = min(next, failedPoll)
		}
		if !reading.recheckAt.IsZero() {
			next = min(next, time.Until(reading.recheckAt))
		}
		earliest := time.Now().Add(minPause)
		timer.Reset(max(next, minPause))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			wait = min(backoff*wait, idlePoll)
			continue
		case <-notifier.Changed:
			wait = followUp
		}
		timer.Reset(max(debounce, time.Until(earliest)))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		select {
		case <-notifier.Changed: // The coming reading covers it.
		default:
		}
	}
}

func (c *Collector) hostPaths(folders []string) []string {
	if c.host == "" {
		return nil
	}
	paths := make([]string, len(folders))
	for i, folder := range folders {
		paths[i] = c.host.Path(folder)
	}
	return paths
}
