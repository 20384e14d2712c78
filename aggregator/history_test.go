package aggregator_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// past is a state of a node, and when it began.
type past struct {
	since    time.Time
	sequence int64
	snapshot *headroomv1.NodeSnapshot
}

// tell reports it from a node whose clock is years out.
func (s *server) tell(p past, replayed bool) {
	s.t.Helper()
	if _, err := s.report(&headroomv1.ReportRequest{
		Node: p.snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: p.sequence}, Snapshot: p.snapshot, Replayed: replayed,
		Age: durationpb.New(time.Since(p.since)), ObservedAt: timestamppb.New(time.Now().AddDate(rand.N(40)-20, 0, 0)),
	}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) series(request *headroomv1.GetSeriesRequest) []*headroomv1.Series {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		response, err := headroomv1.NewHistoryServiceClient(s.conn).GetSeries(s.t.Context(), request)
		if err != nil || time.Since(start) > time.Minute {
			s.t.Fatal(response, err)
		}
		if response.PendingHours == 0 {
			return response.Series
		}
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func TestRollupsEqualTheIntervalsHoweverLateTheyCame(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
			random := rand.New(rand.NewPCG(seed, 0))
			s := serve(t, quiet(), config)
			start := time.Now().Truncate(time.Hour).Add(-4 * time.Hour)
			var late []past
			for _, name := range []string{"a", "b", "c"} {
				node := machine(name)
				p := past{since: start.Add(-time.Minute)}
				for ; time.Since(p.since) > time.Minute; p.since = p.since.Add(time.Duration(1+random.IntN(50)) * time.Minute) {
					p.sequence++
					if len(node.Pods) > random.IntN(5) {
						simulate.Stop(node, random.IntN(len(node.Pods)))
					} else {
						sample.Start(node, sample.Pod{Namespace: fmt.Sprint("team", random.IntN(2)), Name: fmt.Sprint("p", p.sequence), CPUs: 1 + random.IntN(8), MemoryGiB: 1})
					}
					p.snapshot = proto.CloneOf(node)
					late = append(late, p)
				}
				s.tell(past{time.Now(), p.sequence + 1, node}, false)
			}
			request := &headroomv1.GetSeriesRequest{Since: stamp(start), Until: stamp(start.Add(4 * time.Hour)), Resources: []string{"cpu"}, GroupBy: "namespace"}
			for i, at := range random.Perm(len(late)) {
				s.tell(late[at], true)
				if i == len(late)/2 {
					s.series(request) // The rest must correct what has been rolled up.
				}
			}
			conn, err := pgx.Connect(t.Context(), config.DatabaseURL)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(t.Context())
			all := s.series(request)
			for _, series := range all {
				for _, point := range series.Points {
					var want float64
					err := conn.QueryRow(t.Context(), `SELECT coalesce(sum(requested_cpus * extract(epoch FROM least(ended_at, $3) - greatest(started_at, $2))), 0) / 3600
						FROM allocations WHERE namespace = $1 AND started_at < $3 AND coalesce(ended_at, $3) > $2`, series.Group, point.Time.AsTime(), point.Time.AsTime().Add(time.Hour)).Scan(&want)
					if err != nil || math.Abs(point.Allocated-want) > 1e-3 || point.Coverage < 0.999 || len(series.Points) != 4 {
						t.Errorf("%s has %v among %d points; its intervals come to %v, %v", series.Group, point, len(series.Points), want, err)
					}
				}
			}
			if len(all) != 2 {
				t.Errorf("got %v", all)
			}
			for _, p := range late {
				node, err := headroomv1.NewFleetServiceClient(s.conn).GetNode(t.Context(), &headroomv1.GetNodeRequest{Name: p.snapshot.Name, At: stamp(p.since.Add(30 * time.Second))})
				if err != nil || node.Stale || !proto.Equal(node.Snapshot.Cpus, p.snapshot.Cpus) || len(node.Snapshot.Pods) != len(p.snapshot.Pods) {
					t.Errorf("at %v got %v, %v; want %v", p.since, node, err, p.snapshot)
				}
			}
		})
	}
}

func ago(route, span string) string { return "GET " + route + url.QueryEscape(span+" ago") }

