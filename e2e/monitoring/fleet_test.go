package monitoring

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// liveNode has a real exporter, and pastNode weeks of history and then none.
	liveNode, pastNode = "lab", "node-00000"
	allocatedGPU       = "GPU-11111111-2222-3333-4444-555555555555"
)

func write(t *testing.T, file, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// faultyCapture is the captured node with one of each fault, since the panels for faults are empty on a healthy one.
func faultyCapture(t *testing.T) string {
	dir := t.TempDir()
	if output, err := exec.Command("tar", "-xzf", find(t, "e2e/testdata/cgroupv2-systemd.tar.gz")[0], "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for address, information := range map[string]string{"0000:42:00.0": "GPU UUID: " + allocatedGPU, "0000:82:00.0": "GPU Excluded: Yes"} {
		write(t, filepath.Join(dir, "root/sys/bus/pci/devices", address, "vendor"), "0x10de\n")
		write(t, filepath.Join(dir, "root/proc/driver/nvidia/gpus", address, "information"), "Model: NVIDIA L4\n"+information+"\n")
	}
	cpusets, _ := filepath.Glob(filepath.Join(dir, "root/sys/fs/cgroup/*/*/cri-containerd-8d99f1fe*/cpuset.cpus.effective"))
	if len(cpusets) != 1 {
		t.Fatalf("the pinned container's cpuset: %q", cpusets)
	}
	write(t, cpusets[0], "2-4\n")
	granted := filepath.Join(dir, "podresources-list.json")
	write(t, granted, regexp.MustCompile(`(?s)"0000:41:00.3"(.*?)\{\s*\}`).ReplaceAllString(read(t, granted), `"0000:81:00.3"$1{"ID": "1"}`))
	write(t, filepath.Join(dir, "root/var/lib/kubelet/allocated_pods_state"), "cut short")
	return dir
}

// nodeWithAllocatedGPU returns the state of pastNode.
func nodeWithAllocatedGPU() *headroomv1.NodeSnapshot {
	node := synthetic.New(0, 1)
	isAllocated := func(d *headroomv1.Device) bool { return d.GetState() == headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE }
	for !slices.ContainsFunc(node.Snapshot.GetDevices(), isAllocated) {
		node.Step(2)
	}
	return node.Snapshot
}

// storeIdleGPUs stores two days in which pastNode's GPUs did nothing. No report can tell of that, since usage is timed by its arrival.
func storeIdleGPUs(db *database.Server) {
	var gpus []string
	for _, device := range nodeWithAllocatedGPU().GetDevices() {
		gpus = append(gpus, device.GetUuid())
	}
	const insert = `INSERT INTO device_periods
		SELECT start, start + '1 hour', '%s', '{%s}', array_fill(0, ARRAY[%[3]d]), array_fill(0, ARRAY[%[3]d])
		FROM generate_series(now() - interval '48 hours', now() - interval '1 hour', '1 hour') AS start`
	db.Scan(fmt.Sprintf(insert, pastNode, strings.Join(gpus, ","), len(gpus)))
}

// tellGrowth gives pastNode a history in which ever more is allocated, up to ten minutes ago.
func tellGrowth(t *testing.T, address string) {
	const days = 24
	stream, err := headroomv1.NewIngestServiceClient(programs.Dial(t, address)).Report(t.Context())
	snapshot := nodeWithAllocatedGPU()
	for day := int64(0); day <= days && err == nil; day++ {
		snapshot.Pods[0].Requests["cpu"] = fmt.Sprint(10 + 2*day)
		err = stream.Send(&headroomv1.ReportRequest{
			Node: pastNode, Position: &headroomv1.Position{Epoch: 1, Sequence: day + 1}, Snapshot: snapshot, Replayed: true,
			Age: durationpb.New(time.Duration(days-day)*24*time.Hour + 10*time.Minute),
		})
		if err == nil {
			_, err = stream.Recv()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startCluster stands in for an API server whose Nodes never change, and returns its kubeconfig.
func startCluster(t *testing.T) string {
	const node = `{"metadata": {"name": %q, "resourceVersion": "1", "labels": {"network.topology.kubernetes.io/block": "b1"}},
		"status": {"allocatable": {"cpu": "%d", "memory": "3Gi", "pods": "110", "lab.example/vf": "6"}}}`
	address := listen(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch kind := map[string]string{"nodes": "Node", "pods": "Pod"}[path.Base(r.URL.Path)]; {
		case kind == "":
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			items := map[string]string{"Node": fmt.Sprintf(node+","+node, liveNode, 7, pastNode, 94)}[kind]
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "%sList", "metadata": {"resourceVersion": "1"}, "items": [%s]}`, kind, items)
		}
	})
	return write(t, filepath.Join(t.TempDir(), "kubeconfig"),
		fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: 'http://%s'}}]\n", address))
}

// startDCGM stands in for dcgm-exporter, with the labels that it gives a whole GPU.
func startDCGM(t *testing.T) string {
	return listen(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintf(w, `DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID=%q,pci_bus_id="00000000:42:00.0",device="nvidia0",modelName="NVIDIA L4",Hostname="dcgm"} 3`+"\n", allocatedGPU)
	})
}
