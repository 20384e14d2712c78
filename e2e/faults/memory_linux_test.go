//go:build faults

package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// memoryCap is the limit on the aggregator's writable memory, past which the kernel ends it.
const memoryCap = 1 << 30

// sameBytes is a codec that sends one encoded message, so that the test does not need a copy for each caller.
type sameBytes []byte

func (b sameBytes) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(b)}, nil
}
func (sameBytes) Unmarshal(mem.BufferSlice, any) error { return nil }
func (sameBytes) Name() string                         { return "proto" }

// sender makes one call, and returns how it ended.
type sender func(ctx context.Context, t *testing.T, server *programs.Server) codes.Code

func overGRPC(t *testing.T, method string, message proto.Message) sender {
	encoded, err := proto.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context, t *testing.T, server *programs.Server) codes.Code {
		conn := programs.Dial(t, server.GRPC)
		return status.Code(conn.Invoke(ctx, method, &emptypb.Empty{}, &emptypb.Empty{}, grpc.ForceCodecV2(sameBytes(encoded))))
	}
}

func overHTTP(path, body string) sender {
	return func(ctx context.Context, _ *testing.T, server *programs.Server) codes.Code {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+server.HTTP+path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			// The server closes the connection of a body that it has refused unread.
			return codes.ResourceExhausted
		}
		defer response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			return codes.OK
		case http.StatusTooManyRequests:
			return codes.ResourceExhausted
		}
		return codes.Unknown
	}
}

func TestCrowdOfLargeMessagesStaysUnderAMemoryCap(t *testing.T) {
	snapshot := synthetic.New(0, 0).Snapshot
	snapshot.Sources = append(snapshot.Sources, &headroomv1.Source{Name: "padding", Message: strings.Repeat("x", 15<<20)})
	report := &headroomv1.ReportRequest{Node: snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: snapshot}
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}\n"
	long := pod + "#" + strings.Repeat("x", 7<<20)
	// Each of these parts has two bytes, and takes a hundred times that once it is parsed.
	dense := pod + "---\n{kind: Other, a: [" + strings.Repeat("1,", 500_000) + "]}"
	const advise = headroomv1.AdviceService_AdviseManifest_FullMethodName

	for name, c := range map[string]struct {
		send sender
		// refused is set where the server is to take no such message at all.
		refused bool
	}{
		"reports":                  {send: overGRPC(t, headroomv1.IngestService_Report_FullMethodName, report)},
		"long requests":            {send: overGRPC(t, advise, &headroomv1.ManifestRequest{Manifest: []byte(long)})},
		"dense requests":           {send: overGRPC(t, advise, &headroomv1.ManifestRequest{Manifest: []byte(dense)})},
		"dense requests over REST": {send: overHTTP("/v1/advice/manifest", dense)},
		"forms of the UI":          {send: overHTTP("/advice", "manifest="+url.QueryEscape(long))},
		"health checks":            {send: overGRPC(t, "/grpc.health.v1.Health/Check", report), refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := programs.Serve(t, "--database-url", database.Start(t, "").URL())
			limit := &unix.Rlimit{Cur: memoryCap, Max: memoryCap}
			if err := unix.Prlimit(server.PID(), unix.RLIMIT_DATA, limit, nil); err != nil {
				t.Fatal(err)
			}

			const callers = 200
			var answered, shed atomic.Int32
			var crowd sync.WaitGroup
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			for range callers {
				crowd.Go(func() {
					switch c.send(ctx, t, server) {
					case codes.OK:
						answered.Add(1)
					case codes.ResourceExhausted:
						shed.Add(1)
					}
				})
			}
			crowd.Wait()

			crash := regexp.MustCompile(`fatal error.*`).FindString(server.Log())
			if crash != "" || !server.Running() {
				t.Fatalf("the aggregator has ended: %s", crash)
			}
			if answered.Load()+shed.Load() != callers || (answered.Load() == 0) != c.refused {
				t.Errorf("of %d calls, %d were answered and %d shed", callers, answered.Load(), shed.Load())
			}
			process, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
			t.Logf("%d answered, %d shed, %s", answered.Load(), shed.Load(), regexp.MustCompile(`VmHWM.*`).Find(process))
		})
	}
}
