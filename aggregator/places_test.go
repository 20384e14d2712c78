package aggregator_test

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

var enforcing = aggregator.ServeConfig{Extender: aggregator.ExtenderConfig{Enforce: true}}

func n1WithSpec(spec string) string {
	return strings.Replace(clusterNode("n1"), "status:", "spec: {"+spec+"}, status:", 1)
}

const repairTaint = "taints: [{key: repair, effect: NoSchedule}]"

func TestPodStartsElsewhereWhenItsHoldsNodeIsLost(t *testing.T) {
	t.Parallel()
	notReady := strings.Replace(clusterNode("n1"), "status: {", `status: {conditions: [{type: Ready, status: "False"}], `, 1)
	for name, c := range map[string]struct{ event, node, reason string }{
		"deleted":   {"DELETED", clusterNode("n1"), "the node has been deleted"},
		"cordoned":  {"MODIFIED", n1WithSpec("unschedulable: true"), "the node is cordoned"},
		"not ready": {"MODIFIED", notReady, "the node is not ready"},
		"tainted":   {"MODIFIED", n1WithSpec(repairTaint), "does not tolerate taint repair"},
	} {
		t.Run(name, func(t *testing.T) {
			s, cluster := watching(t, enforcing)
			s.expect(
				exchange{applying, resourcePool("site", "{name: licence, scalar: 1}"), 200, "CREATED"},
				exchange{holding("id=j"), wants("licence", 1), 200, active},
			)
			pod := cpus("p", 1)
			waiting := podObject(pod, "", namesHoldJ, justBound)
			cluster.send("ADDED", clusterNode("n2"), waiting)
			s.reportNode(1, machine("n2"))
			s.expect(exchange{filtering, offering(waiting, "n2"), 200, "hold j keeps its place on n1"})

			cluster.send(c.event, c.node)
			s.await(exchange{filtering, offering(waiting, "n2"), 200, `"NodeNames":["n2"]`})
			s.await(exchange{"GET /v1/holds/j", "", 200, c.reason})
			s.await(exchange{"GET /v1/explanation?name=p", "", 200, "hold j has lost its place on n1"})
			s.expect(
				exchange{"GET /v1/problems", "", 200, "PROBLEM_KIND_LOST_PLACE"},
				exchange{"GET /v1/problems", "", 200, c.reason},
			)

			cluster.send("MODIFIED", podObject(pod, "n2", namesHoldJ, running))
			s.await(exchange{"GET /v1/holds/j", "", 200, fulfilled})
			s.expect(exchange{"GET /v1/holds?ended=true", "", 200, c.reason}, licenceTaken)
		})
	}
}

func TestPlaceComesBackWithItsNode(t *testing.T) {
	t.Parallel()
	s, cluster := watching(t, enforcing)
	s.expect(exchange{holding("id=j"), asks(1), 200, active})
	cluster.send("MODIFIED", clusterNode("n2"), n1WithSpec("unschedulable: true"))
	s.await(exchange{"GET /v1/holds/j", "", 200, `"node":"n1","reason":"the node is cordoned"`})
	cluster.send("MODIFIED", clusterNode("n1"))
	s.await(exchange{"GET /v1/holds/j", "", 200, `"lostPlaces":[]`})
	waiting := podObject(cpus("p", 1), "", namesHoldJ, justBound)
	s.expect(exchange{filtering, offering(waiting, "n1", "n2"), 200, `"NodeNames":["n1"]`})
}

func TestToleratedTaintLosesNoPlace(t *testing.T) {
	t.Parallel()
	s, cluster := watching(t, enforcing)
	pod := podObject(cpus("p", 1), "", namesHoldJ, justBound)
	pod = strings.Replace(pod, "containers:", "tolerations: [{key: repair, operator: Exists}], containers:", 1)
	s.expect(exchange{holding("id=j"), pod, 200, active}, exchange{holding("id=intolerant"), asks(1), 200, active})
	cluster.send("MODIFIED", clusterNode("n2"), n1WithSpec(repairTaint))
	s.await(exchange{"GET /v1/holds/intolerant", "", 200, "does not tolerate"})
	s.expect(
		exchange{"GET /v1/holds/j", "", 200, `"lostPlaces":[]`},
		exchange{filtering, offering(pod, "n1", "n2"), 200, `"NodeNames":["n1"]`},
	)
}

func TestTaintThatARuntimeClassMayTolerateLosesNoPlace(t *testing.T) {
	t.Parallel()
	kata := object("node.k8s.io/v1", "RuntimeClass", "kata", "handler: kata, scheduling: {tolerations: [{operator: Exists}]}")
	pod := `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {runtimeClassName: kata, containers: [{name: app}]}}`
	for name, forbidden := range map[string][]string{"the class tolerates it": nil, "the class cannot be read": {"runtimeclasses"}} {
		t.Run(name, func(t *testing.T) {
			cluster := startAPIServer(t, clusterNode("n1"), kata)
			cluster.edit(func() { cluster.forbidden = forbidden })
			s := serveCluster(t, cluster, pgtest.URL(t))
			s.reportNode(1, machine("n1"))
			s.expect(exchange{holding("id=j&allowMayFail=true"), pod, 200, active}, exchange{holding("id=intolerant"), asks(1), 200, active})
			cluster.send("MODIFIED", clusterNode("n2"), n1WithSpec(repairTaint))
			s.await(exchange{"GET /v1/holds/intolerant", "", 200, "does not tolerate"})
			s.expect(exchange{"GET /v1/holds/j", "", 200, `"lostPlaces":[]`})
		})
	}
}
