//go:build bench

package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	filterCalls  = 1001
	filterTarget = 5 * time.Millisecond
	// changesBetweenCalls is as many as come between two of 100 pods a second, at 500 changes a second.
	changesBetweenCalls = 5
)

// servedFleet is a cluster whose hosts report to the built program.
type servedFleet struct {
	*gangFleet
	server    *programs.Server
	client    headroomv1.IngestServiceClient
	sequences map[*host]int64
	reply     bytes.Buffer
}

func serveFleet(t *testing.T, kind fleetKind) *servedFleet {
	f := &servedFleet{
		gangFleet: &gangFleet{cluster: newCluster(5000/nodesPerSpine, kind), changing: changesBetweenCalls},
		server:    programs.Serve(t, "--data-dir", t.TempDir(), "--stale-after", "1h", "--extender-mode", "enforce"),
		sequences: map[*host]int64{},
	}
	f.client = headroomv1.NewIngestServiceClient(programs.Dial(t, f.server.GRPC))
	for hosts := range slices.Chunk(f.hosts, 100) {
		f.report(t, hosts)
	}
	return f
}

// report sends the states of some hosts at the same time, and waits until the server has them all.
func (f *servedFleet) report(t *testing.T, hosts []*host) {
	var sending errgroup.Group
	for _, h := range hosts {
		f.sequences[h]++
		position := &headroomv1.Position{Epoch: 1, Sequence: f.sequences[h]}
		report := &headroomv1.ReportRequest{Node: h.name, Position: position, Change: h.changes.Next(h.snapshot())}
		sending.Go(func() error {
			reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{f.client}}
			defer reporter.Close()
			_, err := reporter.TellChange(t.Context(), report, h.snapshot)
			return err
		})
	}
	check(t, sending.Wait())
}

func (q gangQuery) pod(t *testing.T, name string) (pod *corev1.Pod) {
	sidecars := ""
	if q.hasSidecar {
		sidecars = fmt.Sprintf(`{"name": "proxy", "restartPolicy": "Always", "resources": {"limits": %s}}`, encode(t, sidecarLimits))
	}
	const format = `{"metadata": {"name": %q}, "spec": {"initContainers": [%s], "containers": [{"name": "app", "resources": {"limits": %s}}]}}`
	check(t, json.Unmarshal(fmt.Appendf(nil, format, name, sidecars, encode(t, q.appLimits())), &pod))
	return pod
}

// timeFilter changes some hosts, and then returns the seconds of one call that names every host.
func (f *servedFleet) timeFilter(t *testing.T, podName string, newShape bool) float64 {
	query := f.nextQuery(newShape)
	var changed []*host
	for _, c := range query.changes {
		changed = append(changed, c.host)
	}
	f.report(t, changed)
	var names, want []string
	for _, h := range f.hosts {
		names = append(names, h.name)
		if h.admits() > 0 {
			want = append(want, h.name)
		}
	}
	call := encode(t, extenderv1.ExtenderArgs{Pod: query.pod(t, podName), NodeNames: &names})

	f.reply.Reset()
	start := time.Now()
	response, err := http.Post("http://"+f.server.HTTP+"/v1/extender/filter", "application/json", bytes.NewReader(call))
	check(t, err)
	defer response.Body.Close()
	_, err = f.reply.ReadFrom(response.Body)
	took := time.Since(start)
	check(t, err)

	var result struct{ NodeNames []string }
	check(t, json.Unmarshal(f.reply.Bytes(), &result))
	if !slices.Equal(result.NodeNames, want) {
		t.Fatalf("%d nodes pass, and %d have room", len(result.NodeNames), len(want))
	}
	return took.Seconds()
}

// TestFilter times whole calls to the built program over loopback, which is more than the server's time.
func TestFilter(t *testing.T) {
	// A real scheduler does not share the server's cores, so this client collects its garbage seldom.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	for _, kind := range []fleetKind{variedFleet, mixedFleet} {
		t.Run(kind.name, func(t *testing.T) {
			f := serveFleet(t, kind)
			for _, shape := range []string{"seen", "new"} {
				var took timings
				for i := range warmUpQueries + filterCalls {
					took = append(took, f.timeFilter(t, fmt.Sprint("p", i), shape == "new"))
				}
				took = took[warmUpQueries:]
				t.Logf("%s: %s, for a target of under %v", shape, summary(took), filterTarget)
				if took.quantile(0.99) >= filterTarget {
					t.Error("the target is missed")
				}
			}
		})
	}
}
