package collector

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/headroom/headroom/collector/internal/notify"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// debounce lets a burst of writes end before they are read.
	debounce = 40 * time.Millisecond
	// minPause is the least time between readings. It keeps them far below the kubelet's rate limit, which all the
	// kubelet's clients share.
	minPause = 200 * time.Millisecond
	// afterChange is the wait before the reading that follows a change, since some effects of a change touch no file.
	// Each further wait is pollMultiplier times as long, up to idlePoll.
	afterChange    = 500 * time.Millisecond
	pollMultiplier = 4
	// unwatchedPoll is the interval when files cannot be watched.
	unwatchedPoll = 700 * time.Millisecond
	idlePoll      = 30 * time.Second
	// failedPoll is the longest interval while a source fails or is expected to change.
	failedPoll = 5 * time.Second
)

// Watch reads the node whenever it may have changed, and calls each with the
// first reading and every later one, changed or not. It returns when ctx ends.
func (c *Collector) Watch(ctx context.Context, each func(Reading)) {
	notifier := notify.New(c.resourcesFile)
	defer notifier.Close()
	followUps := &backoff.ExponentialBackOff{
		InitialInterval: cmp.Or(c.followUp, afterChange),
		MaxInterval:     idlePoll,
		Multiplier:      pollMultiplier,
	}
	interval := idlePoll
	startFollowUps := func() {
		followUps.Reset()
		interval = followUps.NextBackOff()
	}
	wasFailing := false
	for {
		reading := c.read(ctx)
		if ctx.Err() != nil {
			return // The sources did not fail: they were cut off.
		}
		addedFolders, watchesAll := notifier.Follow(c.hostPaths(reading.folders))
		each(reading.Reading)

		failing := hasFailedSource(reading.Snapshot)
		beganToFail := failing && !wasFailing
		wasFailing = failing
		if addedFolders || beganToFail {
			startFollowUps()
		}
		earliest := time.Now().Add(minPause)
		wait := min(interval, c.longestWait(reading, watchesAll))
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(wait, minPause)):
			if interval < idlePoll {
				interval = followUps.NextBackOff()
			}
			continue
		case <-notifier.Changed:
			startFollowUps()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(debounce, time.Until(earliest))):
		}
		select {
		case <-notifier.Changed: // The next reading covers this change too.
		default:
		}
	}
}

// longestWait returns how long the next reading can wait if no file changes.
func (c *Collector) longestWait(reading watchedReading, watchesAll bool) time.Duration {
	isLive := c.host != ""
	mayChangeSilently := reading.expectsChange || hasFailedSource(reading.Snapshot)
	wait := idlePoll
	switch {
	case !watchesAll, isLive && reading.filesHidden:
		wait = unwatchedPoll
	case isLive && mayChangeSilently:
		wait = failedPoll
	}
	if !reading.recheckAt.IsZero() {
		wait = min(wait, time.Until(reading.recheckAt))
	}
	return wait
}

func hasFailedSource(snapshot *headroomv1.NodeSnapshot) bool {
	return slices.ContainsFunc(snapshot.Sources, func(source *headroomv1.Source) bool {
		return source.State == headroomv1.SourceState_SOURCE_STATE_FAILED
	})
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
