package aggregator_test

import (
	"fmt"
	"testing"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/internal/declared"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	applying    = "POST /v1/objects"
	fulfilled   = "HOLD_STATE_FULFILLED"
	namesHoldJ  = `annotations: {headroom.dev/hold: j}`
	hasFinished = `status: {phase: Succeeded}`
)

func resourcePool(name, resources string) string {
	return object("headroom.dev/v1", "ResourcePool", name, "spec: {resources: ["+resources+"]}")
}

// wants is a request for one small pod with an amount of a resource.
func wants(resource string, amount int) string {
	return placing(asking(fmt.Sprintf("cpu: 1, memory: 1Gi, %s: %d", resource, amount)))
}

func nodeDeclaring(t *testing.T, resources string, pods ...sample.Pod) *headroomv1.NodeSnapshot {
	snapshot := machine("n1", pods...)
	var err error
	snapshot.DeclaredResources, err = declared.Parse(resources)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// sendAndWait returns once the aggregator has seen the event. Pod events come
// in order, so a marker pod that is known shows that the earlier ones are.
func (s *server) sendAndWait(cluster *apiServer, kind, pod, marker string) {
	s.t.Helper()
	cluster.send(kind, pod)
	cluster.send("ADDED", podObject(cpus(marker, 1), "", "", justBound))
	s.await(exchange{"GET /v1/explanation?name=" + marker, "", 200, marker})
}

var (
	licenceTaken = exchange{advising, wants("licence", 1), 200, noFit}
	licenceFree  = exchange{advising, wants("licence", 1), 200, fits}
)

// holdLastLicence takes the hold j on n1, with the only licence of a pool.
func holdLastLicence(t *testing.T) (*server, *apiServer, aggregator.ServeConfig) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s, cluster := watching(t, config)
	config.Kubeconfig = cluster.kubeconfig
	s.expect(
		exchange{applying, resourcePool("site", "{name: licence, scalar: 1}"), 200, "CREATED"},
		exchange{holding("id=j"), wants("licence", 1), 200, active},
	)
	cluster.send("ADDED", clusterNode("n2"))
	return s, cluster, config
}

func TestLicenceStaysTakenUntilItsPodEnds(t *testing.T) {
	t.Parallel()
	s, cluster, config := holdLastLicence(t)
	pod := cpus("p", 1)
	cluster.send("ADDED", podObject(pod, "n1", namesHoldJ, running))
	s.reportNode(2, machine("n1", pod))
	s.await(exchange{"GET /v1/holds/j", "", 200, fulfilled})
	s.expect(
		exchange{holding("id=second"), wants("licence", 1), 200, noFit},
		exchange{"GET /v1/holds/j", "", 200, `"podsUsingResources":1`},
		exchange{"DELETE /v1/holds/j", "", 200, fulfilled},
		licenceTaken,
	)

	s.expect(exchange{holding("id=plain"), asks(1), 200, active}, exchange{"DELETE /v1/holds/plain", "", 200, "RELEASED"})
	s.stop()
	execute(t, config.DatabaseURL, "UPDATE holds SET ended_at = ended_at - interval '2 days', expires_at = expires_at - interval '2 days'")
	replicas := []*server{serve(t, quiet(), config), serve(t, quiet(), config)}
	for _, replica := range replicas {
		replica.await(isReady)
		replica.await(exchange{"GET /v1/holds/plain", "", 404, "no hold"})
		replica.expect(exchange{"GET /v1/holds", "", 200, `"id":"j"`})
		replica.expect(licenceTaken, exchange{holding("id=j"), wants("licence", 1), 200, noFit})
	}

	cluster.send("MODIFIED", podObject(pod, "n1", namesHoldJ, hasFinished))
	for _, replica := range replicas {
		replica.await(licenceFree)
	}
}

