package aggregator_test

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type server struct {
	t      *testing.T
	http   string
	conn   *grpc.ClientConn
	stop   func()
	header http.Header
}

func quiet() *aggregator.Aggregator {
	return aggregator.New(aggregator.Options{Log: slog.New(slog.DiscardHandler)})
}

func serve(t *testing.T, a *aggregator.Aggregator, config aggregator.ServeConfig) *server {
	t.Helper()
	s := &server{t: t}
	ready := make(chan string, 1)
	ended := make(chan error, 1)
	config.HTTPAddress = "127.0.0.1:0"
	config.GRPCAddress = "127.0.0.1:0"
	config.Ready = func(httpAddress, grpcAddress string) {
		s.http = httpAddress
		ready <- grpcAddress
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { ended <- a.Serve(ctx, config) }()
	select {
	case err := <-ended:
		t.Fatal(err)
	case address := <-ready:
		var err error
		s.conn, err = grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
	}
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		s.conn.Close()
	})
	t.Cleanup(s.stop)
	return s
}

func (s *server) call(method, route, body string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.http+route, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // As curl does.
	maps.Copy(request.Header, s.header)
	request.Host = s.header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// report leaves its stream open, as an exporter does.
func (s *server) report(request *headroomv1.ReportRequest) (*headroomv1.ReportResponse, error) {
	stream, err := headroomv1.NewIngestServiceClient(s.conn).Report(s.t.Context())
	if err != nil {
		return nil, err
	}
	if err := stream.Send(request); err != nil {
		return nil, err
	}
	return stream.Recv()
}

// state is node n with a label that tells its states apart. Without one it is a heartbeat.
func state(epoch, sequence int64, label string) *headroomv1.ReportRequest {
	request := &headroomv1.ReportRequest{Node: "n", Position: &headroomv1.Position{Epoch: epoch, Sequence: sequence}}
	if label != "" {
		request.Snapshot = sample.Machine{Cores: 4, MemoryGiB: 8, Labels: map[string]string{"state": label}}.Snapshot("n")
	}
	return request
}

func (s *server) currentState() string {
	node, _ := headroomv1.NewFleetServiceClient(s.conn).GetNode(s.t.Context(), &headroomv1.GetNodeRequest{Name: "n"})
	return node.GetLabels()["state"]
}

func (s *server) wantOutcome(request *headroomv1.ReportRequest, outcome, current string) {
	s.t.Helper()
	response, err := s.report(request)
	if got := s.currentState(); err != nil || response.GetOutcome().String() != "REPORT_OUTCOME_"+outcome || got != current {
		s.t.Fatalf("at %v: got %v, %v and state %q; want %s and %q", request.GetPosition(), response, err, got, outcome, current)
	}
}

func execute(t *testing.T, url, statement string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyALaterStateReplacesTheCurrentOne(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	s := serve(t, quiet(), config)
	s.wantOutcome(state(1, 1, ""), "SNAPSHOT_NEEDED", "")
	s.wantOutcome(state(1, 5, "a"), "CURRENT", "a")
	s.wantOutcome(state(1, 5, "a"), "CURRENT", "a")
	s.wantOutcome(state(1, 5, "rival"), "SUPERSEDED", "a")
	s.wantOutcome(state(1, 4, "older"), "SUPERSEDED", "a")
	s.wantOutcome(state(2, 1, "b"), "CURRENT", "b")
	s.stop()

	s = serve(t, quiet(), config)
	s.wantOutcome(state(1, 9, "older"), "SUPERSEDED", "b")
	s.wantOutcome(state(1, 9, ""), "SUPERSEDED", "b")
	s.wantOutcome(state(2, 1, ""), "CURRENT", "b")
	s.wantOutcome(state(2, 2, ""), "SNAPSHOT_NEEDED", "b")
}

func TestEveryEpochThatIsTakenHasALaterOne(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	if _, err := s.report(state(math.MaxInt64, 1, "thief")); err == nil || !strings.Contains(err.Error(), "position.epoch") {
		t.Errorf("got %v", err)
	}
	highest := time.Now().UnixNano()
	s.wantOutcome(state(highest, math.MaxInt64, "thief"), "CURRENT", "thief")
	s.wantOutcome(state(highest+1, 1, "own"), "CURRENT", "own")
}

func TestWhatPostgresRefusesIsNeitherAcknowledgedNorServed(t *testing.T) {
	url := pgtest.URL(t)
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: url})
	s.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	execute(t, url, "ALTER TABLE nodes ADD CONSTRAINT refusing CHECK (sequence < 2)")
	if _, err := s.report(state(1, 2, "b")); status.Code(err) != codes.Unavailable || s.currentState() != "a" {
		t.Errorf("got %v and state %q", err, s.currentState())
	}
}

