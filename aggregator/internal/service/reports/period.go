package reports

import (
	"fmt"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/internal/when"
)

const longestPeriod = 100 * 365 * when.Day

// Period is the time from Since up to Until.
type Period struct{ Since, Until time.Time }

func (p Period) length() time.Duration { return p.Until.Sub(p.Since) }

// periodFields has a period as a request gives it, with the names of its fields for errors.
type periodFields struct {
	sinceField, since string
	untilField, until string
}

func requestedPeriod(since, until string) periodFields {
	return periodFields{sinceField: "since", since: since, untilField: "until", until: until}
}

// parse returns the period, which it ends no later than now and then widens to whole hours.
func (f periodFields) parse(now, defaultUntil time.Time, defaultLength time.Duration) (Period, error) {
	until, err := input.Time(f.untilField, f.until, now, defaultUntil)
	if err != nil {
		return Period{}, err
	}
	if until.After(now) {
		until = now
	}
	since, err := input.Time(f.sinceField, f.since, now, until.Add(-defaultLength))
	if err != nil {
		return Period{}, err
	}
	if !since.Before(until) || until.Sub(since) > longestPeriod {
		err := fmt.Errorf("%s: %s must lie before %s, by at most 100 years", f.sinceField, input.Stamp(since), input.Stamp(until))
		return Period{}, service.Mark(service.ErrInvalid, err)
	}
	return Period{
		Since: since.Truncate(time.Hour),
		Until: until.Add(time.Hour - time.Nanosecond).Truncate(time.Hour),
	}, nil
}

// comparedPeriod returns the period that a report is compared with. Unless the request gives both of its ends,
// it is as long as the reported period. If the request gives neither end, it ends where the reported period begins.
func comparedPeriod(request ReportRequest, reported Period, now time.Time) (Period, error) {
	fields := periodFields{
		sinceField: "compareSince",
		since:      request.CompareSince,
		untilField: "compareUntil",
		until:      request.CompareUntil,
	}
	defaultUntil := reported.Since
	if fields.since != "" && fields.until == "" {
		since, err := input.Time(fields.sinceField, fields.since, now, time.Time{})
		if err != nil {
			return Period{}, err
		}
		defaultUntil = since.Truncate(time.Hour).Add(reported.length())
	}
	return fields.parse(now, defaultUntil, reported.length())
}

// stepFor returns a round step that divides the period into at most a number of steps.
func (p Period) stepFor(steps int) time.Duration {
	least := p.length() / time.Duration(max(1, steps))
	for _, hours := range []time.Duration{1, 2, 3, 6, 12} {
		if hours*time.Hour >= least {
			return hours * time.Hour
		}
	}
	return (least + when.Day - 1).Truncate(when.Day)
}
