//go:build bench

package scale

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const fixtures, running = 20, 10

// crowd is exporters, each with a connection and a stream of its own. Each node changes once in a period, and sends a heartbeat in between.
type crowd struct {
	sync.WaitGroup
	stop                        context.CancelFunc
	present, snapshots, retries atomic.Int64
}

func fullNode(number int) *synthetic.Node {
	node := synthetic.New(number, fixtures)
	for range running + 4 {
		node.Step(running)
	}
	return node
}

// startCrowd has all of them connect at once.
func startCrowd(t *testing.T, address string, nodes int, period time.Duration) *crowd {
	const heartbeat = 10 * time.Second
	// Real exporters have machines of their own. These share the aggregator's, and should take little of it.
	was := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(was) })
	c := &crowd{}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(t.Context())
	t.Cleanup(func() { c.stop(); c.Wait() })
	for number := range nodes {
		node := fullNode(number)
		c.Go(func() {
			reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(programs.Dial(t, address))}}
			report := &headroomv1.ReportRequest{Node: node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: node.Snapshot}
			for change, first := time.Now().Add(rand.N(period)), true; ctx.Err() == nil; first = false {
				if _, err := reporter.Tell(ctx, report, time.Now()); err != nil {
					return
				}
				c.retries.Add(int64(reporter.Retries))
				reporter.Retries = 0
				if first {
					c.present.Add(1)
				} else if report.Snapshot != nil {
					c.snapshots.Add(1)
				}
				for time.Now().After(change) {
					change = change.Add(period)
				}
				select {
				case <-time.After(min(time.Until(change), heartbeat)):
				case <-ctx.Done():
				}
				report.Snapshot = nil
				if !time.Now().Before(change) {
					node.Step(running)
					report.Snapshot = node.Snapshot
					report.Position.Sequence++
				}
			}
		})
	}
	start := time.Now()
	for c.present.Load() < int64(nodes) {
		time.Sleep(100 * time.Millisecond)
		if time.Since(start) > 5*time.Minute {
			t.Fatalf("only %d exporters have got through", c.present.Load())
		}
	}
	t.Logf("%d exporters that came at once were all in after %v, with %d tries refused", nodes, time.Since(start).Round(100*time.Millisecond), c.retries.Load())
	return c
}

// fetch returns how long an answer took that has a text in it.
func fetch(t *testing.T, method, url, body, want string) time.Duration {
	request, _ := http.NewRequest(method, url, bytes.NewBufferString(body))
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	took := time.Since(start)
	if err != nil || !bytes.Contains(text, []byte(want)) {
		t.Fatalf("%s: %v, %.300s", url, err, text)
	}
	return took
}

// advise asks 20 times a second, for pods of four shapes, and returns the median and the p99.
func advise(t *testing.T, server *programs.Server, during time.Duration) (median, p99 time.Duration) {
	var took []time.Duration
	for start := time.Now(); time.Since(start) < during; time.Sleep(rand.N(100 * time.Millisecond)) {
		size := 1 + len(took)%4
		body := fmt.Sprintf(`{"pods": [{"containers": [{"limits": {"cpu": "%d", "memory": "%dGi", %q: "%d"}}]}]}`, 4*size, 16*size, synthetic.GPU, size/2)
		took = append(took, fetch(t, "POST", "http://"+server.HTTP+"/v1/advice", body, `"verdict":"VERDICT_FITS"`))
	}
	slices.Sort(took)
	return took[len(took)/2].Round(10 * time.Microsecond), took[len(took)*99/100].Round(10 * time.Microsecond)
}

func peakMiB(t *testing.T, server *programs.Server) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	if err != nil {
		t.Fatal(err)
	}
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return kib >> 10
}

// restart returns the new server once it has given advice, and how long that took from the old one's end.
func restart(t *testing.T, old *programs.Server, db *database.Server) (*programs.Server, time.Duration) {
	old.Stop(syscall.SIGTERM)
	start := time.Now()
	server := programs.Serve(t, "--database-url", db.URL(), "--grpc-address", old.GRPC)
	fetch(t, "GET", "http://"+server.HTTP+"/readyz", "", "ok")
	fetch(t, "POST", "http://"+server.HTTP+"/v1/advice", `{"pods": [{"containers": [{"limits": {"cpu": "2", "memory": "1Gi"}}]}]}`, `"node":"node-`)
	return server, time.Since(start).Round(100 * time.Millisecond)
}

func TestFiveThousandNodes(t *testing.T) {
	const nodes, rate, during = 5000, 500, time.Minute
	db := database.Start(t, "")
	server := programs.Serve(t, "--database-url", db.URL())
	c := startCrowd(t, server.GRPC, nodes, nodes/rate*time.Second)
	advise(t, server, 20*time.Second)
	var pods int
	db.Scan(`SELECT count(*) FROM allocations WHERE ended_at IS NULL`, &pods)

	before := c.snapshots.Load()
	median, p99 := advise(t, server, during)
	reached := float64(c.snapshots.Load()-before) / during.Seconds()
	t.Logf("%d pods, %.0f changed snapshots a second; advice takes %v, and %v at p99", pods, reached, median, p99)
	if pods < 150_000 || reached < 0.99*rate || p99 >= 10*time.Millisecond {
		t.Errorf("the targets are 150,000 pods, %d a second and 10 ms", rate)
	}
	fetch(t, "GET", "http://"+server.HTTP+"/", "", "node-04999")
	page := fetch(t, "GET", "http://"+server.HTTP+"/", "", "node-04999").Round(time.Millisecond)
	t.Logf("the fleet's page takes %v", page)
	if page > 300*time.Millisecond {
		t.Error("the target is 0.3 s")
	}
	peak := peakMiB(t, server)
	server, ready := restart(t, server, db)
	t.Logf("at most %d MiB resident; ready %v after a restart, with the exporters knocking", peak, ready)
	if peak > 1024 || ready > 10*time.Second {
		t.Error("the targets are 1 GiB and 10 s")
	}
	c.stop()
	c.Wait()
	median, p99 = advise(t, server, 20*time.Second)
	t.Logf("once the changes have stopped, advice takes %v, and %v at p99", median, p99)

	server, small := restart(t, server, db)
	smallPeak := peakMiB(t, server)
	grow(t, server, nodes, 10*nodes)
	server, large := restart(t, server, db)
	largePeak := peakMiB(t, server)
	t.Logf("a start on 5,000 nodes takes %v and %d MiB, and on 50,000 %v and %d MiB", small, smallPeak, large, largePeak)
	if large > 15*small || largePeak > 15*smallPeak {
		t.Error("the target is at most 15 times as much")
	}
}

// grow reports each of some more nodes once.
func grow(t *testing.T, server *programs.Server, from, to int) {
	const streams = 200
	client := headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC))
	var sending sync.WaitGroup
	defer sending.Wait()
	for stream := range streams {
		sending.Go(func() {
			reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{client}}
			defer reporter.Close()
			for number := from + stream; number < to; number += streams {
				s := fullNode(number).Snapshot
				if _, err := reporter.Tell(t.Context(), &headroomv1.ReportRequest{Node: s.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: s}, time.Now()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}
