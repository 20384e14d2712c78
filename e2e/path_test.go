package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type aggregatorProcess struct {
	*programs.Process
	t          *testing.T
	http, grpc string
}

func startAggregator(t *testing.T, dataDir, grpcAddress string) aggregatorProcess {
	t.Helper()
	p := programs.Start(t, "headroom", "serve", "--data-dir", dataDir, "--in-cluster=false", "--http-address", "127.0.0.1:0", "--grpc-address", grpcAddress)
	addresses := p.Await(`msg=serving http=(\S+) grpc=(\S+)`)
	return aggregatorProcess{p, t, addresses[0], addresses[1]}
}

func (a aggregatorProcess) export(args ...string) *programs.Process {
	a.t.Helper()
	return programs.Start(a.t, "headroom-exporter",
		append(args, "--aggregator", a.grpc, "--web.listen-address", "127.0.0.1:0", "--state-dir", a.t.TempDir())...)
}

// ask posts a body, if there is one.
func (a aggregatorProcess) ask(route, body string, answer proto.Message) error {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(a.t.Context(), method, "http://"+a.http+route, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s %s: %w", route, response.Status, text, err)
	}
	return protojson.Unmarshal(text, answer)
}

func (a aggregatorProcess) awaitNode(name string) *headroomv1.Node {
	a.t.Helper()
	node := &headroomv1.Node{}
	programs.Eventually(a.t, func() error { return a.ask("/v1/nodes/"+name, "", node) })
	return node
}

func postgresPID(t *testing.T, dataDir string) int {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dataDir, "postgres", "data", "postmaster.pid"))
	if err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func capturePath() string {
	return filepath.Join(programs.Root(), "e2e", "testdata", "cgroupv2-systemd.tar.gz")
}

func TestFleetOutlivesARestartAndIsAdvisedOn(t *testing.T) {
	dataDir := t.TempDir()
	first := startAggregator(t, dataDir, "127.0.0.1:0")
	exporters := []*programs.Process{first.export("--node-name", "this-host"), first.export("--from", capturePath())}
	host := first.awaitNode("this-host")
	captured := first.awaitNode("lab")
	if runtime.GOOS == "linux" && host.GetSnapshot().GetMachine().GetOnlineCpus() == "" {
		t.Errorf("this host has no CPUs: %v", host)
	}
	for _, exporter := range exporters {
		if code := exporter.Stop(syscall.SIGTERM); code != 0 {
			t.Errorf("an exporter ended with %d", code)
		}
	}
	postgres := postgresPID(t, dataDir)
	if code := first.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("the aggregator ended with %d", code)
	}
	if syscall.Kill(postgres, 0) == nil {
		t.Error("Postgres outlived the aggregator")
	}

	// No exporter runs now, so all that follows comes from Postgres.
	second := startAggregator(t, dataDir, "127.0.0.1:0")
	list := &headroomv1.ListNodesResponse{}
	if err := second.ask("/v1/nodes", "", list); err != nil || len(list.GetNodes()) != 2 {
		t.Fatalf("got %v, %v; want two nodes", list, err)
	}
	node := second.awaitNode("lab")
	if diff := cmp.Diff(captured.GetSnapshot(), node.GetSnapshot(), protocmp.Transform()); diff != "" {
		t.Errorf("the restart changed the node: %s", diff)
	}
	var holders []*headroomv1.Container
	for _, pod := range node.GetSnapshot().GetPods() {
		for _, c := range pod.GetContainers() {
			if c.GetCpus().GetExclusive() == "5" {
				holders = append(holders, c)
			}
		}
	}
	if len(holders) != 1 || !holders[0].GetFinished() || holders[0].GetKind() != headroomv1.ContainerKind_CONTAINER_KIND_INIT {
		t.Errorf("CPU 5 is held by %v, want one finished init container", holders)
	}

	advise := func(memory string) *headroomv1.Advice {
		advice := &headroomv1.Advice{}
		// The node's name keeps the pod off this host, should that run a kubelet.
		pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {nodeName: lab, containers: [{name: app, resources: {limits: {cpu: 1, memory: " + memory + "}}}]}\n"
		if err := second.ask("/v1/advice/manifest", pod, advice); err != nil {
			t.Fatal(err)
		}
		return advice
	}
	small := advise("256Mi")
	if small.GetVerdict() != headroomv1.Verdict_VERDICT_FITS || !slices.Equal(small.GetPlacements()[0].GetContainers()[0].GetNumaNodes(), []int32{1}) {
		t.Errorf("with 256Mi: got %v, want a fit on NUMA node 1", small)
	}
	large := advise("2Gi")
	if large.GetVerdict() != headroomv1.Verdict_VERDICT_NO_FIT || !slices.ContainsFunc(large.GetRejections(), func(r *headroomv1.Rejection) bool {
		return r.GetCause() == headroomv1.RejectionCause_REJECTION_CAUSE_NUMA_FRAGMENTED && r.GetResource() == "memory"
	}) {
		t.Errorf("with 2Gi: got %v, want a refusal for scattered memory", large)
	}
	for name, asked := range map[string]string{"cpu": "1", "memory": "2Gi"} {
		left := resource.MustParse(node.GetSummary().GetAllocatable()[name])
		left.Sub(resource.MustParse(node.GetSummary().GetRequested()[name]))
		if left.Cmp(resource.MustParse(asked)) < 0 {
			t.Errorf("the totals have %v of %s left, so they alone refuse the pod", left.String(), name)
		}
	}
}

