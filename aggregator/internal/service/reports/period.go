package reports

import (
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/internal/when"
)

const longestPeriod = 100 * 365 * when.Day

// period begins and ends on whole hours.
type period struct{ since, until time.Time }

func (p period) length() time.Duration { return p.until.Sub(p.since) }

// periodOf parses a request's period, and widens it to whole hours. prefix begins the names of the period's fields. end
// and length are the defaults.
func periodOf(now time.Time, prefix, since, until string, end time.Time, length time.Duration) (p period, err error) {
	field := func(name string) string {
		if prefix == "" {
			return name
		}
		return prefix + strings.ToUpper(name[:1]) + name[1:]
	}
	p.until, err = input.Time(field("until"), until, now, end)
	if err != nil {
		return p, err
	}
	if p.until.After(now) {
		p.until = now
	}
	p.since, err = input.Time(field("since"), since, now, p.until.Add(-length))
	if err != nil {
		return p, err
	}
	if !p.since.Before(p.until) || p.length() > longestPeriod {
		return p, service.Mark(service.ErrInvalid, fmt.Errorf("%s: %s must lie before %s, by at most 100 years", field("since"), input.Stamp(p.since), input.Stamp(p.until)))
	}
	return period{p.since.Truncate(time.Hour), p.until.Add(time.Hour - time.Nanosecond).Truncate(time.Hour)}, nil
}

// periodFrom returns the period to compare with, for a request that gives only its start.
func periodFrom(now time.Time, since string, length time.Duration) (period, error) {
	start, err := input.Time("compareSince", since, now, time.Time{})
	if err != nil {
		return period{}, err
	}
	return periodOf(now, "compare", since, "", start.Truncate(time.Hour).Add(length), length)
}

// stepFor returns a round step that divides the period into at most a number of steps.
func (p period) stepFor(steps int) time.Duration {
	least := p.length() / time.Duration(max(1, steps))
	for _, hours := range []time.Duration{1, 2, 3, 6, 12} {
		if hours*time.Hour >= least {
			return hours * time.Hour
		}
	}
	return (least + when.Day - 1).Truncate(when.Day)
}
