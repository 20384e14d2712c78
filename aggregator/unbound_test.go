package aggregator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

const (
	noNodePasses = `"NodeNames":[]`
	bothPass     = `"NodeNames":["n1","n2"]`
	gaveUp       = `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: timed out}]}`
)

// wide is a pod without a node. Each machine has room for one, though its totals would have some left.
func wide(name, metadata, status string) string {
	return podObject(cpus(name, 15), "", metadata, status)
}

func withSpec(pod, fields string) string {
	return strings.Replace(pod, "containers:", fields+", containers:", 1)
}

func twoNodes(t *testing.T, pods ...string) (*server, *apiServer) {
	s, cluster := watching(t, enforcing, append(pods, clusterNode("n2"))...)
	s.reportNode(1, machine("n2"))
	return s, cluster
}

func TestPodThatWaitsToBeBoundKeepsItsRoom(t *testing.T) {
	first := wide("first", "", justBound)
	second := wide("second", "", justBound)
	for name, c := range map[string]struct{ event, pod, passes string }{
		"until it is bound":            {"MODIFIED", podObject(cpus("first", 15), "n1", "", justBound), `"NodeNames":["n2"]`},
		"until it is nominated":        {"MODIFIED", wide("first", "", "status: {phase: Pending, nominatedNodeName: n2}"), `"NodeNames":["n1"]`},
		"until it is deleted":          {"DELETED", first, bothPass},
		"until the scheduler gives up": {"MODIFIED", wide("first", "", gaveUp), bothPass},
	} {
		t.Run(name, func(t *testing.T) {
			s, cluster := twoNodes(t, first, second)
			s.expect(
				exchange{filtering, offering(first, "n1", "n2"), 200, bothPass},
				exchange{filtering, offering(second, "n1", "n2"), 200, noNodePasses},
				exchange{filtering, offering(second, "n1", "n2"), 200, "counting pods that are not yet bound"},
				// A pod is not in its own way.
				exchange{filtering, offering(first, "n1", "n2"), 200, bothPass},
			)
			s.sendAndWait(cluster, c.event, c.pod, "marker")
			s.expect(exchange{filtering, offering(second, "n1", "n2"), 200, c.passes})
		})
	}
}

func TestPodThatKeepsFailingAfterFilterDoesNotKeepItsRoom(t *testing.T) {
	first := wide("first", "", justBound)
	second := wide("second", "", justBound)
	s, cluster := twoNodes(t, first, second)
	s.expect(exchange{filtering, offering(first, "n1", "n2"), 200, bothPass})
	first = wide("first", "", gaveUp)
	s.sendAndWait(cluster, "MODIFIED", first, "marker")
	// It fails with the same message again, of which no event tells.
	s.expect(exchange{filtering, offering(first, "n1", "n2"), 200, bothPass})
	s.await(exchange{filtering, offering(second, "n1", "n2"), 200, bothPass})
}

func TestNominatedPodKeepsItsRoomFromAllButHigherPriorities(t *testing.T) {
	status := strings.Replace(gaveUp, "phase: Pending", "phase: Pending, nominatedNodeName: n1", 1)
	nominee := withSpec(wide("nominee", "", status), "priority: 10")
	s, _ := twoNodes(t, nominee)
	other := func(priority int) string {
		return offering(withSpec(wide("other", "", justBound), fmt.Sprint("priority: ", priority)), "n1", "n2")
	}
	s.expect(
		exchange{filtering, other(11), 200, bothPass},
		exchange{filtering, other(10), 200, `"NodeNames":["n2"]`},
		exchange{filtering, offering(nominee, "n1"), 200, `"NodeNames":["n1"]`},
	)
}

func TestPodGroupMembersGetRoomOfTheirOwnWithoutWaiting(t *testing.T) {
	for name, member := range map[string]func(name string) string{
		"Kubernetes": func(name string) string {
			return withSpec(wide(name, "", justBound), "schedulingGroup: {podGroupName: g}")
		},
		"coscheduling": func(name string) string {
			return wide(name, "labels: {scheduling.x-k8s.io/pod-group: g}", justBound)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := twoNodes(t, member("a"), member("b"), member("c"))
			s.expect(
				exchange{filtering, offering(member("a"), "n1", "n2"), 200, `"NodeNames":["n1"]`},
				exchange{filtering, offering(member("b"), "n1", "n2"), 200, `"NodeNames":["n2"]`},
				exchange{filtering, offering(member("c"), "n1", "n2"), 200, noNodePasses},
				exchange{"GET /metrics", "", 200, "headroom_extender_binding_waits_total 0"},
			)
		})
	}
}

func TestPodGroupMembersTakeDifferentPlacesOfTheirHold(t *testing.T) {
	member := func(name string) string {
		return podObject(cpus(name, 1), "", namesHoldJ+", labels: {scheduling.x-k8s.io/pod-group: g}", justBound)
	}
	s, _ := twoNodes(t, member("a"), member("b"))
	s.expect(
		exchange{holding("id=j"), placing(times(2, asking("cpu: 15, memory: 1Gi"))), 200, active},
		exchange{filtering, offering(member("a"), "n1", "n2"), 200, `"NodeNames":["n1"]`},
		exchange{filtering, offering(member("b"), "n1", "n2"), 200, `"NodeNames":["n2"]`},
	)
}

func bindingOf(name string) string {
	return fmt.Sprintf(`{"PodName": %q, "PodNamespace": "default", "PodUID": %[1]q, "Node": "n1"}`, name)
}

func TestBindFailsWhenItCannotHoldTheRoom(t *testing.T) {
	const bound = `{"Error":""}`
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Extender: aggregator.ExtenderConfig{Enforce: true, Bind: true}}
	first, cluster := watching(t, config, wide("a", "", justBound), wide("b", "", justBound))
	config.Kubeconfig = cluster.kubeconfig
	second := serve(t, quiet(), config)
	second.await(isReady)

	resume := hang(t, config.DatabaseURL, "LOCK TABLE generations")
	first.expect(exchange{binding, bindingOf("a"), 200, "Headroom: cannot hold the pod's room"})
	second.expect(exchange{binding, bindingOf("b"), 200, "Headroom: cannot hold the pod's room"})
	first.expect(exchange{"GET /metrics", "", 200, `headroom_extender_binds_total{result="failed"} 1`})
	resume()

	first.await(exchange{binding, bindingOf("a"), 200, bound})
	first.expect(exchange{"GET /v1/holds/bind-a", "", 200, active})
	second.await(exchange{binding, bindingOf("b"), 200, "Headroom: n1: needs 15 CPUs on one NUMA node"})

	cluster.edit(func() { cluster.refusal = 502 })
	first.await(exchange{"GET /readyz", "", 503, "Pods of the Kubernetes API"})
	first.expect(exchange{binding, bindingOf("b"), 200, "have not been followed since"})
}
