//go:build bench

package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// TestManyGangs asks for a LeaderWorkerSet on 5,000 nodes. Each replica is a gang of a leader and an unlike worker.
func TestManyGangs(t *testing.T) {
	const target = 15
	fleet := newGangFleet(t, 10, likeFleet)
	ask := func(replicas int) time.Duration {
		request, _, err := aggregator.ParseRequest(fmt.Appendf(nil, `
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: serve}
spec:
  replicas: %d
  leaderWorkerTemplate:
    size: 2
    leaderTemplate: {spec: {containers: [{name: app, image: app, resources: {limits: {cpu: 2, memory: 4Gi}}}]}}
    workerTemplate: {spec: {containers: [{name: app, image: app, resources: {limits: {cpu: 4, memory: 8Gi}}}]}}
`, replicas), "workload")
		check(t, err)
		return measure(3, func() {
			advice, err := fleet.headroom.Advice().Advise(t.Context(), request)
			check(t, err)
			if advice.GetVerdict() != headroomv1.Verdict_VERDICT_FITS || len(advice.GetPlacements()) != 2*replicas {
				t.Fatalf("%v with %d of %d pods placed", advice.GetVerdict(), len(advice.GetPlacements()), 2*replicas)
			}
		}).median()
	}
	few := ask(1000)
	many := ask(10_000)
	ratio := float64(many) / float64(few)
	t.Logf("1,000 replicas take %v and 10,000 take %v, which is %.1f times as long, for a target of at most %d", few, many, ratio, target)
	if ratio > target {
		t.Error("the target is missed")
	}
}