func TestQuestionsAboutThePast(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	now := time.Now()
	s.expect(exchange{ago("/v1/nodes?at=", "1h"), "", 400, "no history yet"}, exchange{"GET /v1/report", "", 200, "the fleet has no nodes"})
	busy := machine("n", sample.Pod{Name: "train", CPUs: 14, MemoryGiB: 1, GPUs: 2}, cpus("wide", 16))
	mended := machine("n")
	busy.Labels = map[string]string{"rack": "r1"}
	// The node has this UUID and this address only in history.
	busy.Devices[1].Uuid = "GPU-1234-abcd"
	busy.Devices[1].PciAddress = "0000:3b:00.0"
	mended.Kubelet.Policy.TopologyManagerPolicy = "restricted"
	s.tell(past{now.Add(-9 * time.Hour), 1, machine("n")}, true)
	s.tell(past{now.Add(-8 * time.Hour), 2, busy}, true)
	s.tell(past{now.Add(-6 * time.Hour), 3, machine("n")}, true)
	// The states between these two were lost.
	s.tell(past{now.Add(-time.Hour), 9, mended}, false)
	s.expect([]exchange{
		{ago("/v1/nodes/n?at=", "7h"), "", 200, `"name":"train"`},
		{ago("/v1/nodes?at=", "7h"), "", 200, `"stale":false`},
		{ago("/v1/nodes?at=", "3h"), "", 200, `"stale":true`},
		{ago("/v1/nodes?at=", "10h"), "", 400, "history begins at"},
		{"GET /v1/nodes?at=2999-01-01", "", 400, "has not come yet"},
		{"GET /v1/nodes?at=teatime", "", 400, `at: \"teatime\" is not a time`},
		{ago("/v1/nodes/none?at=", "7h"), "", 404, "no node"},
		{ago("/v1/classes/nvidia.com/gpu?at=", "7h"), "", 200, `"total":4,"exclusive":2`},
		{ago("/v1/topologies?at=", "7h"), "", 200, `"units":1`},
		{"POST /v1/advice/manifest?options.at=7h", asks(2), 200, "VERDICT_NO_FIT"},
		{"POST /v1/advice/manifest?options.at=510m", asks(2), 200, "VERDICT_FITS"},
		{"POST /v1/advice/manifest?options.at=3h", asks(2), 200, "VERDICT_MAY_FAIL"},
		{"POST /v1/fits/manifest?options.at=510m", asks(14), 200, `"count":2`},
		{holding("options.at=7h"), asks(2), 400, "only now"},

		{"GET /v1/allocations?device=gpu1", "", 200, `"pod":"train"`},
		{"GET /v1/allocations?node=n&cpu=25", "", 200, `{"allocations":[{"node":"n","namespace":"default","pod":"wide"`},
		{"GET /v1/allocations?node=n&cpu=0", "", 200, `"allocations":[]`},
		{"GET /v1/allocations?cpu=1", "", 400, "needs a node"},
		{ago("/v1/allocations?since=", "5h"), "", 200, `"allocations":[]`},
		{ago("/v1/allocations?until=3h&since=", "4h"), "", 200, `"coverage":"HISTORY_COVERAGE_NONE"`},
		{ago("/v1/allocations?until=3h&since=", "7h"), "", 200, `history has no reports from`},
		{ago("/v1/allocations?until=7h&since=", "8h"), "", 200, `"coverage":"HISTORY_COVERAGE_COMPLETE"`},
		{ago("/v1/allocations?until=", "10h"), "", 200, `nothing is known before then`},
		{"GET /v1/allocations?device=GPU-1234-ABCD", "", 200, `"pod":"train"`},
		{"GET /v1/allocations?device=00000000:3B:00.0", "", 200, `"pod":"train"`},
		{"GET /v1/allocations?device=0000:3c:00.0", "", 200, `no device is known by`},
		{ago("/v1/changes?until=3h&since=", "4h"), "", 200, `"coverage":"HISTORY_COVERAGE_NONE"`},
		{ago("/v1/changes?since=", "20h"), "", 200, `"subject":"topologyManagerPolicy"`},
		{"GET /v1/allocations?pod=%00", "", 400, "control characters"},
		{"GET /v1/allocations?pageToken=abc", "", 400, "pageToken"},

		{ago("/v1/changes?since=", "7h"), "", 200, `"subject":"topologyManagerPolicy","before":"single-numa-node","after":"restricted"`},
		{ago("/v1/changes?since=", "7h"), "", 200, `"subject":"rack","before":"r1","after":""`},
		{ago("/v1/changes?since=", "7h"), "", 200, `"subject":"default/train","before":"running on CPUs 1-7,17-23 with gpu0 gpu1"`},
		{"GET /v1/allocations?node=nope", "", 200, `has no node \"nope\" now`},
		{"GET /v1/changes", "", 400, "since: missing"},
		{"GET /v1/series?groupBy=colour", "", 400, "--group-label"},
		{"GET /v1/series?since=1970-01-01&step=1h", "", 200, `"step":"`},
		{"GET /v1/series?since=1h&until=2h", "", 400, "must lie before"},
		{"GET /v1/report?since=2020-01-01&until=2020-02-01", "", 400, "no history from"},
	}...)

	var pods []string
	for request := (&headroomv1.ListAllocationsRequest{PageSize: 1}); ; {
		page, err := headroomv1.NewHistoryServiceClient(s.conn).ListAllocations(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		pods = append(pods, page.Allocations[0].Pod)
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			break
		}
	}
	slices.Sort(pods)
	if !slices.Equal(pods, []string{"train", "wide"}) {
		t.Errorf("the pages have %v", pods)
	}

	points := s.series(&headroomv1.GetSeriesRequest{Resources: []string{"cpu"}, Until: stamp(now.Truncate(time.Hour))})[0].Points
	for _, point := range points {
		if start := point.Time.AsTime(); math.Abs(point.Capacity-30) > 1e-6 || start.After(now.Add(-6*time.Hour+time.Minute)) && start.Before(now.Add(-2*time.Hour)) {
			t.Errorf("a gap must have no points, and make no other smaller: %v", point)
		}
	}
	s.expect(
		exchange{"GET /v1/report", "", 200, `"outlook":"FORECAST_OUTLOOK_TOO_LITTLE_HISTORY"`},
		exchange{"GET /v1/report", "", 200, "nodes reported for"},
		exchange{"GET /v1/report?groupBy=colour", "", 400, "no node has the label"},
	)
	report, err := headroomv1.NewReportServiceClient(s.conn).GetReport(t.Context(), &headroomv1.GetReportRequest{})
	if err != nil || report.Namespaces[0].Resource != sample.GPU || math.Abs(report.Namespaces[0].Figures.AllocatedHours-4) > 0.01 {
		t.Errorf("two GPUs for two hours are %v, %v", report.GetNamespaces(), err)
	}
}

