package aggregator_test

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

const webInZone = "topologyKey: zone, labelSelector: {matchLabels: {app: web}}"

func TestRacingHoldsKeepToQuotasAndAntiAffinity(t *testing.T) {
	t.Parallel()
	nodes := host("a1") + host("a2") + host("b1") + host("b2")
	for name, c := range map[string]struct {
		objects, request string
		want             int64
	}{
		"the rest of a quota": {podQuota(5, 2), podManifest("p", "", ""), 3},
		"one pod in a zone":   {"", podManifest("p", "labels: {app: web}", antiAffinity(webInZone)), 2},
	} {
		t.Run(name, func(t *testing.T) {
			if held := race(t, func() *aggregator.Aggregator { return fleetWith(t, nodes+c.objects) }, c.request); held != c.want {
				t.Errorf("got %d holds, want %d", held, c.want)
			}
		})
	}
}

func TestRulesOfHeldPodsLastThroughARestart(t *testing.T) {
	t.Parallel()
	cpuQuota := object("v1", "ResourceQuota", "compute, namespace: ml", "spec: {hard: {requests.cpu: '1'}}, status: {used: {requests.cpu: '0'}}")
	cluster := startAPIServer(t, host("a1"), host("a2"), cpuQuota)
	database := pgtest.URL(t)
	s := serveCluster(t, cluster, database)
	s.expect(
		exchange{holding("id=alone"), podManifest("alone", "labels: {app: db}", antiAffinity(webInZone)), 200, active},
		exchange{holding("id=last"), podManifest("last", "namespace: ml", ""), 200, active},
	)
	avoidsDatabase := podManifest("p", "", antiAffinity("topologyKey: zone, labelSelector: {matchLabels: {app: db}}"))
	refused := []exchange{
		{holding(""), deployment(1, ""), 200, "the anti-affinity of pods such as default/alone"},
		{holding(""), avoidsDatabase, 200, "its anti-affinity keeps it from pods such as default/alone"},
		{holding(""), podManifest("p", "namespace: ml", ""), 200, "ResourceQuota compute has 0 of 1 left"},
	}
	s.expect(refused...)
	s.stop()

	s = serveCluster(t, cluster, database)
	s.expect(refused...)
	s.expect(exchange{advising, podManifest("last", "namespace: ml, annotations: {headroom.dev/hold: last}", ""), 200, `"unplaced":0`})
	s.expect(exchange{"DELETE /v1/holds/alone", "", 200, "HOLD_STATE_RELEASED"}, exchange{holding(""), deployment(1, ""), 200, active})
}

func TestHoldsAndPreemption(t *testing.T) {
	t.Parallel()
	s := serve(t, fleetWith(t, host("a1")+highPriority+bound("low", "a1", "Job", 4)), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	urgent := func(cpus string) string {
		return strings.Replace(podManifest("urgent", "", "priorityClassName: high"), "cpu: '1'", "cpu: "+cpus, 1)
	}
	s.expect(
		exchange{advising, urgent("8"), 200, `"victims":["default/low"]`},
		exchange{advising, urgent("8"), 200, mayFail},
		exchange{holding("allowMayFail=true"), urgent("8"), 200, noFit},
		exchange{"GET /v1/holds", "", 200, `"holds":[]`},
		// A held pod is no victim, whatever its priority.
		exchange{holding("id=kept"), deployment(4, ""), 200, active},
		exchange{advising, urgent("8"), 200, noFit},
	)
}
