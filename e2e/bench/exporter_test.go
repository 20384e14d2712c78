//go:build bench

// Package bench holds the built programs to their targets for speed and size.
package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxResidentMiB       = 30
	maxIdlePercent       = 0.3
	maxTimesNodeExporter = 2
	maxDelay             = 300 * time.Millisecond
	scrapeInterval       = 15 * time.Second
)

var (
	scrapeCount = flag.Int("exporter.scrapes", 12, "measure the exporter's CPU time over this many scrape intervals")
	changeCount = flag.Int("exporter.changes", 300, "time this many changes of the exporter's node")
)

type server struct {
	*programs.Process
	name, address string
	// ingest is nil for an exporter that pushes to the real aggregator.
	ingest *ingest
	await  func(t *testing.T, start time.Time, check func(*headroomv1.NodeSnapshot) error) time.Duration
	// launchMiB is the peak while it started, which the kernel forgets if it executes itself again.
	launchMiB float64
}

func TestExporter(t *testing.T) {
	peer := startNodeExporter(t)
	node := startKubelet(t)
	credentials := node.serveObjects()
	idle := []server{
		startExporter(t, node, "idle", ""),
		startExporter(t, node, "idle, with credentials", "", credentials...),
	}
	scraped := []server{
		startExporter(t, node, "scraped", ""),
		startExporter(t, node, "scraped, GOMAXPROCS=256", "256"),
		startExporter(t, node, "scraped, GOMAXPROCS=256, with credentials", "256", credentials...),
	}
	exporters := slices.Concat(idle, scraped)
	scrapeAll := func() {
		for _, s := range scraped {
			checkScrape(t, s.scrape(t))
		}
		peer.scrape(t)
	}
	// Polling slows down for half a minute after the start, as after any change.
	scrapeAll()
	for range 2 {
		time.Sleep(scrapeInterval)
		scrapeAll()
	}

	start := time.Now()
	calls := node.calls.Load()
	before := map[string]time.Duration{peer.name: peer.cpuTime(t)}
	for _, s := range exporters {
		before[s.name] = s.cpuTime(t)
	}
	for i := range *scrapeCount {
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * scrapeInterval)))
		scrapeAll()
	}
	window := time.Since(start)
	percent := func(s server) float64 { return 100 * (s.cpuTime(t) - before[s.name]).Seconds() / window.Seconds() }
	callRate := float64(node.calls.Load()-calls) / float64(len(exporters)) / window.Minutes()
	t.Logf("over %.0f s, each exporter called PodResources %.1f times a minute", window.Seconds(), callRate)
	t.Logf("node_exporter: %.3f%% of a core, %.1f MiB", percent(peer), peer.peakResidentMiB(t))
	for _, s := range scraped {
		atMost(t, fmt.Sprintf("%s: %.3f%% of a core; times node_exporter", s.name, percent(s)), percent(s)/percent(peer), maxTimesNodeExporter)
	}
	for _, s := range exporters {
		atMost(t, s.name+": peak resident MiB", s.peakResidentMiB(t), maxResidentMiB)
		if sent := s.ingest.since(start); len(sent) > 0 {
			t.Errorf("%s: sent %d snapshots of an unchanged node", s.name, len(sent))
		}
	}
	for _, s := range idle {
		atMost(t, s.name+": % of a core", percent(s), maxIdlePercent)
		s.Stop(syscall.SIGTERM)
	}

	// First, since its delay runs until it is asked.
	fleet := startAggregator(t)
	whole := server{name: "real aggregator, GOMAXPROCS=256, with credentials", await: fleet.await}
	whole.launch(t, node, fleet.address, "256", credentials)
	scraped = slices.Insert(scraped, 0, whole)
	for i, delays := range timeChanges(t, node, scraped, *changeCount) {
		slices.Sort(delays)
		name := fmt.Sprintf("%s, %d changes", scraped[i].name, len(delays))
		t.Logf("%s: median delay %.3f s, longest %.3f s", name, delays[len(delays)/2].Seconds(), delays[len(delays)-1].Seconds())
		atMost(t, name+": p99 delay in seconds", p99(delays).Seconds(), maxDelay.Seconds())
		atMost(t, name+": peak resident MiB", scraped[i].peakResidentMiB(t), maxResidentMiB)
	}
}

func p99(sorted []time.Duration) time.Duration { return sorted[(len(sorted)*99+99)/100-1] }

func atMost(t *testing.T, what string, got, target float64) {
	t.Helper()
	if got <= target {
		t.Logf("%s: %.3f (target %g)", what, got, target)
	} else {
		t.Errorf("%s: %.3f MISSES the target of %g", what, got, target)
	}
}

// timeChanges replaces random pods at random moments, while scrapes go on. A
// delay runs from before the first file is touched.
func timeChanges(t *testing.T, node *kubelet, exporters []server, count int) [][]time.Duration {
	delays := make([][]time.Duration, len(exporters))
	var writeTimes []time.Duration
	lastScrape := time.Now()
	change := func(apply func(pod), p pod) {
		time.Sleep(time.Duration(node.random.Int64N(int64(time.Second))))
		start := time.Now()
		apply(p)
		writeTimes = append(writeTimes, time.Since(start))
		due := time.Since(lastScrape) > scrapeInterval
		for _, s := range exporters {
			if due {
				s.scrape(t)
				lastScrape = time.Now()
			}
		}
		for i, s := range exporters {
			delays[i] = append(delays[i], s.await(t, start, node.checkSnapshot))
		}
	}
	for range count / 2 {
		p := node.pods[node.random.IntN(len(node.pods))]
		change(node.finish, p)
		p.serial++
		change(node.start, p)
	}
	slices.Sort(writeTimes)
	t.Logf("each delay includes the writing of the node's files: median %.3f s, p99 %.3f s",
		writeTimes[len(writeTimes)/2].Seconds(), p99(writeTimes).Seconds())
	return delays
}

