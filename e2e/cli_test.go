package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// More than one page of them.
const plainNodes = 1100

// cliFolder becomes the working folder. In fleet.yaml only n0000 has a GPU.
// The capture "bare" is a host with two CPUs and no kubelet.
func cliFolder(t *testing.T) {
	t.Helper()
	var fleet strings.Builder
	for i := range plainNodes {
		fmt.Fprintf(&fleet, "---\napiVersion: v1\nkind: Node\nmetadata: {name: n%04d, labels: {rack: r%d}}\n"+
			"status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110, example.com/gpu: %d}, conditions: [{type: Ready, status: 'True'}]}\n", i, i/10, max(0, 1-i))
	}
	pod := func(name, limits string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\nspec: {containers: [{name: app, resources: {limits: {" + limits + "}}}]}\n"
	}
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"fleet.yaml":   fleet.String(),
		"gpu.yaml":     "apiVersion: v1\nkind: Service\nmetadata: {name: front}\n---\n" + pod("train", "cpu: 2, memory: 1Gi, example.com/gpu: 1"),
		"small.yaml":   pod("small", "cpu: 1, memory: 1Gi"),
		"typo.yaml":    pod("typo", "memory: 4GB"),
		"hostile.yaml": pod(`"\e[2J"`, "cpu: -1"),
		"racks.yaml":   "apiVersion: headroom.dev/v1\nkind: Topology\nmetadata: {name: racks}\nspec: {cluster: {latency: 9us}, levels: [{nodeLabel: rack, latency: 2us}]}\n",
		"broken.yaml":  "apiVersion: v1\nkind: Node\nmetadata: {name: bad}\nstatus: {allocatable: {cpu: lots}}\n",

		"bare/sys/devices/system/cpu/online":                             "0-1\n",
		"bare/sys/devices/system/cpu/cpu0/topology/thread_siblings_list": "0-1\n",
		"bare/sys/devices/system/cpu/cpu1/topology/thread_siblings_list": "0-1\n",
		"bare/sys/devices/system/node/online":                            "0\n",
		"bare/sys/devices/system/node/node0/cpulist":                     "0-1\n",
		"bare/sys/devices/system/node/node0/meminfo":                     "Node 0 MemTotal: 8388608 kB\n",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func runCLI(t *testing.T, args string) programs.Result {
	t.Helper()
	return programs.Run(t, nil, "headroom", strings.Fields(args)...)
}

func TestCLIGivesOneAnswerFromFilesAndFromAServer(t *testing.T) {
	cliFolder(t)
	const from = " --from fleet.yaml --from bare --from racks.yaml"
	server := programs.Start(t, "headroom", strings.Fields("serve --data-dir data --http-address 127.0.0.1:0 --grpc-address 127.0.0.1:0 --in-cluster=false"+from)...)
	address := server.Await(`msg=serving http=(\S+)`)[0]

	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"nodes", 0, "n1099"},
		{"nodes -l rack=r7 -o yaml", 0, "name: n0079"},
		{"nodes -l rack=none", 0, "No nodes found"},
		{"nodes -l a=(", 2, "labelSelector"},
		{"node bare", 0, "NUMA node 0  2 CPUs, 8Gi"},
		{"node bare -o json", 0, `"onlineCpus": "0-1"`},
		{"node n0001", 0, "only its totals are known"},
		{"node no/such?node", 2, "no/such?node"},
		{"advise -f gpu.yaml", 0, "FITS: 1 pod on n0000"},
		{"advise -f gpu.yaml -o json", 0, "gpu.yaml: document 1 (Service front): skipped"},
		{"advise -f gpu.yaml --count 2", 3, "no place for 1 more"},
		{"advise -f gpu.yaml -f small.yaml --strategy pack", 0, "2 pods on n0000"},
		{"advise -f gpu.yaml -f small.yaml --strategy spread", 0, "2 pods on 2 nodes"},
		{"advise -f small.yaml --alternatives 0 -o json", 0, `"alternatives": []`},
		{"advise -f small.yaml --candidates n0007 --explain n0007", 0, "Explanation"},
		{"advise -f small.yaml --candidates bare", 3, "runs no kubelet"},
		{"advise --cpus 1 --memory 1Gi --candidates bare", 4, "MAY FAIL"},
		{"advise --cpus 9 --memory 1Gi", 3, "NO FIT"},
		{"advise --cpus 1", 0, "Burstable"},
		{"fits --cpus 3 --memory 1Gi --candidates n0001,n0002", 0, "room for 4 more"},
		{"fits --device example.com/gpu=2", 3, "no room"},
		{"fits --cpus 1 --memory 1Gi --candidates bare", 4, "no certain room"},
		{"topology", 0, "rack (110) > node (1101)"},
		{"topology racks --unit r0 --device example.com/gpu", 0, "├─ n0000  node   1      1"},
		{"topology racks --depth row", 2, "its levels are rack, node"},
		{"topology no/such?one", 2, "the fleet has racks, cluster"},
		{"topology lint", 1, "1 node: bare"},
		{"topology lint cluster", 0, "Nothing found"},
		{"get topologies", 0, "racks  Topology"},
		{"distance n0001 n0002", 0, "latency       2us"},
		{"distance -l rack=r7 -o json", 0, `"to": "n0079"`},
		{"distance -l rack", 2, "limit of 200"},
		{"distance --within bare", 0, "it has no devices"},
		{"distance --within bare gpu", 2, `"gpu" is not`},
	} {
		t.Run(c.args, func(t *testing.T) {
			local := runCLI(t, c.args+from)
			remote := runCLI(t, c.args+" --server "+address)
			if local.Code != c.code || !strings.Contains(local.Stdout+local.Stderr, c.want) {
				t.Errorf("got %+v, want exit %d with %q", local, c.code, c.want)
			}
			if diff := cmp.Diff(local, remote); diff != "" {
				t.Errorf("--from and --server differ: %s", diff)
			}
		})
	}

	t.Run("JSON and YAML are what REST answers", func(t *testing.T) {
		manifest, err := os.Open("small.yaml")
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.Post("http://"+address+"/v1/advice/manifest", "application/yaml", manifest)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		var want any
		if err := json.NewDecoder(response.Body).Decode(&want); err != nil {
			t.Fatal(err)
		}
		t.Setenv("HEADROOM_SERVER", "http://"+address+"/")
		for _, format := range []string{"json", "yaml"} {
			var got any
			err := yaml.Unmarshal([]byte(runCLI(t, "advise -f small.yaml -o "+format).Stdout), &got)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s: %v %s", format, err, diff)
			}
		}
	})
	t.Run("node names are completed", func(t *testing.T) {
		t.Setenv("HEADROOM_SERVER", address)
		if got := runCLI(t, "__complete node ba").Stdout; !strings.HasPrefix(got, "bare\n:") {
			t.Errorf("got %q", got)
		}
	})

	if code := server.Stop(syscall.SIGINT); code != 0 {
		t.Errorf("serve ended with %d", code)
	}
	if got := runCLI(t, "nodes --server "+address); got.Code != 1 || !strings.Contains(got.Stderr, "headroom serve") {
		t.Errorf("with the server gone: got %+v", got)
	}
}

