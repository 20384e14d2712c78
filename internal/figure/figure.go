// Package figure writes a report's amounts for people, the same in findings, tables and pages.
package figure

import (
	"math"
	"strconv"
	"strings"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// IsBytes reports whether a resource is counted in bytes.
func IsBytes(resource string) bool {
	return resource == "memory" || strings.HasPrefix(resource, "hugepages-")
}

// Name returns a resource's name for display, without the prefix of a device class.
func Name(resource string) string {
	if resource == "cpu" {
		return "CPU"
	}
	return strings.TrimPrefix(strings.TrimPrefix(resource, "class.headroom.dev/"), "deviceclass.resource.kubernetes.io/")
}

// Number rounds to three significant digits, but keeps every digit before the decimal point.
func Number(n float64) string {
	places := 0
	for limit := 100.0; math.Abs(n) < limit && places < 2; limit /= 10 {
		places++
	}
	text := strconv.FormatFloat(math.Abs(n), 'f', places, 64)
	if places > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	for i := len(text) - 3; i > 0 && places == 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	if n < 0 && text != "0" {
		return "-" + text
	}
	return text
}

// Amount formats an amount of a resource. An amount of bytes gets a unit such as Gi.
func Amount(resource string, n float64) string {
	units := []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for IsBytes(resource) && math.Abs(n) >= 1024 && len(units) > 1 {
		n /= 1024
		units = units[1:]
	}
	return Number(n) + units[0]
}

// Phrase formats an amount with its resource, such as "12.5 CPUs" or "3Gi of memory".
func Phrase(resource string, n float64) string {
	switch {
	case IsBytes(resource):
		return Amount(resource, n) + " of " + resource
	case resource == "cpu":
		return Number(n) + " CPUs"
	}
	return Number(n) + " " + Name(resource)
}

// Percent formats a fraction, such as 0.25, as a whole percentage.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 0, 64) + "%" }

// WhenRunsOut says when a resource runs out, in words that follow "runs out". It returns "" without a forecast.
func WhenRunsOut(f *headroomv1.Forecast) string {
	date := func(t time.Time) string { return t.Format("2 Jan 2006") }
	switch f.GetOutlook() {
	case headroomv1.ForecastOutlook_FORECAST_OUTLOOK_UNSPECIFIED:
		return ""
	case headroomv1.ForecastOutlook_FORECAST_OUTLOOK_TOO_LITTLE_HISTORY:
		return "too little history (" + strconv.Itoa(int(f.GetDays())) + " whole days; it needs 21, up to now)"
	case headroomv1.ForecastOutlook_FORECAST_OUTLOOK_LASTS:
		return "not within two years"
	case headroomv1.ForecastOutlook_FORECAST_OUTLOOK_FULL:
		return "full within the last week"
	}
	if f.GetLatest() == nil {
		return "on " + date(f.GetEarliest().AsTime()) + " at the earliest, and perhaps not within two years"
	}
	return "between " + date(f.GetEarliest().AsTime()) + " and " + date(f.GetLatest().AsTime())
}
