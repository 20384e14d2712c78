package aggregator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
	"github.com/headroom/headroom/proto/openapi"
)

// Each caller's token is its name and a padding.
const padding = "-0123456789abcdef"

func writeTokens(t *testing.T, path string, callers ...string) {
	text := "tokens:\n"
	for _, caller := range callers {
		role, name, _ := strings.Cut(caller, ":")
		text += fmt.Sprintf("  - {name: %q, role: %s, token: %q}\n", name, role, name+padding)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func guarded(t *testing.T, a *aggregator.Aggregator, access aggregator.AccessConfig) (s *server, tokenFile string) {
	tokenFile = filepath.Join(t.TempDir(), "tokens.yaml")
	writeTokens(t, tokenFile, "reader:reader", "scheduler:scheduler", "scheduler:rival", "admin:admin", "node:n")
	access.TokenFiles = []string{tokenFile}
	return serve(t, a, aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Access: access}), tokenFile
}

func (s *server) as(name string) *server {
	other := *s
	other.header = http.Header{"Authorization": {"Bearer " + name + padding}}
	return &other
}

func (s *server) context() context.Context {
	return metadata.AppendToOutgoingContext(s.t.Context(), "authorization", s.header.Get("Authorization"))
}

var (
	readers, schedulers = []string{"reader", "scheduler", "admin"}, []string{"scheduler", "admin"}
	// mayCall is written out apart from the server's own table, so that a new RPC needs a decision in both.
	mayCall = map[string][]string{
		"GetCaller": append([]string{"n"}, readers...), "Report": {"n"}, "Apply DeleteObject DeleteNode": {"admin"},
		"CreateHold CreateManifestHold RenewHold ReleaseHold": schedulers,
		"ListNodes GetNode Advise AdviseManifest CountFits CountManifestFits ReadManifests ListClasses GetClass ExportDeviceClass ListObjects GetObject ListRevisions " +
			"ListTopologies GetTopology CountTopologyFits LintTopologies GetDistances GetDistancesWithin ListHolds GetHold Explain ListIncidents GetIncident " +
			"Diagnose ListPending ListAllocations ListChanges GetSeries GetReport GetWaste PlanPurchase WhatIf MakeRoom CheckDrain Consolidate": readers,
	}
)

// wantCode is OK for any answer but a refusal of the caller.
func wantCode(t *testing.T, rpc, caller string) codes.Code {
	for names, allowed := range mayCall {
		switch {
		case !slices.Contains(strings.Fields(names), rpc):
		case caller == "stranger":
			return codes.Unauthenticated
		case slices.Contains(allowed, caller):
			return codes.OK
		default:
			return codes.PermissionDenied
		}
	}
	t.Fatalf("%s has no rule", rpc)
	return 0
}

func TestEveryRPCAndRouteWithEveryRole(t *testing.T) {
	s, _ := guarded(t, quiet(), aggregator.AccessConfig{})
	var spec struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal([]byte(openapi.Document), &spec); err != nil || len(spec.Paths) < 30 {
		t.Fatal(err, len(spec.Paths))
	}
	for _, caller := range []string{"stranger", "reader", "scheduler", "admin", "n"} {
		protoregistry.GlobalFiles.RangeFilesByPackage("headroom.v1", func(file protoreflect.FileDescriptor) bool {
			for i := range file.Services().Len() {
				for j, methods := 0, file.Services().Get(i).Methods(); j < methods.Len(); j++ {
					method := methods.Get(j)
					stream, err := s.conn.NewStream(s.as(caller).context(), &grpc.StreamDesc{}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
					if err == nil {
						_ = stream.SendMsg(&emptypb.Empty{})
						err = stream.RecvMsg(&emptypb.Empty{})
					}
					if method.Parent().Name() == "SessionService" {
						if status.Code(err) != codes.Unimplemented {
							t.Errorf("%s calls %s, which is only for the pages: got %v", caller, method.Name(), err)
						}
						continue
					}
					got := map[codes.Code]codes.Code{codes.Unauthenticated: codes.Unauthenticated, codes.PermissionDenied: codes.PermissionDenied}[status.Code(err)]
					if strings.Contains(fmt.Sprint(err), "cannot report the node") {
						got = codes.OK
					}
					if want := wantCode(t, string(method.Name()), caller); got != want || status.Code(err) == codes.Unimplemented || status.Code(err) == codes.Internal {
						t.Errorf("%s calls %s: got %v, want %v", caller, method.Name(), err, want)
					}
				}
			}
			return true
		})
		for path, operations := range spec.Paths {
			for method, operation := range operations {
				_, rpc, _ := strings.Cut(operation.OperationID, "_")
				body := map[bool]string{true: `{"pods": [{"containers": [{}]}]}`, false: "{}"}[strings.HasSuffix(rpc, "Fits") || rpc == "Advise"]
				got, text := s.as(caller).call(strings.ToUpper(method), regexp.MustCompile(`\{.*?}`).ReplaceAllString(path, "1"), body)
				if code := map[int]codes.Code{401: codes.Unauthenticated, 403: codes.PermissionDenied}[got]; code != wantCode(t, rpc, caller) || got >= 500 {
					t.Errorf("%s calls %s %s: got %d %s", caller, method, path, got, text)
				}
			}
		}
	}
}

func TestNodesCredentialReportsOnlyThatNodeAndCanBeTakenAway(t *testing.T) {
	s, tokens := guarded(t, quiet(), aggregator.AccessConfig{})
	tell := func(stream headroomv1.IngestService_ReportClient, report *headroomv1.ReportRequest) error {
		_ = stream.Send(report)
		_, err := stream.Recv()
		return err
	}
	open := func() headroomv1.IngestService_ReportClient {
		stream, err := headroomv1.NewIngestServiceClient(s.conn).Report(s.as("n").context())
		if err == nil {
			err = tell(stream, state(1, 1, "a"))
		}
		if err != nil {
			t.Fatal(err)
		}
		return stream
	}
	other := state(1, 2, "b")
	disguised := state(1, 2, "b")
	other.Node, other.Snapshot.Name, disguised.Snapshot.Name = "other", "other", "other"
	if err := tell(open(), other); status.Code(err) != codes.PermissionDenied {
		t.Errorf("another node's report: %v", err)
	}
	if err := tell(open(), disguised); status.Code(err) != codes.InvalidArgument {
		t.Errorf("another node's snapshot: %v", err)
	}
	stream := open()
	writeTokens(t, tokens, "reader:later")
	s.as("later").await(exchange{"GET /v1/nodes/other", "", 404, "no node"})
	if err := tell(stream, state(1, 1, "")); status.Code(err) != codes.Unauthenticated {
		t.Errorf("an open stream outlives its token: %v", err)
	}
	if err := os.WriteFile(tokens, []byte("tokens: ["), 0o600); err != nil {
		t.Fatal(err)
	}
	time.Sleep(1100 * time.Millisecond)
	s.as("later").expect(exchange{"GET /v1/caller", "", 200, `"role":"ROLE_READER"`})
}

func TestLastTokenOfAFileCanBeTakenAwayWhileAnotherFileIsBroken(t *testing.T) {
	files := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	writeTokens(t, files[0], "reader:kept")
	writeTokens(t, files[1], "reader:gone")
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t), Access: aggregator.AccessConfig{TokenFiles: files}})
	if err := os.WriteFile(files[0], []byte("tokens: ["), 0o600); err != nil {
		t.Fatal(err)
	}
	writeTokens(t, files[1])
	s.as("gone").await(exchange{"GET /v1/caller", "", 401, "not known"})
	s.as("kept").expect(exchange{"GET /v1/caller", "", 200, "kept"})
}