func TestCLIRefusesBadInput(t *testing.T) {
	cliFolder(t)
	const serve = "serve --http-address 127.0.0.1:0 --grpc-address 127.0.0.1:0 --in-cluster=false --data-dir data "
	for args, want := range map[string]string{
		"advize":                          `did you mean "advise"`,
		"node":                            "the name of one node",
		"nodes -o xml":                    "table, json or yaml",
		"nodes --server ftp://u:SECRET@h": "--server: want HOST:PORT",
		"nodes --from missing":            "missing: no such file",
		"nodes --from broken.yaml":        `broken.yaml: document 1 (Node bad): status.allocatable.cpu: "lots"`,
		"nodes --from -":                  "standard input is empty",
		"nodes --node-name n":             "needs --from",

		"advise --from bare":                                 "give a workload",
		"advise --from bare small.yaml":                      "goes after -f",
		"advise --from bare -f missing":                      "missing: no such file",
		"advise --from bare -f bare":                         "has no file that ends in .json, .yaml or .yml",
		"advise --from bare -f /dev/zero":                    "limit of 8 MiB",
		"advise --from bare -f broken.yaml":                  "broken.yaml: holds no Pod",
		"advise --from bare -f typo.yaml":                    "typo.yaml: document 1 (Pod typo): spec.containers[0].resources.limits.memory",
		"advise --from bare -f hostile.yaml":                 `(Pod \x1b[2J)`,
		"advise --from - -f -":                               "only once",
		"advise --from bare -f small.yaml --cpus 1":          "not both",
		"advise --from bare -f small.yaml --count 0":         "--count",
		"advise --from bare -f small.yaml --count 100001":    "100",
		"advise --from bare -f small.yaml --strategy tight":  "least-numa, pack or spread",
		"advise --from bare -f small.yaml --align rack":      "pcie-root or single-numa",
		"advise --from bare -f small.yaml --alternatives -1": "--alternatives",
		"advise --from bare -f small.yaml --candidates=":     "--candidates",
		"advise --from bare -f small.yaml -o hostfile":       "--gang",
		"distance --from bare bare":                          "two or more nodes",
		"distance --from bare --within bare -l a":            "--within is about one node",
		"topology --from bare --align pcie-root":             "give a workload",
		"topology lint --from bare gone":                     `no topology "gone"`,
		"fits --from bare --memory 32GB":                     "--memory",

		serve + "--database-url postgres://u:SECRET@h:port/d": "the port is not a number",
		serve + "postgres://u:SECRET@h/d":                     "only flags",
		serve + "--http-address nowhere":                      "nowhere",
		serve + "--kubeconfig missing":                        "missing",
		serve + "--stale-after 0":                             "--stale-after",
		serve + "--from broken.yaml":                          "broken.yaml",
	} {
		t.Run(args, func(t *testing.T) {
			got := runCLI(t, args)
			if got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) ||
				strings.Count(got.Stderr, "\n") != 1 || strings.Contains(got.Stderr, "SECRET") {
				t.Errorf("got %+v, want exit 2 and one line with %q", got, want)
			}
		})
	}
}

