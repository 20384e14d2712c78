package aggregator_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var isReady = exchange{"GET /readyz", "", 200, "ok"}

// watching serves a cluster whose node n1 has an exporter.
func watching(t *testing.T, config aggregator.ServeConfig, objects ...string) (*server, *apiServer) {
	cluster := startAPIServer(t, append(objects, clusterNode("n1"))...)
	config.Kubeconfig = cluster.kubeconfig
	if config.DatabaseURL == "" {
		config.DatabaseURL = pgtest.URL(t)
	}
	s := serve(t, quiet(), config)
	s.await(isReady)
	s.reportNode(1, machine("n1"))
	return s, cluster
}

type sharedLog struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

func TestFaultsOfTheAPIServerAreNamedAndOutlived(t *testing.T) {
	cluster := startAPIServer(t, clusterNode("n1"), clusterNode("n2"))
	log := &sharedLog{}
	cluster.edit(func() { cluster.refusal = http.StatusForbidden })
	s := serve(t, aggregator.New(aggregator.Options{Log: slog.New(slog.NewTextHandler(log, nil))}),
		aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Kubeconfig: cluster.kubeconfig})
	s.await(exchange{"GET /readyz", "", 503, "let Headroom's account list and watch pods"})
	s.expect([]exchange{
		{advising, asks(1), 503, "has not been read yet"},
		{"POST /v1/fits/manifest", asks(1), 503, "has not been read yet"},
		{holding(""), asks(1), 503, "has not been read yet"},
		{"GET /v1/problems", "", 200, "PROBLEM_KIND_KUBERNETES_API"},
	}...)

	cluster.edit(func() { cluster.refusal = 0 })
	s.await(isReady)
	s.expect(exchange{advising, asks(1), 200, fits})

	cluster.edit(func() { cluster.refusal = http.StatusBadGateway })
	s.await(exchange{"GET /readyz", "", 503, "Pods of the Kubernetes API: the API server answers with an error"})
	s.expect(exchange{advising, asks(1), 200, "have not been followed since"}, exchange{advising, asks(1), 200, `"verdict":"VERDICT_MAY_FAIL"`})
	cluster.edit(func() { cluster.refusal = 0 })
	s.await(isReady)

	cluster.edit(func() {
		cluster.add("DELETED", clusterNode("n2"))
		cluster.oldest = len(cluster.events)
	})
	s.await(exchange{"GET /v1/nodes/n2", "", 404, "no node"})
	s.await(isReady)
	s.stop()
	for _, want := range []string{"RBAC forbids it", "answers with an error", "the watch has expired", "does not serve this kind"} {
		if !strings.Contains(log.text.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log.text)
		}
	}
}

func TestDeletedNodeLeavesTheFleetForGood(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s, cluster := watching(t, config, clusterNode("bare"))
	s.expect(exchange{"GET /v1/problems", "", 200, `"nodes":["bare"]`})
	cluster.send("DELETED", clusterNode("n1"))
	gone := exchange{"GET /v1/nodes/n1", "", 404, "no node"}
	s.await(gone)
	s.reportNode(2, machine("n1"))
	s.expect(gone)
	s.stop()
	serve(t, quiet(), config).expect(gone)
}

const (
	ofWeb    = `labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: x, controller: true}]`
	rejected = `status: {phase: Failed, reason: TopologyAffinityError, message: "Pod was rejected: no room"}`
)

func predictions(verdict, kubelet, result string, count int) exchange {
	return exchange{"GET /metrics", "", 200, fmt.Sprintf(`headroom_predictions_total{basis="kubelet",kubelet=%q,result=%q,verdict=%q} %d`, kubelet, result, verdict, count)}
}

