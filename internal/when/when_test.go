package when

import (
	"testing"
	"time"
)

func TestTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2026-01-31T14:00:00Z": "01-31 14:00", "2026-01-31t14:00:00.5+02:00": "01-31 12:00", "2026-01-31 14:00 UTC": "01-31 14:00",
		"2026-01-31 14:00:00 +0200": "01-31 12:00", "2026-01-31": "01-30 23:00", "2026/01/31 14:00": "01-31 13:00", "09:30": "03-10 08:30",
		" NOW ": "03-10 11:00", "yesterday": "03-08 23:00", "2h ago": "03-10 09:00", "2 Hours ago": "03-10 09:00", "an hour ago": "03-10 10:00",
		"1d12h": "03-08 23:00", "now-1.5h": "03-10 09:30", "-90m": "03-10 09:30", "1 week, 2 days ago": "03-01 11:00", "1773100800": "03-10 00:00",
		"": "", "ago": "", "2": "", "5ms": "", "2 fortnights": "", "2026-02-30": "", "31/01/2026": "", "999999999y": "", "2h later": "",
	} {
		got, err := Time(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q: got %v, %v; want %q", text, got.UTC(), err, want)
		}
	}
}
