package push

import (
	"testing"
	"time"
)

func TestPausesDoubleFromAQuarterSecondToTenSeconds(t *testing.T) {
	pauses := newBackoff()
	for range 100 {
		pauses.Reset()
		for _, milliseconds := range []time.Duration{250, 500, 1000, 2000, 4000, 8000, 10000, 10000} {
			limit := milliseconds * time.Millisecond
			pause := pauses.NextBackOff()
			if pause < limit/2 || pause > limit {
				t.Fatalf("paused for %v, want %v to %v", pause, limit/2, limit)
			}
		}
	}
}