func TestEachPredictionIsScoredAndEachMistakeCanBeReproduced(t *testing.T) {
	s, cluster := watching(t, aggregator.ServeConfig{})
	for _, c := range []struct {
		name    string
		cpus    int
		outcome string
	}{{"good", 10, running}, {"wide", 17, rejected}, {"surprise", 16, rejected}} {
		pod := cpus(c.name, c.cpus)
		cluster.send("MODIFIED", podObject(pod, "", ofWeb, justBound), podObject(pod, "n1", ofWeb, justBound), podObject(pod, "n1", ofWeb, c.outcome))
	}
	s.await(predictions("fits", "rejected", "disagreed", 1))
	s.expect(predictions("fits", "admitted", "agreed", 1), predictions("no_fit", "rejected", "agreed", 1),
		exchange{"GET /metrics", "", 200, `headroom_kubelet_rejections_total{reason="TopologyAffinityError"} 2`})
	s.await(exchange{"GET /v1/incidents?kind=disagreement", "", 200, `"pod":"surprise"`})

	client := headroomv1.NewDiagnosisServiceClient(s.conn)
	list, err := client.ListIncidents(t.Context(), &headroomv1.ListIncidentsRequest{})
	if err != nil || len(list.Incidents) != 3 {
		t.Fatal(list, err)
	}
	for _, listed := range list.Incidents {
		in, err := client.GetIncident(t.Context(), &headroomv1.GetIncidentRequest{Id: listed.Id})
		if err != nil {
			t.Fatal(err)
		}
		again := fleetWith(t, object("headroom.dev/v1", "NodeState", "n1", "spec: "+protojson.MarshalOptions{}.Format(in.NodeState)))
		advice, err := again.Advice().Advise(t.Context(), in.Request)
		if err != nil || advice.Verdict != in.Predicted || gist(advice) != gist(in.Advice) || in.Workload != "Deployment/web" {
			t.Errorf("%v is reproduced as %v, %v", listed, advice, err)
		}
	}
}

func TestWhyOutlivesThePod(t *testing.T) {
	s, cluster := watching(t, aggregator.ServeConfig{})
	const unschedulable = `status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: none of 1}]}`
	waiting := podObject(cpus("waiting", 18), "", "", unschedulable)
	wide := cpus("wide", 17)
	cluster.send("MODIFIED", waiting, podObject(wide, "n1", ofWeb, justBound), podObject(wide, "n1", ofWeb, rejected))
	questions := []exchange{
		{"GET /v1/explanation?name=web&kind=deployment", "", 200, "As the node stood, it does not fit: needs 17 CPUs on one NUMA node"},
		{"GET /v1/explanation?name=wide", "", 200, "TopologyAffinityError"},
		{"GET /v1/explanation?name=waiting", "", 200, "No node can take it. On 1 node: needs 18 CPUs on one NUMA node"},
		{"GET /v1/explanation?name=web&kind=job", "", 404, "no job"},
		{"GET /v1/explanation?name=web&namespace=other", "", 404, "no pod or workload"},
	}
	s.await(questions[0])
	s.expect(questions...)
	cluster.send("DELETED", podObject(wide, "n1", ofWeb, rejected), waiting)
	s.await(exchange{"GET /v1/explanation?name=waiting", "", 200, `"deleted":true`})
	s.expect(questions...)
}

func TestHoldIsTakenUpByRankAndEndsWithItsPods(t *testing.T) {
	s, cluster := watching(t, aggregator.ServeConfig{Extender: aggregator.ExtenderConfig{Enforce: true}}, clusterNode("n2"))
	s.reportNode(1, machine("n2"))
	member := func(rank int, node, status string) string {
		return podObject(cpus(fmt.Sprint("j-x", rank), 16), node, fmt.Sprintf(`annotations: {headroom.dev/hold: j}, labels: {batch.kubernetes.io/job-completion-index: "%d"}`, rank), status)
	}
	s.expect([]exchange{
		{holding("id=j"), object("headroom.dev/v1", "PlacementRequest", "r", "spec: {gangs: [{workers: "+times(2, asking("cpu: 16, memory: 1Gi"))+"}]}"), 200, active},
		{filtering, offering(podObject(cpus("stranger", 16), "", "", ""), "n1", "n2"), 200, "counting the resources that holds reserve"},
		{filtering, offering(member(1, "", ""), "n1", "n2"), 200, `"NodeNames":["n2"]`},
		{filtering, offering(member(0, "", ""), "n1", "n2"), 200, `"n2":"Headroom: hold j keeps its place on n1"`},
	}...)
	cluster.send("ADDED", member(0, "n1", running), member(1, "n2", justBound))
	s.await(exchange{"GET /v1/nodes/n2", "", 200, `"pods":1,`})
	s.expect(exchange{advising, placing(times(2, asking("cpu: 14, memory: 1Gi"))), 200, `"unplaced":0`}, exchange{"GET /v1/holds/j", "", 200, `"waiting":2`})
	s.reportNode(2, machine("n1", cpus("j-x0", 16)))
	s.await(exchange{"GET /v1/holds/j", "", 200, `"waiting":1`})
	cluster.send("DELETED", member(1, "n2", justBound))
	s.await(exchange{"GET /v1/holds/j", "", 200, "HOLD_STATE_FULFILLED"})
}

