package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

type cliCase struct {
	args string
	code int
	want string
}

func expectCLI(t *testing.T, cases []cliCase) {
	t.Helper()
	for _, c := range cases {
		if got := runCLI(t, c.args); got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("%s: got %+v, want exit %d with %q", c.args, got, c.code, c.want)
		}
	}
}

// serveForCLI starts the server that the CLI then asks, and returns its address.
func serveForCLI(t *testing.T, flags string) string {
	t.Helper()
	_, address := startForCLI(t, flags)
	return address
}

// startForCLI is serveForCLI for a test that also stops the server.
func startForCLI(t *testing.T, flags string) (*programs.Process, string) {
	t.Helper()
	server := programs.Start(t, "headroom", strings.Fields("serve --data-dir data --http-address 127.0.0.1:0 --grpc-address 127.0.0.1:0 --in-cluster=false "+flags)...)
	address := server.Await(`msg=serving http=(\S+)`)[0]
	t.Setenv("HEADROOM_SERVER", address)
	return server, address
}

func TestCLIKeepsAHoldUntilItIsReleased(t *testing.T) {
	cliFolder(t)
	serveForCLI(t, "--from fleet.yaml --from bare")
	const first = "hold -f gpu.yaml --id a --owner ann --idempotency-key k"
	expectCLI(t, []cliCase{
		{"holds", 0, "No holds found"},
		{first, 0, "Hold a of ann is active"},
		{first, 0, "FITS: 1 pod on n0000"},
		{first + " --count 2", 2, "was given with another request"},
		{"hold -f small.yaml --id a", 2, "is active already"},
		{"hold -f gpu.yaml", 3, "Nothing is held"},
		{"advise -f gpu.yaml", 3, "NO FIT"},
		{"hold --cpus 1 --memory 1Gi --candidates bare --id b --owner bob", 0, "MAY FAIL: 1 pod on bare"},
		{"holds --node n0000", 0, "a   active  ann"},
		{"holds --owned-by eve", 0, "No holds found"},
		{"holds a", 0, "FITS: 1 pod on n0000"},
		{"renew a --ttl 1h -o json", 0, `"ttl": "3600s"`},
		{"renew a --ttl 25h", 2, "limit of 24h"},
		{"release gone a b", 2, `there is no hold "gone"`},
		{"holds", 0, "No holds found"},
		{"holds --ended", 0, "b   released  bob"},
		{"release a", 0, "a   released  ann"},
		{"renew a", 2, "take a new one"},
		{first, 1, "use a new key"},
		{"advise -f gpu.yaml", 0, "FITS: 1 pod on n0000"},
		{"hold", 2, "give a workload"},
		{"hold -f small.yaml --id A", 2, "lower-case"},
		{"hold -f small.yaml --ttl 0", 2, "ttl"},
	})
}

func TestCLIAndUISayWhatBecameOfAHold(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		node = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {unschedulable: %t}, status: {allocatable: {cpu: 8, memory: 8Gi, pods: 10}}}\n"
		pool = "---\n{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: site}, spec: {resources: [{name: licence, scalar: 20}]}}\n"
		pod  = `---
{apiVersion: v1, kind: Pod, metadata: {name: p, uid: u, annotations: {headroom.dev/hold: solve}},
  spec: {nodeName: n1, containers: [{name: app}]}, status: {phase: Running}}`
	)
	unchanged := pool + fmt.Sprintf(node, "n1", false)
	for name, content := range map[string]string{
		"before.yaml": unchanged + fmt.Sprintf(node, "n2", false),
		"after.yaml":  unchanged + fmt.Sprintf(node, "n2", true) + pod,
	} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	server, _ := startForCLI(t, "--from before.yaml")
	expectCLI(t, []cliCase{
		{"hold --cpus 1 --class licence=15 --id solve --owner ann --candidates n1", 0, "is active"},
		{"hold --cpus 1 --id train --owner ann --candidates n2", 0, "is active"},
	})
	server.Stop(syscall.SIGTERM)

	address := serveForCLI(t, "--from after.yaml")
	programs.Eventually(t, func() error {
		got := runCLI(t, "holds")
		if !strings.Contains(got.Stdout, "fulfilled") || !strings.Contains(got.Stdout, "cordoned") {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	expectCLI(t, []cliCase{
		{"holds", 0, "Hold solve reserves pools or declared resources for 1 pod still running."},
		{"holds train", 0, "Hold train lost 1 place on n2: the node is cordoned."},
		{"doctor", 1, "hold train has lost a place, since the node is cordoned"},
		{"fits --class licence=1", 0, "room for 5 more"},
	})
	for path, want := range map[string]string{
		"/holds":       "lost a place",
		"/holds/train": "on n2: the node is cordoned",
		"/holds/solve": "stay taken until 1 of the hold's pods have ended",
	} {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			t.Fatal(err)
		}
		page, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %q: %v\n%s", path, want, err, page)
		}
	}
}

