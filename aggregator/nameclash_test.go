package aggregator_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// scriptedExporter follows the exporter's protocol, one report at a time.
type scriptedExporter struct {
	server          *server
	snapshot        *headroomv1.NodeSnapshot
	epoch, sequence int64
	accepted        bool
}

func newExporter(s *server, epoch int64, snapshot *headroomv1.NodeSnapshot) *scriptedExporter {
	return &scriptedExporter{server: s, snapshot: snapshot, epoch: epoch, sequence: 1}
}

// send makes one report, and prepares the next from the reply.
func (e *scriptedExporter) send() {
	e.server.t.Helper()
	request := &headroomv1.ReportRequest{Node: e.snapshot.Name, Position: &headroomv1.Position{Epoch: e.epoch, Sequence: e.sequence}}
	if !e.accepted {
		request.Snapshot = e.snapshot
	}
	reply, err := e.server.report(request)
	if err != nil {
		e.server.t.Fatal(err)
	}
	e.accepted = reply.Outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT
	if reply.Outcome == headroomv1.ReportOutcome_REPORT_OUTCOME_SUPERSEDED {
		e.epoch = max(e.epoch, reply.Current.Epoch) + 1
	}
}

// report sends until the aggregator accepts the exporter's state.
func (e *scriptedExporter) report() {
	e.server.t.Helper()
	for range 3 {
		e.send()
		if e.accepted {
			return
		}
	}
	e.server.t.Fatal("the state was not accepted")
}

func (e *scriptedExporter) change(snapshot *headroomv1.NodeSnapshot) {
	e.snapshot = snapshot
	e.sequence++
	e.accepted = false
}

func largeMachine(name string) *headroomv1.NodeSnapshot {
	labels := map[string]string{"rack": "r1", "size": "large"}
	return sample.Machine{Cores: 16, MemoryGiB: 64, GPUs: 2, GPUMemory: "80Gi", Labels: labels}.Snapshot(name)
}

func smallMachine(name string) *headroomv1.NodeSnapshot {
	labels := map[string]string{"rack": "r1", "size": "small"}
	return sample.Machine{Cores: 2, MemoryGiB: 8, Labels: labels}.Snapshot(name)
}

func reportInTurn(exporters ...*scriptedExporter) {
	for _, e := range exporters {
		e.report()
	}
}

const clashSeries = "headroom_node_name_clash"

var (
	clashIsNamed = exchange{"GET /v1/problems", "", 200, `"kind":"PROBLEM_KIND_NAME_CLASH"`}
	noProblems   = exchange{"GET /v1/problems", "", 200, `"problems":[]`}
)

func mayFailFor(manifest string) exchange {
	return exchange{advising, manifest, 200, `{"verdict":"VERDICT_MAY_FAIL"`}
}

func TestNodeWithTwoExportersMayFailOnEveryReplica(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{
		DatabaseURL: pgtest.URL(t),
		Extender:    aggregator.ExtenderConfig{Enforce: true, RefuseMayFail: true},
	}
	first := serve(t, quiet(), config)
	second := serve(t, quiet(), config)
	first.expect(exchange{"POST /v1/objects", above("big", "40G"), 200, "big"})
	large := newExporter(first, 1, largeMachine("n"))
	small := newExporter(second, 1, smallMachine("n"))
	reportInTurn(large, small)

	const (
		requestFor = "{apiVersion: headroom.dev/v1, kind: PlacementRequest, spec: "
		onePod     = "pods: [{containers: [{limits: {cpu: 2, memory: 1Gi}}]"
	)
	answers := []exchange{
		mayFailFor(asks(2)),
		mayFailFor(asks(16)),
		mayFailFor(asks(1000)),
		mayFailFor(requestFor + "{pods: [{containers: [{}]}]}}"),
		mayFailFor(requestFor + "{pods: [{containers: [{limits: {nvidia.com/gpu: 1}}]}]}}"),
		mayFailFor(requestFor + "{pods: [{containers: [{limits: {big: 1}}]}]}}"),
		mayFailFor(requestFor + "{" + onePod + ", nodeSelector: {size: large}}]}}"),
		mayFailFor(requestFor + "{gangs: [{workers: {count: 3, containers: [{limits: {cpu: 8, memory: 1Gi}}]}}]}}"),
		mayFailFor(requestFor + "{gangs: [{leader: {containers: [{}]}, workers: {count: 3, containers: [{limits: {big: 1}}]}}]}}"),
		{advising, asks(2), 200, "more than one exporter"},
		{"POST /v1/fits/manifest", asks(2), 200, `"count":0,"possible":1`},
		{holding(""), asks(2), 200, `"verdict":"VERDICT_MAY_FAIL"`},
		{filtering, offering(podObject(cpus("p", 2), "", "", ""), "n"), 200, `"n":"Headroom: may fail`},
		{"GET /v1/nodes?labelSelector=rack%3Dr1", "", 200, `"name":"n"`},
		{"GET /v1/problems", "", 200, "--node-name"},
		{"POST /v1/advice/manifest?options.at=now", asks(2), 200, `{"verdict":"VERDICT_MAY_FAIL"`},
		shows(clashSeries + `{node="n"} 1`),
	}
	for _, last := range []*scriptedExporter{large, small, large} {
		last.report()
		last.server.expect(clashIsNamed)
		for _, s := range []*server{first, second} {
			s.await(clashIsNamed)
			s.expect(answers...)
		}
	}
	serve(t, quiet(), config).expect(answers...)
}

