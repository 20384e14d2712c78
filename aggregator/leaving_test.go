package aggregator_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// shortStaleAfter lets a test see a node go stale.
const shortStaleAfter = 2 * time.Second

func withShortStaleAfter() *aggregator.Aggregator {
	return aggregator.New(aggregator.Options{StaleAfter: shortStaleAfter, Log: slog.New(slog.DiscardHandler)})
}

func hasNode(name string) exchange {
	return exchange{"GET /v1/nodes/" + name, "", 200, `"name":"` + name + `"`}
}

func lacksNode(name string) exchange {
	return exchange{"GET /v1/nodes/" + name, "", 404, "no node"}
}

// sendHeartbeats confirms a node's state at position 1.1 until the test ends.
func (s *server) sendHeartbeats(node string) {
	heartbeat := &headroomv1.ReportRequest{Node: node, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}}
	stopped := make(chan struct{})
	s.t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		for s.t.Context().Err() == nil {
			_, _ = s.report(heartbeat) // The test looks at the node.
			time.Sleep(shortStaleAfter / 20)
		}
	}()
}

func TestDeletedNodeLeavesEveryReplicaAndStaysInHistory(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	log := &sharedLog{}
	first := serve(t, aggregator.New(aggregator.Options{Log: slog.New(slog.NewTextHandler(log, nil))}), config)
	second := serve(t, quiet(), config)
	first.reportNode(1, machine("full", cpus("a", 14), cpus("b", 16)))
	first.tell(past{time.Now().Add(-time.Hour), 1, machine("retired")}, true)
	second.await(exchange{advising, asks(8), 200, `"verdict":"VERDICT_MAY_FAIL"`})

	first.expect(exchange{"DELETE /v1/nodes/retired", "", 200, `"warnings":[]`})

	refused := exchange{advising, asks(8), 200, noFit}
	first.expect(lacksNode("retired"), refused, exchange{"DELETE /v1/nodes/retired", "", 404, "no node"})
	second.await(lacksNode("retired"))
	second.expect(refused)
	restarted := serve(t, quiet(), config)
	restarted.expect(lacksNode("retired"), exchange{ago("/v1/nodes/retired?at=", "30m"), "", 200, `"name":"retired"`})
	log.Lock()
	defer log.Unlock()
	if !strings.Contains(log.text.String(), `msg=changed by=anonymous call=DeleteNode what="node retired"`) {
		t.Errorf("the log does not have the deletion:\n%s", &log.text)
	}
}

func TestDeletedNodeComesBackIfItsExporterStillReports(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	s.expect(exchange{"DELETE /v1/nodes/n", "", 200, "the node comes back with its next report"}, lacksNode("n"))
	s.wantOutcome(state(1, 1, ""), "SNAPSHOT_NEEDED", "")
	s.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
}

func TestOnlyANodeThatComesFromAnExporterCanBeDeleted(t *testing.T) {
	t.Parallel()
	watcher, _ := watching(t, aggregator.ServeConfig{})
	watcher.expect(exchange{"DELETE /v1/nodes/n1", "", 400, "kubectl delete node n1"}, hasNode("n1"))

	s := serve(t, fleetWith(t, nodeObject("listed"), machine("captured")), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.expect(
		exchange{"DELETE /v1/nodes/captured", "", 400, "--from"},
		exchange{"DELETE /v1/nodes/listed", "", 400, "--from"},
		exchange{"DELETE /v1/nodes/unknown", "", 404, "no node"},
		hasNode("captured"),
		hasNode("listed"),
	)
}

func TestNodeLeavesAfterADayOfSilenceAndComesBackByReporting(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	first := serve(t, withShortStaleAfter(), config)
	second := serve(t, withShortStaleAfter(), config)
	first.tell(past{time.Now().Add(-23 * time.Hour), 1, machine("recent")}, true)
	first.tell(past{time.Now().Add(-25 * time.Hour), 1, machine("retired")}, true)

	first.await(lacksNode("retired"))
	second.await(hasNode("recent"))
	second.await(lacksNode("retired"))
	first.expect(hasNode("recent"), exchange{ago("/v1/nodes/retired?at=", "2h"), "", 200, `"name":"retired"`})

	second.reportNode(2, machine("retired"))
	first.await(hasNode("retired"))
}

func TestSilentNodeStaysWhileTheClusterHasIt(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, clusterNode("n1"))
	s := serve(t, withShortStaleAfter(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Kubeconfig: cluster.kubeconfig})
	s.await(isReady)
	s.tell(past{time.Now().Add(-25 * time.Hour), 1, machine("n1")}, true)
	s.tell(past{time.Now().Add(-25 * time.Hour), 1, &headroomv1.NodeSnapshot{Name: "host"}}, true)

	s.await(lacksNode("host"))
	s.expect(exchange{"GET /v1/nodes/n1", "", 200, `"stale":true`})
}

// To an aggregator, a long outage and a clock that jumped forward look alike.
func TestHealthyNodeDoesNotLeaveAfterALongOutage(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	before := serve(t, quiet(), config)
	before.reportNode(1, machine("healthy"))
	before.reportNode(1, machine("retired"))
	before.stop()
	execute(t, config.DatabaseURL, `UPDATE nodes SET last_seen = now() - interval '3 days'`)

	s := serve(t, withShortStaleAfter(), config)
	time.Sleep(shortStaleAfter / 4)
	s.sendHeartbeats("healthy")

	s.await(lacksNode("retired"))
	s.expect(hasNode("healthy"))
}
