package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

const plantedSecret = "czNjcmV0LXZhbHVl"

// labHost is the captured node come back to life: its files, and a socket that
// gives its kubelet's recorded answers.
type labHost struct {
	podresources.UnimplementedPodResourcesListerServer
	folder string
	calls  atomic.Int64
	broken atomic.Bool
}

func startLabHost(t *testing.T) *labHost {
	t.Helper()
	folder, err := os.MkdirTemp("", "host") // The test's own is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	h := &labHost{folder: folder}
	if output, err := exec.Command("tar", "-xzf", exporterCapture, "-C", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// A device plugin's answer, which a real checkpoint keeps, can hold a container's environment.
	checkpoint := h.kubeletFile("device-plugins/kubelet_internal_checkpoint")
	text, err := os.ReadFile(checkpoint)
	if err := errors.Join(err, os.Mkdir(h.kubeletFile("pod-resources"), 0o755)); err != nil || !strings.Contains(string(text), `"PodUID"`) {
		t.Fatalf("%v: %s", err, text)
	}
	replaceFile(t, checkpoint, strings.ReplaceAll(string(text), `"PodUID"`, `"AllocResp":"`+plantedSecret+`","PodUID"`))

	listener, err := net.Listen("unix", h.kubeletFile("pod-resources/kubelet.sock"))
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, h)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return h
}

func (h *labHost) flags() []string {
	return []string{"--root", filepath.Join(h.folder, "root"), "--node-name", "lab"}
}

func (h *labHost) kubeletFile(name string) string {
	return filepath.Join(h.folder, "root/var/lib/kubelet", name)
}

func (h *labHost) answer(file string, reply proto.Message) error {
	h.calls.Add(1)
	if h.broken.Load() {
		return errors.New("the kubelet is unwell")
	}
	text, err := os.ReadFile(filepath.Join(h.folder, file))
	return errors.Join(err, protojson.Unmarshal(text, reply))
}

func (h *labHost) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	reply := &podresources.ListPodResourcesResponse{}
	return reply, h.answer("podresources-list.json", reply)
}

func (h *labHost) GetAllocatableResources(context.Context, *podresources.AllocatableResourcesRequest) (*podresources.AllocatableResourcesResponse, error) {
	reply := &podresources.AllocatableResourcesResponse{}
	return reply, h.answer("podresources-allocatable.json", reply)
}

func awaitMetrics(t *testing.T, address string, want map[string]float64) (page scrape.Page) {
	t.Helper()
	programs.Eventually(t, func() error {
		page = scrape.Get(t, address)
		return page.Check(want)
	})
	return page
}

func TestExporterScrapesNeverCallTheKubelet(t *testing.T) {
	const scrapes = 200
	host := startLabHost(t)
	_, address := serveMetrics(t, host.flags()...)
	for range scrapes {
		if err := scrape.Get(t, address).Check(map[string]float64{`headroom_source_success{source="pod_resources"}`: 1}); err != nil {
			t.Fatal(err)
		}
	}
	// Its own polling makes two calls at a time, every few seconds.
	if calls := host.calls.Load(); calls == 0 || calls > scrapes/5 {
		t.Errorf("%d scrapes came with %d calls to the kubelet", scrapes, calls)
	}
}

func TestExporterReportsAFailedSourceAndKeepsTheRest(t *testing.T) {
	const kubelet, cgroups = `{source="pod_resources"}`, `{source="cgroups"}`
	value := func(page scrape.Page, series string) float64 {
		t.Helper()
		sum, err := page.Sum(series)
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	host := startLabHost(t)
	exporter, address := serveMetrics(t, host.flags()...)
	awaitKubelet := func(success float64) scrape.Page {
		t.Helper()
		host.broken.Store(success == 0)
		replaceFile(t, host.kubeletFile("pod-resources/hint"), "") // A change here causes a reading.
		return awaitMetrics(t, address, map[string]float64{"headroom_source_success" + kubelet: success, "headroom_source_success" + cgroups: 1})
	}
	const lastSuccess, shared = "headroom_source_last_success_timestamp_seconds", `headroom_numa_cpus{.*state="shared"`

	before := awaitKubelet(1)
	failed := awaitKubelet(0)
	exporter.Await(`msg="source failed" source=pod_resources .*unwell`)
	if last := value(failed, lastSuccess+kubelet); last < value(before, lastSuccess+kubelet) || last >= value(failed, lastSuccess+cgroups) {
		t.Errorf("only the failed source's last success should stand still: %q", failed.Lines(lastSuccess))
	}
	if value(failed, "headroom_source_duration_seconds"+kubelet) <= 0 || value(failed, shared) > value(before, shared) {
		t.Errorf("the failed read took no time, or made the node look emptier:\n%s", failed)
	}
	if after := awaitKubelet(1); value(after, lastSuccess+kubelet) <= value(failed, lastSuccess+kubelet) {
		t.Errorf("the last success stands still after the source is back: %q", after.Lines(lastSuccess))
	}
	if code := exporter.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit %d after SIGTERM", code)
	}
}

func TestExporterPushesLabelsAndReloadedResources(t *testing.T) {
	t.Parallel()
	server := programs.Start(t, "headroom", "serve", "--data-dir", t.TempDir(), "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0", "--in-cluster=false")
	addresses := server.Await(`msg=serving http=(\S+) grpc=(\S+)`)
	file := filepath.Join(t.TempDir(), "resources.yaml")
	replaceFile(t, file, "bandwidth:2.5")
	exporter, address := serveMetrics(t, "--aggregator", addresses[1], "--node-name", "plain",
		"--label", "rack=r7,row=2", "--resources", "ports:[100-200]", "--resources-file", file)
	awaitPushed := func(want ...string) {
		t.Helper()
		programs.Eventually(t, func() error {
			response, err := http.Get("http://" + addresses[0] + "/v1/nodes/plain")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			for _, part := range want {
				if !strings.Contains(strings.Join(strings.Fields(string(body)), ""), part) {
					return fmt.Errorf("%s is not in %s", part, body)
				}
			}
			return err
		})
	}
	const capacity, success = `headroom_declared_resource_capacity{resource=`, `headroom_source_success{source="declared"}`

	awaitMetrics(t, address, map[string]float64{capacity + `"bandwidth"`: 2.5, capacity + `"ports"`: 101, "headroom_push_connected": 1})
	awaitPushed(`"rack":"r7"`, `"row":"2"`, `"scalar":"2.5"`, `"name":"ports"`)

	replaceFile(t, file, "- {name: fpga, members: [a, b], numaNode: 0, attributes: {model: U250}}")
	declared := map[string]float64{capacity + `"fpga".*numa_node="0"`: 2, capacity: 103, success: 1}
	awaitMetrics(t, address, declared)
	awaitPushed(`"model":"U250"`)

	// What was declared last still holds while the file is broken.
	replaceFile(t, file, "fpga:{a")
	declared[success] = 0
	awaitMetrics(t, address, declared)
	exporter.Await(`msg="source failed" source=declared .*resources.yaml`)

	replaceFile(t, file, "")
	awaitMetrics(t, address, map[string]float64{capacity: 101, success: 1})
}
