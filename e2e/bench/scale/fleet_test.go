//go:build bench

package scale

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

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

	before := c.changes.Load()
	median, p99 := advise(t, server, during)
	reached := float64(c.changes.Load()-before) / during.Seconds()
	t.Logf("%d pods, %.0f changes a second; advice takes %v, and %v at p99", pods, reached, median, p99)
	if pods < 150_000 || reached < 0.99*rate || p99 >= 10*time.Millisecond {
		t.Errorf("the targets are 150,000 pods, %d a second and 10 ms", rate)
	}
	requireCheapChanges(t, server, c)
	fetch(t, "GET", "http://"+server.HTTP+"/", "", "node-04999")
	page := fetch(t, "GET", "http://"+server.HTTP+"/", "", "node-04999").Round(time.Millisecond)
	t.Logf("the fleet's page takes %v", page)
	if page > 300*time.Millisecond {
		t.Error("the target is 0.3 s")
	}
	peak := server.PeakMiB(t)
	server, ready := restart(t, server, db)
	t.Logf("at most %d MiB resident; ready %v after a restart, with the exporters knocking", peak, ready)
	if peak > 512 || ready > 10*time.Second {
		t.Error("the targets are 512 MiB and 10 s")
	}
	c.stop()
	c.Wait()
	median, p99 = advise(t, server, 20*time.Second)
	t.Logf("once the changes have stopped, advice takes %v, and %v at p99", median, p99)

	server, small := restart(t, server, db)
	smallPeak := server.PeakMiB(t)
	grow(t, server, nodes, 10*nodes)
	server, large := restart(t, server, db)
	largePeak := server.PeakMiB(t)
	t.Logf("a start on 5,000 nodes takes %v and %d MiB, and on 50,000 %v and %d MiB", small, smallPeak, large, largePeak)
	if large > min(10*time.Second, 15*small) || largePeak > min(2048, 15*smallPeak) {
		t.Error("the targets are 10 s and 2 GiB, and at most 15 times as much")
	}
}

// requireCheapChanges divides all of the server's CPU time by the number of changes, while nothing is asked of the server.
func requireCheapChanges(t *testing.T, server *programs.Server, c *crowd) {
	const target = 200 * time.Microsecond
	cpuBefore := server.CPUTime(t)
	changesBefore := c.changes.Load()
	time.Sleep(30 * time.Second)
	each := (server.CPUTime(t) - cpuBefore) / time.Duration(c.changes.Load()-changesBefore)
	t.Logf("a change takes %v of the aggregator's CPU, for a target of %v", each.Round(time.Microsecond), target)
	if each > target {
		t.Error("the target is missed")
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
				s := nodeAfter(number, 0).Snapshot
				if _, err := reporter.Tell(t.Context(), &headroomv1.ReportRequest{Node: s.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: s}, time.Now()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}
