//go:build bench

package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// TestFilter times whole calls to the built program over loopback, which is more than the server's time.
func TestFilter(t *testing.T) {
	const calls, target = 1001, 10 * time.Millisecond
	// As many as come between two of 100 pods a second, at 500 changed snapshots a second.
	const changesBetween = 5
	f := &gangFleet{cluster: newCluster(5000/nodesPerSpine, func(random *rand.Rand) int { return 1 + random.IntN(22) }), changing: changesBetween}
	addresses := programs.Start(t, "headroom", "serve", "--data-dir", t.TempDir(), "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0",
		"--in-cluster=false", "--stale-after", "1h", "--extender-mode", "enforce").Await(`msg=serving http=(\S+) grpc=(\S+)`)
	conn, err := grpc.NewClient(addresses[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	stream, err := headroomv1.NewIngestServiceClient(conn).Report(t.Context())
	check(t, err)
	var sequence int64
	report := func(h *host) {
		sequence++
		check(t, stream.Send(&headroomv1.ReportRequest{Node: h.name, Position: &headroomv1.Position{Epoch: 1, Sequence: sequence}, Snapshot: h.snapshot()}))
		_, err := stream.Recv()
		check(t, err)
	}
	url := "http://" + addresses[0] + "/v1/extender/filter"
	names := []string(nil)
	for _, h := range f.hosts {
		names = append(names, h.name)
		report(h)
	}
	for _, newShapes := range []bool{false, true} {
		t.Run(map[bool]string{false: "seen", true: "new"}[newShapes], func(t *testing.T) {
			var took timings
			for i := range warmUpQueries + calls {
				query := f.nextQuery(newShapes)
				want := 0
				for _, c := range query.changes {
					report(c.host)
				}
				for _, h := range f.hosts {
					want += min(1, h.room(memberCPUs, memberGPUs))
				}
				pod := fmt.Appendf(nil, `{"metadata": {"name": "p%d"}, "spec": {"containers": [{"name": "app", "resources": {"limits": %s}}]}}`, i, encode(t, query.limits))
				args := extenderv1.ExtenderArgs{NodeNames: &names}
				check(t, json.Unmarshal(pod, &args.Pod))
				call := encode(t, args)
				var reply []byte
				took = append(took, measure(1, func() {
					response, err := http.Post(url, "application/json", bytes.NewReader(call))
					check(t, err)
					defer response.Body.Close()
					reply, err = io.ReadAll(response.Body)
					check(t, err)
				})...)
				var result extenderv1.ExtenderFilterResult
				check(t, json.Unmarshal(reply, &result))
				if len(*result.NodeNames) != want {
					t.Fatalf("%d nodes pass, and %d have room", len(*result.NodeNames), want)
				}
			}
			took = took[warmUpQueries:]
			t.Logf("%d names: median %v, p99 %v, for a target of under %v", len(names), took.median(), took.quantile(0.99), target)
			if took.quantile(0.99) >= target {
				t.Error("the target is missed")
			}
		})
	}
}