func TestPodsFromBeforeAHoldHaveNoPlaceInIt(t *testing.T) {
	const ticket, succeeded = `annotations: {headroom.dev/hold: j}`, `status: {phase: Succeeded}`
	old := cpus("old", 14)
	fresh := cpus("fresh", 16)
	for name, c := range map[string]struct{ before, held string }{
		"a replica on its node":          {podObject(old, "n1", ticket, running), podObject(fresh, "", ticket, "")},
		"an earlier run on another node": {podObject(old, "gone", ticket, succeeded), podObject(fresh, "", ticket, "")},
		"an ended pod of the same name":  {podObject(old, "n1", "", succeeded), podObject(cpus("old", 16), "", "", "")},
		"a terminating one of that name": {podObject(old, "n1", terminating, running), podObject(cpus("old", 16), "", "", "")},
	} {
		t.Run(name, func(t *testing.T) {
			config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Extender: aggregator.ExtenderConfig{Enforce: true}}
			s, cluster := watching(t, config)
			s.reportNode(2, machine("n1", old))
			// Events come in order, so a pod that is known shows that those before it are.
			send := func(kind, object, marker string) {
				cluster.send(kind, object)
				cluster.send("ADDED", podObject(cpus(marker, 1), "", "", justBound))
				s.await(exchange{"GET /v1/explanation?name=" + marker, "", 200, marker})
			}
			send("ADDED", c.before, "first")
			s.expect(exchange{holding("id=j"), c.held, 200, active})
			send("DELETED", c.before, "second")
			s.stop()

			config.Kubeconfig = cluster.kubeconfig
			s = serve(t, quiet(), config)
			s.await(isReady)
			successor := strings.Replace(c.held, "uid: ", "uid: new-", 1)
			s.expect([]exchange{
				{"GET /v1/holds/j", "", 200, active},
				{advising, asks(16), 200, noFit},
				{filtering, offering(successor, "n1"), 200, `"NodeNames":["n1"]`},
			}...)
		})
	}
}

func TestTextThatPostgresRefusesHoldsNothingUp(t *testing.T) {
	s, cluster := watching(t, aggregator.ServeConfig{})
	var long strings.Builder
	for i := range 3000 {
		fmt.Fprint(&long, i*i) // An index would take text that compresses well.
	}
	for i, owner := range []string{`"a\0b"`, "x" + long.String()} {
		name := fmt.Sprint("p", i)
		cluster.send("ADDED", podObject(cpus(name, 17), "n1", `ownerReferences: [{apiVersion: v1, kind: Job, uid: x, controller: true, name: `+owner+`}]`, rejected))
		s.await(exchange{"GET /v1/incidents", "", 200, `"pod":"` + name})
	}
	s.expect(exchange{holding("id=j"), asks(1), 200, active})
	cluster.send("ADDED", podObject(cpus("q", 1), "other", `annotations: {headroom.dev/hold: j, kubernetes.io/config.mirror: "a\0b"}`, running))
	s.await(exchange{"GET /v1/holds/j", "", 200, "HOLD_STATE_FULFILLED"})
}