func TestCLIExplainsPodsAndFindsProblems(t *testing.T) {
	cliFolder(t)
	const pods = `apiVersion: v1
kind: Pod
metadata: {name: wide, namespace: ml, uid: u1}
spec: {containers: [{name: app, resources: {limits: {cpu: 9}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: none of 1100}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-abc-1
  uid: u2
  labels: {pod-template-hash: abc}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: x, controller: true}]
spec: {nodeName: n0001, containers: [{name: app, resources: {limits: {cpu: 9}}}]}
status: {phase: Failed, reason: OutOfcpu, message: "Pod was rejected: too few"}
`
	if err := os.WriteFile("pods.yaml", []byte(pods), 0o644); err != nil {
		t.Fatal(err)
	}
	const from = " --from fleet.yaml --from pods.yaml"
	expectCLI(t, []cliCase{
		{"why wide -n ml" + from, 0, "The scheduler says: Unschedulable: none of 1100"},
		{"why pod wide -n ml" + from, 0, "No node can take it"},
		{"why deploy/web" + from, 0, "(Deployment/web): rejected by n0001"},
		{"why deployments.apps/web" + from, 0, "The kubelet says: OutOfcpu: too few"},
		{"why wide" + from, 2, `in namespace "default"`},
		{"why job/web" + from, 2, `no job "web"`},
		{"why job/" + from, 2, "name: missing"},
		{"doctor" + from, 1, "1100 nodes: no exporter reports"},
		{"doctor" + from, 1, "Fix: run headroom-exporter"},
	})
}

func TestCLIListsWhatTheExtenderWouldHaveRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	address := serveForCLI(t, "--samples")
	expectCLI(t, []cliCase{{"incidents", 0, "No incidents found"}, {"doctor", 0, "No problems on 3 nodes"}})

	const call = `{"Pod": {"metadata": {"name": "wide", "namespace": "ml", "uid": "u"},
		"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "60", "memory": "1Gi"}}}]}}, "NodeNames": ["sample-gpu-2"]}`
	response, err := http.Post("http://"+address+"/v1/extender/filter", "application/json", strings.NewReader(call))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	programs.Eventually(t, func() error {
		if got := runCLI(t, "incidents --kind shadow-refusal -n ml"); !strings.Contains(got.Stdout, "ml/wide") {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	expectCLI(t, []cliCase{
		{"incidents 1", 0, "would have refused 1 of 1 nodes: needs 60 CPUs on one NUMA node"},
		{"incidents --kind rejection", 0, "No incidents found"},
		{"incidents -n default", 0, "No incidents found"},
		{"incidents 1 -o evidence", 2, "has the state of no node"},
		{"incidents -o evidence", 2, "needs the ID"},
		{"incidents 2", 2, "there is no incident 2"},
		{"incidents x", 2, "not an incident's number"},
		{"why wide", 2, "start it with --kubeconfig"},
	})
}
