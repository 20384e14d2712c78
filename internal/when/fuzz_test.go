package when

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzSpan(f *testing.F) {
	seeded.Fuzz(f, 300, []string{"90m", "1d12h", "2 weeks, 1.5 days", "an hour", "99y"}, func(t *testing.T, text string) {
		span, err := Span(text)
		if err != nil {
			if !strings.Contains(err.Error(), "not a span") || len(err.Error()) > 700 {
				t.Fatal(err)
			}
			return
		}
		again, err := Span(fmt.Sprintf("%dh%ds", span/time.Hour, span%time.Hour/time.Second))
		if span < 0 || span > 100*365*Day || err != nil || (span-again).Abs() > time.Second+time.Microsecond {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, span, again, err)
		}
	})
}

func FuzzTime(f *testing.F) {
	now := time.Date(2026, 1, 31, 14, 0, 0, 0, time.UTC)
	examples := []string{"2026-01-31T14:00:00.5+01:00", "2026/01/31 14:00 UTC", "2026-01-31", "09:30", "yesterday", "now-2h", "3 days ago", "1800000000"}
	seeded.Fuzz(f, 300, examples, func(t *testing.T, text string) {
		at, err := Time(text, now)
		if err != nil {
			if !strings.Contains(err.Error(), "not a time") || len(err.Error()) > 700 {
				t.Fatal(err)
			}
			return
		}
		if year := at.UTC().Year(); year < 0 || year > 9999 {
			return // An offset has taken it past what RFC 3339 can write.
		}
		if again, err := Time(at.UTC().Format(time.RFC3339Nano), now); err != nil || !again.Equal(at) {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, at, again, err)
		}
	})
}
