package aggregator_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	edgemessage "github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/edge/store"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/dbhealth"
	"github.com/headroom/headroom/aggregator/internal/service/ingest"
	"github.com/headroom/headroom/aggregator/internal/service/replica"
	"github.com/headroom/headroom/aggregator/internal/service/retention"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// largest has the most of everything but bytes.
func largest() *headroomv1.NodeSnapshot {
	s := sample.Machine{NUMANodes: 1024, Cores: 2, MemoryGiB: 4, GPUs: 16, GPUModel: "H100", GPUMemory: "80Gi"}.Snapshot("n")
	for i := range 2000 {
		pod := &headroomv1.Pod{Namespace: "ns", Name: fmt.Sprint("p", i), Requests: map[string]string{"cpu": "1"}}
		for c := range 8 {
			pod.Containers = append(pod.Containers, &headroomv1.Container{Name: fmt.Sprint("c", c), Cpus: &headroomv1.CpuStates{Shared: s.Cpus.Shared}})
		}
		s.Pods = append(s.Pods, pod)
	}
	for i := range 4096 {
		s.Containers = append(s.Containers, &headroomv1.Container{Name: fmt.Sprint("c", i)})
	}
	return s
}

func padTo(s *headroomv1.NodeSnapshot, size int) {
	padding := &headroomv1.Source{Message: strings.Repeat("x", 4<<20)}
	s.Sources = append(s.Sources, padding)
	padding.Message = strings.Repeat("x", 4<<20+size-proto.Size(s))
}

func TestNodeAtEveryLimitIsTakenAndOnePastAnyIsNot(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	whole := largest()
	padTo(whole, 16<<20)
	s.reportNode(1, whole)
	s.expect(exchange{"GET /v1/nodes", "", 200, `"numaNodes":1024`}, exchange{"GET /v1/classes/" + sample.GPU, "", 200, `"total":16384`})

	for want, grow := range map[string]func(snapshot){
		"limit of 4096 for":        func(s snapshot) { s.Machine.OnlineCpus = "0-4096" },
		"limit of 1024":            func(s snapshot) { s.Machine.NumaNodes = slices.Repeat(s.Machine.NumaNodes[:1], 1025) },
		"limit of 16384":           func(s snapshot) { s.Devices = slices.Repeat([]*headroomv1.Device{{}}, 16385) },
		"limit of 2000":            func(s snapshot) { s.Pods = slices.Repeat([]*headroomv1.Pod{{}}, 2001) },
		"containers outside":       func(s snapshot) { s.Containers = slices.Repeat([]*headroomv1.Container{{}}, 4097) },
		"limit of 16777216":        func(s snapshot) { padTo(s, 16<<20+1) },
		"pods: past the limit":     func(s snapshot) { s.Pods = slices.Repeat([]*headroomv1.Pod{{}}, 100_000) },
		"limit of 16 MiB":          func(s snapshot) { padTo(s, 17<<20) },
		"deeper than the limit of": func(s snapshot) { s.DeclaredResources = nestedResources(99) },
	} {
		request := state(1, 2, "past")
		grow(request.Snapshot)
		if _, err := s.report(request); !strings.Contains(fmt.Sprint(err), want) || s.currentState() != "" {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	deepest := state(1, 2, "deep")
	deepest.Snapshot.DeclaredResources = nestedResources(98)
	s.wantOutcome(deepest, "CURRENT", "deep")
}

func nestedResources(depth int) (resources []*headroomv1.DeclaredResource) {
	for range depth {
		resources = []*headroomv1.DeclaredResource{{Name: "part", Scalar: "1", Children: resources}}
	}
	return resources
}

func TestLimitsOfARequestOverGRPC(t *testing.T) {
	s := serve(t, withSamples(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	client := headroomv1.NewAdviceServiceClient(s.conn)
	file := func(text string) error {
		_, err := client.AdviseManifest(t.Context(), &headroomv1.ManifestRequest{Manifest: []byte(text)})
		return err
	}
	message := func(request *headroomv1.PlacementRequest) error {
		_, err := client.Advise(t.Context(), request)
		return err
	}
	pod := func(count, containers int) *headroomv1.PodSpec {
		spec := &headroomv1.PodSpec{Count: int32(count)}
		for range containers {
			spec.Containers = append(spec.Containers, &headroomv1.ContainerSpec{Limits: map[string]string{"cpu": "1000"}})
		}
		return spec
	}
	for name, c := range map[string]struct {
		most int
		send func(int) error
		want string
	}{
		"a file's bytes": {8 << 20, func(n int) error { return file(asks(1) + "#" + strings.Repeat("x", n-len(asks(1))-1)) }, "limit of 8 MiB"},
		"a message's bytes, with room for options": {8<<20 + 4<<10, func(n int) error {
			request := &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod(1, 1)}}
			unknown := protowire.AppendTag(nil, 1000, protowire.BytesType)
			request.ProtoReflect().SetUnknown(protowire.AppendBytes(unknown, make([]byte, n-proto.Size(request)-len(unknown)-protowire.SizeVarint(uint64(n)))))
			return message(request)
		}, "limit of 8 MiB"},
		"nesting": {100, func(n int) error {
			return file(asks(1) + "---\n{kind: Other, a: " + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}")
		}, "limit of 100 levels"},
		"containers": {128, func(n int) error {
			return message(&headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod(1, n)}})
		}, "limit of 128"},
		"pods": {100_000, func(n int) error {
			return message(&headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod(n-1, 1), pod(1, 1)}})
		}, "limit of 100000"},
		"a gang": {100_000, func(n int) error {
			return message(&headroomv1.PlacementRequest{Gangs: []*headroomv1.Gang{{Workers: pod(n, 1)}}})
		}, "limit of 100,000"},
	} {
		if err := c.send(c.most); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := c.send(c.most + 1); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// statusBeforeTheBodyEnds sends a header and some of a body, and waits for the answer.
func (s *server) statusBeforeTheBodyEnds(route, header, body string) int {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.http)
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\n%s\r\n\r\n%s", route, s.http, header, body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		s.t.Fatalf("%s: %v", route, err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestOversizeBodyIsRefusedUnread(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	for route, limit := range map[string]int{
		"/v1/advice/manifest": 8 << 20, "/v1/fits": 8 << 20, "/v1/objects": 8 << 20, "/v1/holds": 8 << 20, "/v1/what-if": 8 << 20, "/v1/extender/filter": 128 << 20,
	} {
		if got := s.statusBeforeTheBodyEnds(route, fmt.Sprint("Content-Length: ", limit+1), ""); got != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: got %d", route, got)
		}
	}
	const size = 8<<20 + 1
	endless := fmt.Sprintf("%x\r\n%s", 2*size, strings.Repeat(" ", size+300<<10)) // The server drains 256 KiB before it answers.
	if got := s.statusBeforeTheBodyEnds("/v1/advice", "Transfer-Encoding: chunked", endless); got != http.StatusRequestEntityTooLarge {
		t.Errorf("without a length: got %d", got)
	}
}