func TestCLIReadsStandardInput(t *testing.T) {
	cliFolder(t)
	for file, args := range map[string]string{"gpu.yaml": "advise -f - --from fleet.yaml", "fleet.yaml": "advise -f gpu.yaml --from -"} {
		stdin, err := os.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		defer stdin.Close()
		if got := programs.Run(t, stdin, "headroom", strings.Fields(args)...); got.Code != 0 || !strings.HasPrefix(got.Stdout, "FITS: 1 pod on n0000") {
			t.Errorf("%s: got %+v", args, got)
		}
	}
}

func TestCLIStopsAtTheFirstInterrupt(t *testing.T) {
	cmd := exec.Command(programs.Path(t, "headroom"), "nodes", "--from", "-")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	process := programs.StartCommand(t, cmd)
	// More than a pipe holds, so the write ends only once the program is reading.
	if _, err := io.WriteString(stdin, strings.Repeat("# waiting\n", 200_000)); err != nil {
		t.Fatal(err)
	}
	if code := process.Stop(syscall.SIGINT); code != 1 || !strings.Contains(process.Log(), "interrupted") {
		t.Errorf("exit %d with %q", code, process.Log())
	}
}

func TestCLIHelpHasExamplesAndNoPassword(t *testing.T) {
	t.Setenv("HEADROOM_DATABASE_URL", "postgres://u:SECRET@h/d")
	t.Setenv("HEADROOM_SERVER", "http://u:SECRET@h")
	for _, command := range []string{"", "serve", "nodes", "node", "advise", "fits", "classes", "topology", "topology lint", "distance", "apply", "get", "delete"} {
		if got := runCLI(t, command+" --help"); got.Code != 0 || !strings.Contains(got.Stdout, "Examples:") || strings.Contains(got.Stdout, "SECRET") {
			t.Errorf("%s: got %+v", command, got)
		}
	}
}