// checkSnapshot passes a snapshot with exactly the node's pods, CPUs and GPUs.
func (k *kubelet) checkSnapshot(snapshot *headroomv1.NodeSnapshot) error {
	var got, want []string
	for _, p := range snapshot.Pods {
		for _, c := range p.Containers {
			got = append(got, fmt.Sprint(p.Name, c.Name, c.Cpus.GetExclusive(), len(c.Devices) > 0, c.EnforcedCpus != nil))
		}
	}
	for _, p := range k.pods {
		for _, name := range p.containers() {
			_, hasGPU := p.gpu(name)
			want = append(want, fmt.Sprint(p.name(), name, p.exclusive(name).String(), hasGPU, true))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	exclusive := cpuset.MustParse(snapshot.Cpus.GetExclusive())
	if diff := cmp.Diff(want, got); diff != "" || !exclusive.Equal(threadsOf(0, coreCount).Minus(k.sharedPool())) {
		return fmt.Errorf("the snapshot has CPUs %v and sources %v; containers (-want +got):\n%s", snapshot.Cpus, snapshot.Sources, diff)
	}
	return nil
}

// checkScrape keeps an exporter that reads less from looking cheap.
func checkScrape(t *testing.T, text string) {
	const containers = podCount + (podCount+2)/3
	for pattern, want := range map[string]int{
		`headroom_kubelet_pods 110$`:                                  1,
		`headroom_machine_cpus{state="online"} 256$`:                  1,
		`headroom_cpuset_drift_containers 0$`:                         1,
		`headroom_source_success{.*} 0$`:                              0,
		`headroom_device_allocation{.*UUID="GPU-.*pci_address="0000:`: gpuCount,
		`headroom_container_cpu_usage_seconds_total{`:                 containers,
		`headroom_container_cpu_pressure_seconds_total{`:              containers,
		`headroom_container_resident_memory_bytes{`:                   containers * numaCount,
		`headroom_container_exclusive_cpu_busy_seconds_total{`:        guaranteedPods,
	} {
		if got := regexp.MustCompile("(?m)^"+pattern).FindAllString(text, -1); len(got) != want {
			t.Fatalf("%d lines match %s, want %d: %.3q", len(got), pattern, want, got)
		}
	}
}

func startExporter(t *testing.T, node *kubelet, name, maxProcs string, flags ...string) server {
	in := startIngest(t)
	s := server{name: name, ingest: in, await: in.await}
	s.launch(t, node, in.address, maxProcs, flags)
	return s
}

func (s *server) launch(t *testing.T, node *kubelet, aggregator, maxProcs string, flags []string) {
	cmd := exec.Command(programs.Path(t, "headroom-exporter"), append([]string{
		"--root", node.root, "--node-name", nodeName, "--aggregator", aggregator, "--state-dir", t.TempDir(), "--web.listen-address", "127.0.0.1:0",
		"--owner-metrics=all",
	}, flags...)...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS="+maxProcs)
	start := time.Now()
	s.Process = programs.StartCommand(t, cmd)
	for s.Log() == "" && time.Since(start) < programs.Deadline {
		s.launchMiB = s.peakResidentMiB(t)
	}
	s.address = s.Await(`msg=serving address=(\S+)`)[0]
	s.await(t, start, node.checkSnapshot)
}

// startNodeExporter runs Debian's package on this host, with its default collectors
// except the one for systemd, whose cost depends on whether the host runs it.
func startNodeExporter(t *testing.T) server {
	path, err := exec.LookPath("prometheus-node-exporter")
	if err != nil {
		t.Fatalf("%v (install Debian's package of that name)", err)
	}
	process := programs.StartCommand(t, exec.Command(path, "--web.listen-address=127.0.0.1:0", "--no-collector.systemd"))
	return server{Process: process, name: "node_exporter", address: process.Await(`msg="Listening on" address=(\S+)`)[0]}
}

// scrape asks for gzip, as Prometheus does.
func (s server) scrape(t *testing.T) string {
	response, err := http.Get("http://" + s.address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var text strings.Builder
	if _, err := io.Copy(&text, response.Body); err != nil || response.StatusCode != http.StatusOK || !response.Uncompressed {
		t.Fatalf("scrape of %s: %s, %v, compressed: %v", s.name, response.Status, err, response.Uncompressed)
	}
	return text.String()
}

// cpuTime reads the process's CPU clock, which /proc/PID/stat rounds to 10 ms.
func (s server) cpuTime(t *testing.T) time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^s.PID()<<3|schedulerClock), &used); err != nil {
		t.Fatal(err)
	}
	return time.Duration(used.Nano())
}

func (s server) peakResidentMiB(t *testing.T) float64 {
	var match [][]byte
	// A process has no such line for a moment while it executes itself anew.
	programs.Eventually(t, func() error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
		match = regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
		if match == nil {
			return fmt.Errorf("%s has exited: %w", s.name, err)
		}
		return nil
	})
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return max(kibibytes/1024, s.launchMiB)
}
