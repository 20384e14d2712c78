package aggregator_test

import (
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These tests watch no cluster, so only exporters tell of pods.

const (
	licensedPod = `{apiVersion: v1, kind: Pod, metadata: {name: p},
  spec: {nodeSelector: {pinned: here},
    containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi, class.headroom.dev/licence: 1}}}]}}`
	// twoReviews is long enough for the aggregator to compare its holds and grants with the reports twice.
	twoReviews = 2500 * time.Millisecond
)

var (
	holdIsActive    = exchange{"GET /v1/holds/j", "", 200, active}
	holdIsFulfilled = exchange{"GET /v1/holds/j", "", 200, fulfilled}
	grantIsStored   = exchange{"GET /v1/holds/j", "", 200, `"podsUsingResources":1`}
	grantHasEnded   = exchange{"GET /v1/holds/j", "", 200, `"podsUsingResources":0`}
)

// serveOneLicence starts an aggregator with a pool of one licence, an empty node n1, and another node.
func serveOneLicence(t *testing.T, other *headroomv1.NodeSnapshot) (*server, aggregator.ServeConfig) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, quiet(), config)
	pinned := machine("n1")
	pinned.Labels = map[string]string{"pinned": "here"}
	s.reportNode(1, pinned)
	s.reportNode(1, other)
	s.expect(exchange{applying, resourcePool("site", "{name: licence, scalar: 1}"), 200, "CREATED"})
	return s, config
}

// runLicensedPod has the pod p take the only licence from the hold j, on n1.
func runLicensedPod(t *testing.T) (*server, aggregator.ServeConfig) {
	s, config := serveOneLicence(t, machine("n2"))
	s.expect(exchange{holding("id=j"), licensedPod, 200, active})
	s.reportNode(2, machine("n1", cpus("p", 1)))
	s.await(holdIsFulfilled)
	return s, config
}

// namingHoldJ gives each pod of a snapshot the annotation of the hold j.
func namingHoldJ(snapshot *headroomv1.NodeSnapshot) *headroomv1.NodeSnapshot {
	for _, pod := range snapshot.Pods {
		pod.Hold = "j"
	}
	return snapshot
}

func TestLicenceHoldWaitsForASilentNode(t *testing.T) {
	start := func(t *testing.T) *server {
		s, _ := serveOneLicence(t, machine("n2"))
		s.expect(exchange{holding("id=j&ttl=1s"), licensedPod, 200, active}, exchange{holding("id=plain&ttl=1s"), asks(1), 200, active})
		s.await(exchange{"GET /v1/holds/plain", "", 200, "HOLD_STATE_EXPIRED"})
		if mismatch := s.mismatch(holdIsActive); mismatch != "" {
			t.Fatal(mismatch)
		}
		return s
	}
	t.Run("the pod has started", func(t *testing.T) {
		s := start(t)
		s.reportNode(2, machine("n1", cpus("p", 1)))
		s.await(grantIsStored)
		s.expect(licenceTaken)
	})
	t.Run("the pod has not come", func(t *testing.T) {
		s := start(t)
		s.reportNode(2, machine("n1"))
		s.await(licenceFree)
	})
	t.Run("the node leaves", func(t *testing.T) {
		s := start(t)
		s.expect(exchange{"DELETE /v1/nodes/n1", "", 200, "n1"})
		s.await(licenceFree)
	})
}

func TestLicenceGoesToAReportedPod(t *testing.T) {
	for name, report := range map[string]*headroomv1.NodeSnapshot{
		"held by name, on another node":  machine("n2", cpus("p", 1)),
		"names the hold":                 namingHoldJ(machine("n1", cpus("q", 1))),
		"names the hold on another node": namingHoldJ(machine("n2", cpus("q", 1))),
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := serveOneLicence(t, machine("n2"))
			s.expect(exchange{holding("id=j"), licensedPod, 200, active})
			s.reportNode(2, report)
			s.await(holdIsFulfilled)
			s.expect(grantIsStored, licenceTaken)
			s.reportNode(3, machine(report.Name))
			s.await(licenceFree)
		})
	}
}

func TestLicenceIsNotTakenByAPodFromBeforeTheHold(t *testing.T) {
	s, _ := serveOneLicence(t, namingHoldJ(machine("n2", cpus("p", 1), cpus("q", 1))))
	s.expect(exchange{holding("id=j"), licensedPod, 200, active})
	time.Sleep(twoReviews)
	s.expect(holdIsActive, grantHasEnded)
}

func TestLicenceOutlastsAReportFromASecondExporter(t *testing.T) {
	s, config := runLicensedPod(t)
	newExporter(s, 2, machine("n1")).report()
	time.Sleep(twoReviews)
	s.expect(licenceTaken)

	// No clash shows within a minute, so the second exporter has replaced the first.
	execute(t, config.DatabaseURL, "UPDATE nodes SET taken_over_at = taken_over_at - interval '2 minutes'")
	s.await(licenceFree)
}

func TestLicenceIsTakenAgainWhenItsPodIsReportedAgain(t *testing.T) {
	for name, losePod := range map[string]func(*server){
		"the node was deleted":    func(s *server) { s.expect(exchange{"DELETE /v1/nodes/n1", "", 200, "n1"}) },
		"a report lacked the pod": func(s *server) { s.reportNode(3, machine("n1")) },
	} {
		t.Run(name, func(t *testing.T) {
			s, config := runLicensedPod(t)
			losePod(s)
			s.await(licenceFree)
			s.stop()
			s = serve(t, quiet(), config)

			namesake := machine("n1", cpus("p", 1))
			namesake.Pods[0].Uid = "another"
			s.reportNode(4, namesake)
			s.expect(licenceFree)

			s.reportNode(5, machine("n1", cpus("p", 1)))
			if mismatch := s.mismatch(licenceTaken); mismatch != "" {
				t.Fatal(mismatch)
			}
			s.await(grantIsStored)
			s.reportNode(6, machine("n1"))
			s.await(licenceFree)
		})
	}
}
