// Package when reads times and spans of time as people type them.
package when

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours, whatever the clocks do.
const Day = 24 * time.Hour

var (
	term  = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?|an? )\s*([a-z]+)[\s,]*`)
	units = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": Day, "day": Day, "w": 7 * Day, "week": 7 * Day,
		"mo": 30 * Day, "month": 30 * Day, "y": 365 * Day, "year": 365 * Day,
	}
	layouts = []string{
		"2006-01-02T15:04:05Z07:00",
		"2006-01-02T15:04Z07:00",
		"2006-01-02T15:04:05Z0700",
		"2006-01-02T15:04:05Z07",
		"2006-01-02T15:04:05",
		"2006-01-02T15:04",
		"2006-01-02",
	}
)

// Span reads a duration such as "90m", "1d12h" or "2 weeks". A month is 30 days, and a year is 365 days.
func Span(text string) (time.Duration, error) {
	const longest = 100 * 365 * Day
	var total float64
	rest := strings.ToLower(strings.TrimSpace(text))
	for {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			break
		}
		unit, known := units[match[2]]
		if !known && len(match[2]) > 2 {
			unit, known = units[strings.TrimSuffix(match[2], "s")]
		}
		number, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			number = 1 // The number is "a" or "an", as in "an hour".
		}
		total += number * float64(unit)
		rest = rest[len(match[0]):]
		if !known || total > float64(longest) {
			break
		}
		if rest == "" {
			return time.Duration(total), nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a span of time such as 90m, 36h, 7d or 2 weeks", text)
}

// Time reads RFC 3339, a date or a date and time in now's location, a time of
// today, "now", "today", "yesterday", Unix seconds, or a span before now.
func Time(text string, now time.Time) (time.Time, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	midnight := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch lower {
	case "now":
		return now, nil
	case "today":
		return midnight, nil
	case "yesterday":
		return midnight.AddDate(0, 0, -1), nil
	}
	// A span before now may be written "2h", "-2h", "now-2h" or "2h ago".
	spanText := strings.TrimPrefix(lower, "now")
	spanText = strings.TrimPrefix(spanText, "-")
	spanText = strings.TrimSuffix(spanText, "ago")
	if span, err := Span(spanText); err == nil {
		return now.Add(-span), nil
	}
	if seconds, err := strconv.ParseInt(lower, 10, 64); err == nil && len(lower) == len("1800000000") {
		return time.Unix(seconds, 0), nil
	}
	// Bring a text such as "2026/01/31 14:00 UTC" into the form of RFC 3339.
	stamp := strings.NewReplacer(" UTC", "Z", "/", "-").Replace(strings.ToUpper(lower))
	stamp = strings.Replace(stamp, " ", "T", 1)
	stamp = strings.ReplaceAll(stamp, " ", "")
	for _, whole := range []string{stamp, now.Format(time.DateOnly) + "T" + stamp} {
		for _, layout := range layouts {
			if t, err := time.ParseInLocation(layout, whole, now.Location()); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf(`%.60q is not a time such as 2026-01-31T14:00:00Z, 2026-01-31, "2026-01-31 14:00" or "2h ago"`, text)
}
