package collector_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/headroom/headroom/collector"
)

func TestDriftMustOutlastTheReconcilePeriod(t *testing.T) {
	admitted := func(enforced string) files {
		return node{pods: []pod{{name: "a", containers: []container{{cpus: "2-3", enforced: enforced}}}}}.files().without(listFile)
	}
	h := startHost(t, admitted("2-4"))
	synctest.Test(t, func(t *testing.T) {
		c := h.open(collector.Options{})
		after := func(wait time.Duration, want bool) {
			t.Helper()
			time.Sleep(wait)
			assertEqual(t, "drift", want, c.Read(t.Context()).Snapshot.Pods[0].Containers[0].Drift)
		}
		after(0, false)
		after(14*time.Second, false)
		after(time.Second, true)
		h.become(admitted("2-5"))
		after(0, false)
		after(15*time.Second, true)
		h.become(admitted("2-3"))
		after(time.Minute, false)
	})
}