func TestClashOutranksTheSizeInANodeObject(t *testing.T) {
	t.Parallel()
	cluster := startAPIServer(t, clusterNode("n1"))
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Kubeconfig: cluster.kubeconfig})
	s.await(isReady)
	large := newExporter(s, 1, largeMachine("n1"))
	reportInTurn(large, newExporter(s, 1, smallMachine("n1")), large)
	s.expect(clashIsNamed, mayFailFor(asks(2)), mayFailFor(asks(1000)))
}

func TestClashIsFoundWithoutHeartbeatsAndAmongManyExporters(t *testing.T) {
	t.Parallel()
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	var exporters []*scriptedExporter
	for _, pod := range []string{"a", "b", "c", "d"} {
		exporters = append(exporters, newExporter(s, 1, machine("n", cpus(pod, 2))))
	}
	reportInTurn(exporters...)
	exporters[0].change(machine("n"))
	exporters[0].report()
	s.expect(clashIsNamed)
}

func TestClashEndsOnceOneExporterHasReportedAloneForAMinute(t *testing.T) {
	t.Parallel()
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	first := serve(t, quiet(), config)
	second := serve(t, quiet(), config)
	large := newExporter(first, 1, largeMachine("n"))
	reportInTurn(large, newExporter(second, 1, smallMachine("n")), large, large)
	first.expect(clashIsNamed)

	// Nothing was heard during an outage, so the other exporter may still run.
	execute(t, config.DatabaseURL, `UPDATE nodes SET taken_over_at = now() - interval '1 hour', last_seen = now() - interval '1 hour'`)
	reportInTurn(large, large)
	first.expect(clashIsNamed)

	execute(t, config.DatabaseURL, `UPDATE nodes SET taken_over_at = now() - interval '61 seconds'`)
	large.report()
	for _, s := range []*server{first, second} {
		s.await(noProblems)
		s.expect(
			exchange{advising, asks(16), 200, fits},
			exchange{advising + "?options.at=now", asks(16), 200, fits},
		)
		if s.countSeries(clashSeries+"{") != 0 {
			t.Error("the metric still names the node")
		}
	}
}

func TestOneExporterAfterAnotherIsNoClash(t *testing.T) {
	t.Parallel()
	busy := machine("n", cpus("a", 2))
	for name, story := range map[string]func(s *server, old *scriptedExporter){
		"restarts": func(s *server, _ *scriptedExporter) {
			reportInTurn(newExporter(s, 2, busy), newExporter(s, 3, machine("n")), newExporter(s, 4, busy))
		},
		"a late heartbeat from before a restart": func(s *server, old *scriptedExporter) {
			restarted := newExporter(s, 2, busy)
			restarted.report()
			old.send()
			restarted.report()
		},
		"state folders that are wiped, and replaced machines": func(s *server, _ *scriptedExporter) {
			reportInTurn(newExporter(s, 1, busy), newExporter(s, 1, smallMachine("n")), newExporter(s, 1, largeMachine("n")))
		},
		"a wiped state folder, and a change before the first report": func(s *server, old *scriptedExporter) {
			old.change(machine("n", cpus("b", 2)))
			old.report()
			wiped := newExporter(s, 1, machine("n"))
			wiped.change(busy)
			wiped.report()
		},
		"a rolling update in which both pods run for a while": func(s *server, old *scriptedExporter) {
			updated := newExporter(s, 2, proto.CloneOf(old.snapshot))
			reportInTurn(updated, old, updated)
			old.change(busy)
			updated.change(busy)
			reportInTurn(old, updated, old, updated)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
			old := newExporter(s, 1, machine("n"))
			old.report()
			story(s, old)
			s.expect(noProblems, exchange{advising, asks(2), 200, fits})
		})
	}
}