func TestLicenceOfABoundPodOutlivesItsHold(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ node, state string }{
		"released before the node reports the pod": {"n1", "HOLD_STATE_RELEASED"},
		"expired before the node reports the pod":  {"n1", "HOLD_STATE_EXPIRED"},
		"bound to another node":                    {"n2", fulfilled},
	} {
		t.Run(name, func(t *testing.T) {
			s, cluster, _ := holdLastLicence(t)
			pod := podObject(cpus("p", 1), c.node, namesHoldJ, justBound)
			s.sendAndWait(cluster, "ADDED", pod, "marker")
			switch c.state {
			case "HOLD_STATE_RELEASED":
				s.expect(exchange{"DELETE /v1/holds/j", "", 200, c.state})
			case "HOLD_STATE_EXPIRED":
				s.expect(exchange{"POST /v1/holds/j/renew", `{"ttl": "1s"}`, 200, active})
			}
			s.await(exchange{"GET /v1/holds/j", "", 200, c.state})
			s.expect(exchange{holding("id=second"), wants("licence", 1), 200, noFit})
			cluster.send("DELETED", pod)
			s.await(licenceFree)
		})
	}
}

func TestLicenceFollowsAPodThatStartsAndEndsWhileNoAggregatorRuns(t *testing.T) {
	t.Parallel()
	s, cluster, config := holdLastLicence(t)
	s.stop()
	pod := podObject(cpus("p", 1), "n2", namesHoldJ, running)
	cluster.send("ADDED", pod)
	s = serve(t, quiet(), config)
	s.await(isReady)
	s.await(exchange{"GET /v1/holds/j", "", 200, fulfilled})
	s.expect(exchange{holding("id=second"), wants("licence", 1), 200, noFit})

	s.stop()
	cluster.send("DELETED", pod)
	serve(t, quiet(), config).await(licenceFree)
}