func TestAThousandClasses(t *testing.T) {
	var classes strings.Builder
	for i := range 1000 {
		classes.WriteString(above(fmt.Sprint("c", i), "1G"))
	}
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.expect(
		exchange{"POST /v1/objects", classes.String(), 200, "c999"},
		exchange{"POST /v1/objects", above("more", "1G"), 400, "limit of 1000"},
		exchange{"POST /v1/objects", above("c0", "2G"), 200, "c0"},
	)
	_, err := quiet().AddObjects(strings.NewReader(classes.String()+above("more", "1G")), "f")
	if !strings.Contains(fmt.Sprint(err), "document 1001 (ResourceClass more): past the limit of 1000") {
		t.Errorf("from a file: got %v", err)
	}
}

func TestNewNodesOfOneBatchStopAtTheLimitOfTheFleet(t *testing.T) {
	url := pgtest.URL(t)
	log := slog.New(slog.DiscardHandler)
	c := cluster.New(time.Now, time.Minute)
	db, err := store.Open(t.Context(), url, log)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	keep := retention.New(time.Now, db, retention.Config{StaleAfter: time.Minute}, log)
	follower := replica.New(time.Now, c, db, keep, log)
	s := ingest.New(time.Now, c.Fleet, db, follower, dbhealth.New(time.Now, db, log), keep)
	if err := errors.Join(keep.SaveChosenSettings(t.Context()), follower.CatchUp(t.Context())); err != nil {
		t.Fatal(err)
	}
	known := &model.Object{}
	for i := range cache.MaxNodes - 2 {
		if err := c.Fleet.SetObject(fmt.Sprint("known", i), known); err != nil {
			t.Fatal(err)
		}
	}
	submit := func(ctx context.Context, name string) error {
		request := &headroomv1.ReportRequest{Node: name, Position: &headroomv1.Position{Epoch: 1}, Snapshot: machine(name)}
		entry, report, err := edgemessage.HistoryEntry(request, nil, time.Now())
		if err == nil {
			_, err = s.Submit(ctx, entry, report)
		}
		return err
	}
	// These wait together, since nothing commits yet.
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"a", "known0", "b", "c", "known1"} {
		if err := submit(impatient, name); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	running.Go(func() { s.Run(ctx) })
	if refused, repeated := submit(ctx, "d"), submit(ctx, "b"); !errors.Is(refused, cache.ErrFull) || repeated != nil {
		t.Errorf("a new node got %v, and one of the fleet %v", refused, repeated)
	}
	var stored []string
	err = db.LastSeen(ctx, []string{"a", "b", "c", "d", "known0", "known1"}, func(r model.Record) { stored = append(stored, r.Name) })
	slices.Sort(stored)
	if err != nil || !slices.Equal(stored, []string{"a", "b", "known0", "known1"}) {
		t.Errorf("stored %v, %v", stored, err)
	}
}
