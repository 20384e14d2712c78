package collector

import (
	"context"
	"slices"
	"time"

	"github.com/headroom/headroom/collector/internal/notify"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// unwatchedPoll is the interval when files cannot be watched.
	unwatchedPoll = 700 * time.Millisecond
	// failedPoll is the longest interval while a source fails or is expected to change.
	failedPoll = 5 * time.Second
)

// Watch reads the node whenever it may have changed, and calls each with the
// first reading and every later one, changed or not. It returns when ctx ends.
func (c *Collector) Watch(ctx context.Context, each func(Reading)) {
	notifier := notify.New(c.resourcesFile)
	defer notifier.Close()
	schedule := newSchedule(notifier.Changed, c.leastFollowUp)
	wasFailing := false
	for {
		reading := c.read(ctx)
		if ctx.Err() != nil {
			return // The sources did not fail: they were cut off.
		}
		addedFolders, watchesAll := notifier.Follow(c.hostPaths(reading.folders))
		each(reading.Reading)

		failing := hasFailedSource(reading.Snapshot)
		if addedFolders {
			schedule.followUp(afterNewWatch)
		} else if failing && !wasFailing {
			schedule.followUp(afterChange)
		}
		wasFailing = failing
		if err := schedule.wait(ctx, c.longestWait(reading, watchesAll)); err != nil {
			return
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