func TestDeclaredResourceStaysTakenWhileTheExporterReportsItsPod(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.reportNode(1, nodeDeclaring(t, "licence:1"))
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: p},
  spec: {containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi, class.headroom.dev/licence: 1}}}]}}`
	s.expect(exchange{holding("id=j"), pod, 200, active})
	s.reportNode(2, nodeDeclaring(t, "licence:1", cpus("p", 1)))
	s.await(exchange{"GET /v1/holds/j", "", 200, fulfilled})
	s.expect(exchange{holding("id=second"), wants("licence", 1), 200, noFit})
	s.reportNode(3, nodeDeclaring(t, "licence:1"))
	s.await(licenceFree)
}

// wantFree checks that exactly so much of a resource can be had, by pods that ask for one each.
func (s *server) wantFree(resource string, amount int) {
	s.t.Helper()
	pods := placing(times(amount+1, asking(fmt.Sprintf("cpu: 100m, %s: 1", resource))))
	s.expect(exchange{advising, pods, 200, `"unplaced":1,`})
}

func TestHeldAmountsFollowAChangedPool(t *testing.T) {
	t.Parallel()
	const (
		amount  = "{name: licence, scalar: 4}"
		members = "{name: licence, members: [a, b, c, d]}"
		numbers = "{name: licence, ranges: [1-4]}"
		other   = "{name: other, scalar: 4}"
	)
	// Each case holds 3 of the 4 licences in the pool site, deletes that pool and applies others.
	for name, c := range map[string]struct {
		before, after string
		free          map[string]int
	}{
		"created again":         {amount, resourcePool("site", amount), map[string]int{"licence": 1}},
		"pool renamed":          {amount, resourcePool("campus", amount), map[string]int{"licence": 1}},
		"pool of members moved": {members, resourcePool("campus", members), map[string]int{"licence": 1}},
		"pool of numbers moved": {numbers, resourcePool("campus", numbers), map[string]int{"licence": 1}},
		"numbers replaced":      {numbers, resourcePool("site", "{name: licence, ranges: [3-6]}"), map[string]int{"licence": 3}},
		"members renamed":       {members, resourcePool("site", "{name: licence, members: [w, x, v, z]}"), map[string]int{"licence": 1}},
		"amount to members":     {amount, resourcePool("site", members), map[string]int{"licence": 1}},
		"numbers to amount":     {numbers, resourcePool("site", amount), map[string]int{"licence": 1}},
		"shrunk":                {amount, resourcePool("site", "{name: licence, scalar: 2}"), map[string]int{"licence": 0}},
		"split": {
			amount,
			resourcePool("site", "{name: licence, scalar: 2}") + resourcePool("annex", "{name: licence, scalar: 2}"),
			map[string]int{"licence": 1},
		},
		"moved under a parent": {
			amount,
			resourcePool("site", "{name: server, members: [s], children: ["+amount+"]}"),
			map[string]int{"licence": 1},
		},
		"pool and resource renamed": {amount, resourcePool("campus", "{name: seat, scalar: 4}"), map[string]int{"seat": 1}},
		"split into two resources": {
			amount + ", " + other,
			resourcePool("site", "{name: licence, scalar: 2}, {name: seat, scalar: 2}, "+other),
			map[string]int{"licence": 0, "seat": 1, "other": 4},
		},
		"pool renamed, with a new resource": {
			amount,
			resourcePool("campus", amount+", "+other),
			map[string]int{"licence": 1, "other": 4},
		},
		"resource renamed": {
			amount + ", " + other,
			resourcePool("site", "{name: seat, scalar: 4}, "+other),
			map[string]int{"seat": 1, "other": 4},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, fleetWith(t, "", machine("n1")), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
			s.expect(
				exchange{applying, resourcePool("site", c.before), 200, "CREATED"},
				exchange{holding("id=j"), wants("licence", 3), 200, active},
				exchange{"DELETE /v1/objects/ResourcePool/site", "", 200, "site"},
				exchange{applying, c.after, 200, "CREATED"},
			)
			for resource, free := range c.free {
				s.wantFree(resource, free)
			}
		})
	}
}

func TestHeldAmountsFollowAChangedDeclaration(t *testing.T) {
	t.Parallel()
	const pooled = "{name: licence, scalar: 4}"
	start := func(t *testing.T, resources string) *server {
		s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
		s.reportNode(1, nodeDeclaring(t, resources))
		return s
	}
	holdThree := exchange{holding("id=j"), wants("licence", 3), 200, active}
	t.Run("renamed", func(t *testing.T) {
		s := start(t, "licence:4;other:4")
		s.expect(holdThree)
		s.reportNode(2, nodeDeclaring(t, "seat:4;other:4"))
		s.wantFree("seat", 1)
		s.wantFree("other", 4)
	})
	t.Run("moved from the node to a pool", func(t *testing.T) {
		s := start(t, "licence:4")
		s.expect(holdThree)
		s.reportNode(2, machine("n1"))
		s.expect(exchange{applying, resourcePool("site", pooled), 200, "CREATED"})
		s.wantFree("licence", 1)
	})
	t.Run("moved from a pool to the node", func(t *testing.T) {
		s := start(t, "other:1")
		s.expect(exchange{applying, resourcePool("site", pooled), 200, "CREATED"}, holdThree)
		s.expect(exchange{"DELETE /v1/objects/ResourcePool/site", "", 200, "site"})
		s.reportNode(2, nodeDeclaring(t, "other:1;licence:4"))
		s.wantFree("licence", 1)
	})
	t.Run("declared twice under one name", func(t *testing.T) {
		s := start(t, "licence(a):3;licence(b):2")
		s.expect(holdThree, exchange{holding("id=second"), wants("licence", 3), 200, noFit})
		s.wantFree("licence", 2)
	})
}

func TestHeldAmountsSpareOtherPoolsWhenTheirsIsDeleted(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, fleetWith(t, "", machine("n1")), config)
	s.expect(
		exchange{applying, resourcePool("site", "{name: licence, scalar: 4}"), 200, "CREATED"},
		exchange{applying, resourcePool("annex", "{name: other, scalar: 4}"), 200, "CREATED"},
		exchange{holding("id=j"), wants("licence", 3), 200, active},
		exchange{"DELETE /v1/objects/ResourcePool/site", "", 200, "site"},
	)
	s.wantFree("other", 4)
}

func TestHeldAmountsKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	// Each case holds 4101, which is the only number, and then declares 4100 before it.
	for name, c := range map[string]struct{ before, after, resource string }{
		"range to members":         {"{name: vlan, ranges: [4101-4101]}", `{name: vlan, members: ["4100", "4101"]}`, "vlan"},
		"members to range":         {`{name: vlan, members: ["4101"]}`, "{name: vlan, ranges: [4100-4101]}", "vlan"},
		"range to renamed members": {"{name: vlan, ranges: [4101-4101]}", `{name: tag, members: ["4100", "4101"]}`, "tag"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, fleetWith(t, "", machine("n1")), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
			s.expect(
				exchange{applying, resourcePool("site", c.before), 200, "CREATED"},
				exchange{holding("id=j"), wants("vlan", 1), 200, active},
				exchange{applying, resourcePool("site", c.after), 200, "site"},
				exchange{advising, wants(c.resource, 1), 200, `"4100`},
			)
			s.wantFree(c.resource, 1)
		})
	}
}
