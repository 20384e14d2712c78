package collector

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"
)

const ms = time.Millisecond

// scheduleRun is a node whose files change at given times, and whose readings take a given time.
type scheduleRun struct {
	changes     []time.Duration
	readingTime time.Duration
	longestWait time.Duration
	// newWatch says that the reading before the run has added a folder.
	newWatch bool
}

// readingsUntil returns when each reading starts. Call it in a synctest bubble.
func (r scheduleRun) readingsUntil(t *testing.T, end time.Duration) []time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), end)
	defer cancel()
	start := time.Now()
	changed := make(chan time.Time, 1)
	for _, at := range r.changes {
		timer := time.AfterFunc(at, func() {
			select {
			case changed <- time.Now():
			default:
			}
		})
		defer timer.Stop()
	}
	s := newSchedule(changed, 0)
	if r.newWatch {
		s.followUp(afterNewWatch)
	}
	longest := idlePoll
	if r.longestWait != 0 {
		longest = r.longestWait
	}
	var readings []time.Duration
	for {
		if err := s.wait(ctx, longest); err != nil {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("wait failed with %v", err)
			}
			return readings
		}
		readings = append(readings, time.Since(start))
		time.Sleep(r.readingTime)
	}
}

func every(interval, until time.Duration) []time.Duration {
	var times []time.Duration
	for at := time.Duration(0); at <= until; at += interval {
		times = append(times, at)
	}
	return times
}

func TestSchedule(t *testing.T) {
	for name, test := range map[string]struct {
		run  scheduleRun
		end  time.Duration
		want []time.Duration
	}{
		"an idle node is read every 30 s": {
			end:  61 * time.Second,
			want: []time.Duration{30 * time.Second, 60 * time.Second},
		},
		"a change is read after 40 ms, and then at growing intervals": {
			run:  scheduleRun{changes: []time.Duration{0}},
			end:  time.Minute,
			want: []time.Duration{40 * ms, 540 * ms, 2540 * ms, 10540 * ms, 40540 * ms},
		},
		"the state files of one admission are read together": {
			run:  scheduleRun{changes: []time.Duration{0, 15 * ms, 29 * ms}},
			end:  400 * ms,
			want: []time.Duration{40 * ms},
		},
		"a longer burst is read once it is quiet": {
			run:  scheduleRun{changes: every(7*ms, 70*ms)},
			end:  400 * ms,
			want: []time.Duration{80 * ms},
		},
		"a burst that goes on is read after 100 ms": {
			run:  scheduleRun{changes: every(7*ms, time.Second)},
			end:  150 * ms,
			want: []time.Duration{100 * ms},
		},
		"each step of a pod's start is read promptly": {
			run:  scheduleRun{changes: []time.Duration{0, 60 * ms, 120 * ms, 180 * ms}},
			end:  400 * ms,
			want: []time.Duration{40 * ms, 100 * ms, 160 * ms, 220 * ms},
		},
		"a change during a reading waits from its own time": {
			run:  scheduleRun{changes: []time.Duration{0, 45 * ms}, readingTime: 30 * ms},
			end:  400 * ms,
			want: []time.Duration{40 * ms, 85 * ms},
		},
		"a change during a slow reading still waits until files are quiet": {
			run:  scheduleRun{changes: []time.Duration{0, 45 * ms}, readingTime: 70 * ms},
			end:  400 * ms,
			want: []time.Duration{40 * ms, 120 * ms},
		},
		"a newly watched folder is read again soon": {
			run:  scheduleRun{newWatch: true},
			end:  time.Second,
			want: []time.Duration{125 * ms, 625 * ms},
		},
		"a recheck that is overdue does not spin": {
			run:  scheduleRun{longestWait: -time.Second},
			end:  100 * ms,
			want: []time.Duration{40 * ms, 80 * ms},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if diff := cmp.Diff(test.want, test.run.readingsUntil(t, test.end)); diff != "" {
					t.Errorf("readings (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestScheduleKeepsAStormWithinTheKubeletsRateLimit(t *testing.T) {
	const storm = 10 * time.Second
	const callsPerReading = 4
	for _, interval := range []time.Duration{ms, 11 * ms, 41 * ms, 150 * ms} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			changes := every(interval, storm)
			readings := scheduleRun{changes: changes}.readingsUntil(t, storm+250*ms)

			// The kubelet's burst is 10. This limiter has only 5, so the rest is always left to other clients.
			kubelet := rate.NewLimiter(100, 5)
			for _, at := range readings {
				if !kubelet.AllowN(start.Add(at), callsPerReading) {
					t.Fatalf("with a change every %s, the kubelet refuses the reading at %s", interval, at)
				}
			}
			if most := 10 + 5*10 + 1; len(readings) > most {
				t.Errorf("with a change every %s, there are %d readings, want at most %d", interval, len(readings), most)
			}
			if readings[len(readings)-1] < changes[len(changes)-1] {
				t.Errorf("with a change every %s, the last change is not read within 250 ms", interval)
			}
		})
	}
}