func TestCallsThatSendNothingKeepNoPlace(t *testing.T) {
	s, _ := guarded(t, quiet(), aggregator.AccessConfig{})
	for range 16*runtime.GOMAXPROCS(0) + 1 {
		if _, err := s.conn.NewStream(s.as("n").context(), &grpc.StreamDesc{ClientStreams: true}, headroomv1.AccessService_GetCaller_FullMethodName); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := headroomv1.NewFleetServiceClient(s.conn).ListNodes(s.as("reader").context(), &headroomv1.ListNodesRequest{}); err != nil {
		t.Error(err)
	}
}

func TestHoldsBelongToTheirCallersAndAreLogged(t *testing.T) {
	log := &sharedLog{}
	a := aggregator.New(aggregator.Options{Log: slog.New(slog.NewTextHandler(log, nil))})
	a.AddSamples()
	s, _ := guarded(t, a, aggregator.AccessConfig{MaxHolds: 2, MaxHeldPods: 4})
	small := asking("cpu: 100m")
	s.as("scheduler").expect([]exchange{
		{holding("id=one"), placing(times(3, small)), 200, `"createdBy":"scheduler"`},
		{holding("id=two"), placing(times(2, small)), 429, "the limit is 2 holds and 4 pods"},
		{holding("id=two"), placing(small), 200, active},
		{"DELETE /v1/holds/two", "", 200, "RELEASED"},
	}...)
	s.as("rival").expect([]exchange{
		{holding("id=a"), placing(small), 200, active},
		{holding("id=b"), placing(small), 200, active},
		{holding("id=c"), placing(small), 429, "rival has 2 holds"},
		{"DELETE /v1/holds/two", "", 200, "RELEASED"},
		{"DELETE /v1/holds/one", "", 403, "taken by scheduler"},
		{"POST /v1/holds/one/renew", "", 403, "taken by scheduler"},
	}...)
	s.as("admin").expect([]exchange{
		{"DELETE /v1/holds/one", "", 200, "RELEASED"},
		{"POST /v1/objects?dryRun=true", above("tried", "1G"), 200, ""},
		{"POST /v1/objects", above("big", "40G") + racks, 200, ""},
		{"DELETE /v1/objects/topology/racks", "", 200, ""},
	}...)
	log.Lock()
	defer log.Unlock()
	for _, want := range []string{
		`by=scheduler call=CreateManifestHold what="hold one of me, for 3 pods"`, `by=admin call=ReleaseHold what="hold one`,
		`by=admin call=Apply what="ResourceClass big at revision 1"`, `by=admin call=Apply what="Topology racks`, `by=admin call=DeleteObject what="Topology racks"`,
	} {
		if text := log.text.String(); !strings.Contains(text, want) || strings.Contains(text, "tried") || strings.Contains(text, "by=rival call=ReleaseHold") || strings.Contains(text, padding) {
			t.Errorf("want %s in %s", want, text)
		}
	}
}

func TestOpenServerOnLoopbackRefusesWhatAWebPageCouldSend(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	with := func(name, value string) *server {
		other := *s
		other.header = http.Header{name: {value}}
		return &other
	}
	with("Host", "rebound.example.com:19411").expect(exchange{"GET /v1/nodes", "", 403, "is not this machine's"})
	with("Host", "localhost:19411").expect(exchange{"GET /v1/nodes", "", 200, ""})
	with("Origin", "http://example.com").expect(exchange{"POST /v1/objects", above("big", "1G"), 403, "another origin"})
	with("Sec-Fetch-Site", "same-site").expect(exchange{holding(""), asks(1), 403, "another origin"})
	with("Origin", "http://"+s.http).expect(exchange{"POST /v1/objects", above("big", "1G"), 200, ""})
	with("X-Forwarded-For", "192.0.2.1").expect(exchange{binding, "{}", 403, "anonymous caller"})
}

func TestBadAccessIsRefusedAtTheStart(t *testing.T) {
	file := func(text string) aggregator.AccessConfig {
		path := filepath.Join(t.TempDir(), "tokens")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return aggregator.AccessConfig{TokenFiles: []string{path}}
	}
	for want, config := range map[string]aggregator.ServeConfig{
		"HTTP address: :0 can be reached from other hosts": {HTTPAddress: ":0"},
		"or pass --insecure":     {HTTPAddress: "127.0.0.1:0", GRPCAddress: "0.0.0.0:0"},
		"needed together":        {Access: aggregator.AccessConfig{TLSClientCAFile: "ca"}},
		"need a cluster":         {Access: aggregator.AccessConfig{ServiceAccounts: []string{"reader=a/b"}}},
		"ROLE=NAMESPACE/NAME":    {Access: aggregator.AccessConfig{ServiceAccounts: []string{"root=a/b"}}},
		"at least 16 characters": {Access: file("tokens: [{name: a, role: admin, token: SECRET}]")},
		"the role must be":       {Access: file("tokens: [{name: a, role: SECRET, token: SECRET-0123456789}]")},
		"must be of the form":    {Access: file("SECRET-0123456789")},
		"same token":             {Access: file("tokens: [{name: a, role: admin, token: SECRET-0123456789}, {name: b, role: node, token: SECRET-0123456789}]")},
		"a database of its own":  {SampleFleet: new(uint64(1)), DatabaseURL: "postgres://db/real"},
	} {
		if err := quiet().Serve(t.Context(), config); !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