func TestUsageIsRolledUp(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	node := machine("n", cpus("p", 8))
	s.tell(past{time.Now().Add(-2 * time.Hour), 1, node}, false)
	beat := state(1, 1, "")
	beat.Usage = &headroomv1.Usage{Period: durationpb.New(time.Hour), Namespaces: []*headroomv1.NamespaceUsage{{Namespace: "default", Cpus: 2, IdleExclusiveCpus: 6}}}
	if _, err := s.report(beat); err != nil {
		t.Fatal(err)
	}
	s.await(exchange{"GET /v1/report", "", 200, "20% of CPU capacity (6 on average) is allocated and runs nothing, 100% of that in namespace default"})
	beat.Usage.Namespaces[0].Cpus = math.NaN()
	if _, err := s.report(beat); err == nil {
		t.Error("usage that is no number was taken")
	}
}

func TestWatchedClusterHasHistory(t *testing.T) {
	pod := cpus("web-1", 4)
	s, cluster := watching(t, aggregator.ServeConfig{}, clusterNode("n2"), podObject(pod, "n2", ofWeb, running))
	s.await(exchange{"GET /v1/allocations?node=n2", "", 200, `"pod":"web-1"`})
	then := url.QueryEscape(time.Now().Format(time.RFC3339Nano))
	cluster.send("DELETED", podObject(pod, "n2", ofWeb, running), clusterNode("n2"))
	s.await(exchange{"GET /v1/allocations?node=n2", "", 200, `"endedAt"`})
	s.await(exchange{"GET /v1/changes?since=" + then, "", 200, `"node":"n2","kind":"CHANGE_KIND_NODE"`})
	s.expect(exchange{"POST /v1/fits/manifest?options.candidates=n2&options.at=" + then, asks(2), 200, `"count":13`})
}