func TestCLIKeepsAClassFromApplyToDelete(t *testing.T) {
	cliFolder(t)
	const class = "apiVersion: headroom.dev/v1\nkind: ResourceClass\nmetadata: {name: big}\n" +
		"spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [40G]}]}]}\n"
	server := programs.Start(t, "headroom", strings.Fields("serve --samples --data-dir data --http-address 127.0.0.1:0 --grpc-address 127.0.0.1:0 --in-cluster=false")...)
	t.Setenv("HEADROOM_SERVER", server.Await(`msg=serving http=(\S+)`)[0])
	last := ""
	for _, c := range []struct {
		args, stdin string
		code        int
		want        string
	}{
		{"apply -f - --dry-run", class, 0, "sample-gpu-2  nvidia.com/gpu  gpu7  memory=80Gi"},
		{"apply -f - --dry-run --from fleet.yaml", class, 0, `no device has the key "memory"`},
		{"apply -f - --from fleet.yaml", class, 2, "needs --dry-run"},
		{"apply -f -", strings.Replace(class, "Gt", "Over", 1), 2, "standard input: document 1 (ResourceClass big): spec.resourceSelector[0].matchExpressions[0].operator"},
		{"apply -f -", class, 0, "created  1         16 devices on 2 nodes"},
		{"get classes", "", 0, "memory Gt 40G"},
		{"get class big -o yaml", "", 0, "kind: ResourceClass"},
		{"apply -f -", "the last output", 0, "unchanged"},
		{"get class big -o deviceclass", "", 0, "kind: DeviceClass"},
		{"apply -f -", "the last output", 0, "DeviceClass  created"},
		{"classes", "", 0, "big: 16 with nvidia.com/gpu"},
		{"classes nvidia.com/gpu", "", 0, "ml         6"},
		{"advise --cpus 8 --memory 1Gi --class big=2", "", 0, "limits of container app: nvidia.com/gpu=2"},
		{"fits --class big=4", "", 0, "room for 1 more"},
		{"delete class big", "", 0, "deleted"},
		{"get resourceclass big --revisions", "", 0, "deleted"},
		{"get gadget", "", 2, "is not class"},
	} {
		got := programs.Run(t, strings.NewReader(strings.Replace(c.stdin, "the last output", last, 1)), "headroom", strings.Fields(c.args)...)
		last = got.Stdout
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("%s: got %+v, want exit %d with %q", c.args, got, c.code, c.want)
		}
	}
}

func TestCLIPlacesAGangForALauncher(t *testing.T) {
	cliFolder(t)
	// Each node has room for two of these, and each rack has ten nodes.
	const gang = "advise --from fleet.yaml --from racks.yaml --cpus 4 --memory 1Gi "
	for _, c := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"--count 20 --require-level rack", 0, "units used: rack (1) > node (10)", ""},
		{"--count 3 --gang --candidates n0001,n0020,n0021 -o hostfile", 0, "n0020 slots=2\nn0021 slots=1\n", "totals alone"},
		{"--count 2 --running 0=n0555 -o affinity", 0, `values: ["n0555"]}] # ranks 0-1`, ""},
		{"--count 21 --max-latency 2us", 3, "most that fit  20 pods", ""},
		{"--count 21 --require-level rack -o hostfile", 3, "", "most that fit  20 pods"},
		{"--count 2 --require-level row", 2, "", "rack, node"},
	} {
		got := runCLI(t, gang+c.args)
		if got.Code != c.code || !strings.Contains(got.Stdout, c.stdout) || (got.Stdout == "") != (c.stdout == "") || !strings.Contains(got.Stderr, c.stderr) {
			t.Errorf("got %+v, want %+v", got, c)
		}
	}
}