func TestExporterFillsAnAggregatorThatLostItsData(t *testing.T) {
	first := startAggregator(t, t.TempDir(), "127.0.0.1:0")
	first.export("--from", capturePath())
	want := first.awaitNode("lab")
	first.Stop(syscall.SIGKILL)
	got := startAggregator(t, t.TempDir(), first.grpc).awaitNode("lab")
	if diff := cmp.Diff(want.GetSnapshot(), got.GetSnapshot(), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestAggregatorFailsWhenItsPostgresStops(t *testing.T) {
	dataDir := t.TempDir()
	aggregator := startAggregator(t, dataDir, "127.0.0.1:0")
	if err := syscall.Kill(postgresPID(t, dataDir), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	aggregator.Await("the private Postgres has stopped")
	if code := aggregator.Stop(syscall.Signal(0)); code != 1 {
		t.Errorf("exit %d, want 1", code)
	}
}

func TestLocalRunPrintsACommandThatWorksAndLeavesNothingRunning(t *testing.T) {
	programs.Path(t, "headroom-exporter")
	dataDir := t.TempDir()
	script := exec.Command(filepath.Join(programs.Root(), "deploy", "run-local.sh"), filepath.Dir(programs.Path(t, "headroom")), dataDir)
	script.Env = append(os.Environ(), "TMPDIR="+dataDir,
		"HEADROOM_HTTP_ADDRESS=127.0.0.1:0", "HEADROOM_GRPC_ADDRESS=127.0.0.1:0", "HEADROOM_WEB_LISTEN_ADDRESS=127.0.0.1:0")
	run := programs.StartCommand(t, script)
	printed := run.Await(`(?m)^  curl -s http://(\S+)/v1/advice -d '(.*)'$`)
	server := aggregatorProcess{t: t, http: printed[0]}
	advice := &headroomv1.Advice{}
	if err := server.ask("/v1/advice", printed[1], advice); err != nil || advice.GetVerdict() != headroomv1.Verdict_VERDICT_FITS || !advice.GetPlacements()[0].GetSample() {
		t.Errorf("got %v, %v; want a fit on a sample", advice, err)
	}
	sampleDirs, _ := filepath.Glob(filepath.Join(dataDir, "headroom-sample-*"))
	postgres := postgresPID(t, strings.Join(sampleDirs, ""))
	if code := run.Stop(syscall.SIGTERM); code != 0 || syscall.Kill(postgres, 0) == nil || server.ask("/v1/nodes", "", &headroomv1.ListNodesResponse{}) == nil {
		t.Errorf("exit %d, or something still runs", code)
	}
}