func TestStateThatAnotherAggregatorStoredIsFollowed(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	first := serve(t, quiet(), config)
	second := serve(t, quiet(), config)
	first.wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	second.await(exchange{"GET /v1/nodes/n", "", 200, `"state":"a"`})
	second.wantOutcome(state(1, 1, ""), "CURRENT", "a")
}

func TestRestartKeepsSilenceAndSurvivesAnUnreadableNode(t *testing.T) {
	config := aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}
	serve(t, quiet(), config).wantOutcome(state(1, 1, "a"), "CURRENT", "a")
	execute(t, config.DatabaseURL, `UPDATE nodes SET last_seen = now() - interval '61 seconds';
		INSERT INTO nodes VALUES ('garbled', 1, 1, 1, '\xff', now(), now())`)
	s := serve(t, quiet(), config)
	if _, text := s.call("GET", "/v1/nodes", ""); !strings.Contains(text, `"stale":true`) {
		t.Errorf("got %s, want a stale node", text)
	}
	s.wantOutcome(state(1, 1, ""), "CURRENT", "a")
	if _, text := s.call("GET", "/metrics", ""); !strings.Contains(text, `headroom_fleet_nodes{report="current"} 1`) {
		t.Errorf("got %s, want a current node", text)
	}
}

func TestBadReportIsRefusedWithItsCause(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	for want, spoil := range map[string]func(*headroomv1.ReportRequest){
		"node name":          func(r *headroomv1.ReportRequest) { r.Node = "" },
		"position: missing":  func(r *headroomv1.ReportRequest) { r.Position = nil },
		"snapshot.name":      func(r *headroomv1.ReportRequest) { r.Snapshot.Name = "another" },
		"machine.onlineCpus": func(r *headroomv1.ReportRequest) { r.Snapshot.Machine.OnlineCpus = "all" },
	} {
		request := state(1, 1, "a")
		spoil(request)
		if _, err := s.report(request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	// The largest snapshot is past gRPC's default limit.
	large := state(1, 1, "a")
	large.Snapshot.Sources = []*headroomv1.Source{{Message: strings.Repeat("x", 16<<20-1024)}}
	if _, err := s.report(large); err != nil {
		t.Error(err)
	}
}

func TestRoutes(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	const (
		request  = `{"pods": [{"containers": [{"limits": {"cpu": 8, "memory": "1Gi", "nvidia.com/gpu": 2}}]}]}`
		manifest = "apiVersion: v1\nkind: Pod\nspec: {containers: [{resources: {limits: {cpu: 8, memory: 1Gi, nvidia.com/gpu: 2}}}]}\n"
		narrowed = "apiVersion: headroom.dev/v1\nkind: PlacementRequest\nspec: {pods: [{containers: [{}]}], options: {candidates: [sample-cpu-1], maxAlternatives: 0}}"
	)
	s.expect([]exchange{
		{"GET /healthz", "", 200, "ok"},
		{"GET /readyz", "", 200, "ok"},
		{"GET /openapi.json", "", 200, `"/v1/nodes/{name}"`},
		{"GET /v1/nodes?page_size=1", "", 200, `"nextPageToken":"c2FtcGxlLWdwdS0x"`},
		{"GET /v1/nodes?pageToken=c2FtcGxlLWdwdS0y", "", 200, `{"nodes":[{"name":"sample-gpu-2"`},
		{"GET /v1/nodes?labelSelector=!headroom.dev/sample", "", 200, `{"nodes":[]`},
		{"GET /v1/nodes?pageSize=5001", "", 400, "limit of 5000"},
		{"GET /v1/nodes?pageSize=x", "", 400, "page_size"},
		{"GET /v1/nodes?pageToken=%25", "", 400, "pageToken"},
		{"GET /v1/nodes?labelSelector=%ff", "", 400, "not UTF-8"},
		{"GET /v1/nodes?selector=a", "", 400, "takes pageSize, pageToken, labelSelector"},
		{"GET /v1/nodes/sample-gpu-1", "", 200, `"onlineCpus":"0-95"`},
		{"GET /v1/nodes/none", "", 404, "no node"},
		{"GET /v1/nodes/%ff", "", 404, "no node"},
		{"GET /v1/advice", "", 405, "no route"},
		{"GET /v2", "", 404, "no route"},
		{"POST /v1/advice", request, 200, `"node":"sample-gpu-1"`},
		{"POST /v1/advice", "", 400, "empty"},
		{"POST /v1/advice", `{"pod": []}`, 400, "pod: unknown field"},
		{"POST /v1/advice", manifest, 400, "/manifest"},
		{"POST /v1/advice", request + strings.Repeat(" ", 8<<20-len(request)), 200, "VERDICT_FITS"},
		{"POST /v1/advice", request + strings.Repeat(" ", 8<<20-len(request)+1), 413, "limit of 8 MiB"},
		{"POST /v1/advice?options.strategy=spread", request, 400, "takes none"},
		{"POST /v1/advice/manifest", manifest + "---\napiVersion: v1\nkind: Service", 200, "(Service): skipped"},
		{"POST /v1/advice/manifest", strings.Replace(manifest, "1Gi", "1GB", 1), 400, "spec.containers[0].resources.limits.memory"},
		{"POST /v1/advice/manifest?options.strategy=spread&options.maxAlternatives=0", manifest, 200, `"node":"sample-gpu-2"`},
		{"POST /v1/advice/manifest?options.strategy=tight", manifest, 400, "not one of STRATEGY_PACK"},
		{"POST /v1/advice/manifest?options.explain=none", manifest, 400, "options.explain"},
		{"POST /v1/advice/manifest?options.candidates=sample-gpu-2", narrowed, 200, `"node":"sample-gpu-2"`},
		{"POST /v1/fits", request, 200, `"count":4`},
		{"POST /v1/fits/manifest?options.alignment=single-numa", manifest, 200, `"count":4`},
	}...)
}

func TestRequestOverGRPCIsCheckedAsAFileIs(t *testing.T) {
	client := headroomv1.NewAdviceServiceClient(serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)}).conn)
	spec := sample.Pod{CPUs: -1}.Spec()
	_, err := client.Advise(t.Context(), &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{spec}})
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "pods[0].containers[0].limits.cpu") {
		t.Errorf("got %v", err)
	}
}

func TestRESTAnswersInBinaryWhenAsked(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	var want, got headroomv1.ListNodesResponse
	_, text := s.call("GET", "/v1/nodes", "")
	if err := protojson.Unmarshal([]byte(text), &want); err != nil || len(want.Nodes) == 0 {
		t.Fatalf("%v in %.200s", err, text)
	}
	s.header = http.Header{"Accept": {"application/x-protobuf"}}
	_, binary := s.call("GET", "/v1/nodes", "")
	if err := proto.Unmarshal([]byte(binary), &got); err != nil || !proto.Equal(&got, &want) {
		t.Errorf("the binary answer differs from the JSON: %v, %v", err, &got)
	}
	s.expect(exchange{"GET /v1/nodes/nope", "", 404, `"message"`})
}
