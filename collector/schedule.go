package collector

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

const (
	// minDebounce is the least time from a change to its reading, so that the kubelet can write all the state files of
	// an admission. It is also the least time between the starts of two readings. A reading makes at most four calls to
	// PodResources, and the kubelet's rate limit, which all its clients share, allows four more calls in this time.
	minDebounce = 40 * time.Millisecond
	// quietPeriod is how long files must stay unchanged before they are read, unless maxDebounce has passed.
	quietPeriod = 10 * time.Millisecond
	maxDebounce = 100 * time.Millisecond

	// readingsPerSecond bounds the cost of a node that never stops changing. The several steps of one pod's start fit
	// into readingBurst, and so do not wait for that bound.
	readingsPerSecond = 5
	readingBurst      = 10

	// afterChange is the wait before the reading that follows a change, since some effects of a change touch no file.
	afterChange = 500 * time.Millisecond
	// afterNewWatch replaces afterChange when a folder is newly watched, since the folder may have changed between its
	// reading and the start of the watch.
	afterNewWatch = 125 * time.Millisecond
	// Each further wait is pollMultiplier times as long, up to idlePoll.
	pollMultiplier = 4
	idlePoll       = 30 * time.Second
)

// schedule decides when Watch takes its next reading.
type schedule struct {
	changed       <-chan time.Time
	leastFollowUp time.Duration
	limiter       *rate.Limiter
	// interval is the wait before the next reading if no file changes.
	interval time.Duration
}

// newSchedule returns a schedule for a node whose files change at the times that arrive on changed.
func newSchedule(changed <-chan time.Time, leastFollowUp time.Duration) *schedule {
	return &schedule{
		changed:       changed,
		leastFollowUp: leastFollowUp,
		limiter:       rate.NewLimiter(readingsPerSecond, readingBurst),
		interval:      idlePoll,
	}
}

// followUp starts a series of readings at growing intervals, of which first is the first.
func (s *schedule) followUp(first time.Duration) {
	s.interval = max(first, s.leastFollowUp)
}

// wait returns when the next reading is due. If no file changes, it waits for at most longest, as far as the limits on
// readings allow. It fails if ctx ends.
func (s *schedule) wait(ctx context.Context, longest time.Duration) error {
	poll := min(s.interval, longest)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(max(poll, minDebounce)):
		s.interval = min(s.interval*pollMultiplier, idlePoll)
	case changedAt := <-s.changed:
		s.followUp(afterChange)
		s.debounce(ctx, changedAt)
	}
	// Limiter.Wait is of no use here, since it fails early when ctx has a deadline.
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(s.limiter.Reserve().Delay()):
	}
	select {
	case <-s.changed: // The reading that is due covers this change too.
		s.followUp(afterChange)
	default:
	}
	// If ctx ended just as the limiter allowed a reading, select may have chosen either.
	return ctx.Err()
}

// debounce returns when the burst of changes that began at start is over, or when ctx ends. The burst may have begun
// during the previous reading.
func (s *schedule) debounce(ctx context.Context, start time.Time) {
	earliest := start.Add(minDebounce)
	latest := start.Add(maxDebounce)
	for time.Now().Before(latest) {
		untilQuiet := max(quietPeriod, time.Until(earliest))
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(untilQuiet, time.Until(latest))):
			return
		case <-s.changed:
		}
	}
}
