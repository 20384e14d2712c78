package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
)

var exporterCapture = filepath.Join(programs.Root(), "e2e", "testdata", "cgroupv2-systemd.tar.gz")

func runExporter(t *testing.T, args ...string) programs.Result {
	t.Helper()
	return programs.Run(t, nil, "headroom-exporter", args...)
}

func metricsOnce(t *testing.T, args ...string) scrape.Page {
	t.Helper()
	result := runExporter(t, append(args, "--once")...)
	if result.Code != 0 {
		t.Fatalf("%v: exit %d: %s", args, result.Code, result.Stderr)
	}
	return scrape.Page(result.Stdout)
}

func serveMetrics(t *testing.T, args ...string) (exporter *programs.Process, address string) {
	t.Helper()
	exporter = programs.Start(t, "headroom-exporter", append(args, "--web.listen-address", "127.0.0.1:0", "--state-dir", t.TempDir())...)
	return exporter, exporter.Await(`msg=serving address=(\S+)`)[0]
}

// replaceFile changes a file in one step.
func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

func TestExporterSatisfiesPromtool(t *testing.T) {
	promtool := programs.Tool(t, "promtool", "prometheus")
	_, address := serveMetrics(t, "--from", exporterCapture, "--resources", "ssd:2", "--aggregator", "127.0.0.1:1")
	everyMetric, err := os.ReadFile(filepath.Join(programs.Root(), "exporter", "internal", "metrics", "testdata", "node.prom"))
	if err != nil {
		t.Fatal(err)
	}
	for name, page := range map[string]scrape.Page{
		"this host":    metricsOnce(t),
		"a capture":    metricsOnce(t, "--from", exporterCapture),
		"a scrape":     scrape.Get(t, address),
		"every metric": scrape.Page(everyMetric),
	} {
		check := exec.Command(promtool, "check", "metrics")
		check.Stdin = strings.NewReader(string(page))
		if output, err := check.CombinedOutput(); err != nil || len(output) > 0 || len(page.Lines("headroom_numa_cpus")) == 0 {
			t.Errorf("%s, of %d bytes: %v\n%s", name, len(page), err, output)
		}
	}
}

func TestExporterCanLeaveOutOwners(t *testing.T) {
	_, address := serveMetrics(t, "--from", exporterCapture, "--owner-metrics=none")
	with := metricsOnce(t, "--from", exporterCapture)
	if !strings.Contains(string(with), "telco") {
		t.Fatalf("by default owners have no series:\n%s", with)
	}
	const owners = "headroom_container_info"
	for _, flag := range []string{"--owner-metrics", "--owner-metrics=true", "--owner-metrics=all"} {
		if all := metricsOnce(t, "--from", exporterCapture, flag).Lines(owners); len(all) <= len(with.Lines(owners)) {
			t.Errorf("%s names no more owners than the default: %q", flag, all)
		}
	}
	for _, without := range []scrape.Page{scrape.Get(t, address), metricsOnce(t, "--from", exporterCapture, "--owner-metrics=false")} {
		if named := without.Lines(`.*(pod=|telco)`); len(named) > 0 {
			t.Errorf("owners are named in %q", named)
		}
		const totals = "headroom_(numa|shared_pool|kubelet)_"
		if diff := cmp.Diff(with.Lines(totals), without.Lines(totals)); diff != "" {
			t.Errorf("the totals changed (-with +without):\n%s", diff)
		}
	}
}

// account is every series that does not depend on when and how fast the node was read.
func account(page scrape.Page) []string {
	return slices.DeleteFunc(page.Lines("headroom_"), regexp.MustCompile(`^headroom_source_(duration|last_success)`).MatchString)
}

// archiveText is the names, links and contents of all that a tar.gz holds.
func archiveText(t *testing.T, archive string) string {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return text.String()
		}
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(&text, header.Name, header.Linkname)
		if _, err := io.Copy(&text, files); err != nil {
			t.Fatal(err)
		}
	}
}

func TestExporterCaptureTellsTheSameWithoutSecrets(t *testing.T) {
	t.Setenv("SOME_TOKEN", plantedSecret)
	live := append(startLabHost(t).flags(), "--resources", "ssd:2", "--label", "rack=r7")
	want := account(metricsOnce(t, live...))

	path := filepath.Join(t.TempDir(), "saved.tar.gz")
	if err := os.WriteFile(path, []byte("an earlier capture"), 0o644); err != nil {
		t.Fatal(err)
	}
	if result := runExporter(t, append(live, "capture", "-o", path)...); result != (programs.Result{}) {
		t.Fatalf("capture: %+v", result)
	}
	if diff := cmp.Diff(want, account(metricsOnce(t, "--from", path))); diff != "" {
		t.Errorf("-live +capture:\n%s", diff)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("others may read the capture: %v, %v", info, err)
	}
	text := archiveText(t, runExporter(t, append(live, "capture")...).Stdout)
	if !strings.Contains(text, "telco") || !strings.Contains(text, "r7") || strings.Contains(text, plantedSecret) {
		t.Errorf("the capture lacks a name or label, or holds the secret:\n%s", text)
	}
}

func TestExporterAnonymizesNamesAndKeepsFigures(t *testing.T) {
	names := regexp.MustCompile(`telco|-lab|"lab"|helper|"pinned"|"setup"`)
	owner := regexp.MustCompile(`\b(namespace|pod|container|node_name)="[^"]*"`)
	figures := func(page scrape.Page) []string {
		return slices.Sorted(slices.Values(account(scrape.Page(owner.ReplaceAllString(string(page), "$1")))))
	}
	for name, args := range map[string][]string{"live": startLabHost(t).flags(), "from a capture": {"--from", exporterCapture}} {
		archive := runExporter(t, append(args, "capture", "--anonymize")...).Stdout
		if left := names.FindAllString(archiveText(t, archive), -1); len(left) > 0 {
			t.Errorf("%s: these names are left: %q", name, left)
		}
		replay := programs.Run(t, strings.NewReader(archive), "headroom-exporter", "--from", "-", "--once")
		if diff := cmp.Diff(figures(metricsOnce(t, args...)), figures(scrape.Page(replay.Stdout))); diff != "" {
			t.Errorf("%s: -original +anonymized:\n%s%s", name, diff, replay.Stderr)
		}
	}
}

func enterBadFiles(t *testing.T) {
	whole, err := os.ReadFile(exporterCapture)
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"junk": "junk", "good.tgz": string(whole), "cut.tgz": string(whole[:len(whole)/2]),
		"typo.yaml":    "resources:\n- {name: ssd, scalar: 1, numa: 0}\n",
		"plain.yaml":   "basic_auth_users: {alice: hunter2}\n",
		"jumbled.yaml": "basic_auth_users: hunter2\ntls: on\n",
	} {
		replaceFile(t, name, content)
	}
}

func TestExporterRefusesBadInput(t *testing.T) {
	enterBadFiles(t)
	t.Setenv("HEADROOM_WEB_LISTEN_ADDRESS", "127.0.0.1:0")
	for args, want := range map[string]string{
		"--nope":                          "unknown flag: --nope",
		"captur":                          `did you mean "capture"?`,
		"--owner-metrics false":           "--flag=false",
		"--owner-metrics all":             "write --owner-metrics=all",
		"--owner-metrics=some":            "want exclusive, all or none",
		"--from missing":                  "missing: no such file",
		"--from junk":                     "junk: not a capture",
		"--from cut.tgz":                  "cut.tgz: the archive is cut short",
		"--from good.tgz --from good.tgz": "one node",
		"--from good.tgz --root /":        "--root is for a live host",
		"--root .":                        "not the root of a Linux host",
		"--node-name a/b":                 `--node-name: "a/b"`,
		"--label rack":                    `--label: "rack" is not key=value`,
		"--label a=1,a=2":                 `"a" is both "1" and "2"`,
		"--resources fpga:{a":             "closing }",
		"--resources-file missing":        "missing: no such file",
		"--resources-file typo.yaml":      `typo.yaml: line 2: resources[0]: unknown field "numa"`,
		"--web.listen-address 19410":      "not HOST:PORT",
		"--web.config.file missing":       "missing: no such file",
		"--web.config.file plain.yaml":    "bcrypt",
		"--web.config.file jumbled.yaml":  "line 2: field tls not found",
		"--kube-token-file junk":          "need --kubelet-url or --kube-api-url",
		"capture -o missing/x.tgz":        "cannot create missing/x.tgz",
		"capture -o .":                    "is a directory",
		"capture --from junk -o good.tgz": "junk: not a capture",

		"--aggregator http://alice:hunter2@127.0.0.1:1":         "HOST:PORT with no scheme",
		"--aggregator 127.0.0.1:1 --state-dir junk":             "state folder",
		"--kubelet-url https://alice:hunter2@127.0.0.1:1":       "no user or password",
		"--kubelet-url https://127.0.0.1:1 --kube-ca-file junk": "junk holds no PEM certificate",
	} {
		got := runExporter(t, strings.Fields(args)...)
		if got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) || strings.Count(got.Stderr, "\n") != 1 || strings.Contains(got.Stderr, "hunter2") {
			t.Errorf("%s: %+v; want exit 2 and one line with %q", args, got, want)
		}
	}
	metricsOnce(t, "--from", "good.tgz") // The failed capture has left it whole.
}

func TestExporterFlagsHaveVariables(t *testing.T) {
	enterBadFiles(t)
	// Each value is refused, in words that show it was read.
	const end = " --web.listen-address nowhere"
	const pushing = "--aggregator 127.0.0.1:1 --state-dir state --web.listen-address 127.0.0.1:0"
	cases := map[string]struct{ value, args string }{
		"aggregator": {"junk", "--web.listen-address 127.0.0.1:0"}, "state-dir": {"junk", "--aggregator 127.0.0.1:1 --web.listen-address 127.0.0.1:0"},
		"web.listen-address": {"junk", "--web.config.file junk"}, "web.config.file": {"junk", "--aggregator junk"},
		"from": {"junk", end}, "root": {"junk", end}, "node-name": {"a/b", end}, "label": {"junk", end},
		"resources": {"junk", end}, "resources-file": {"junk", end}, "log-level": {"junk", end}, "log-format": {"junk", end},
		"dcgm-url": {"junk", end}, "kubelet-url": {"junk", end}, "kube-api-url": {"junk", end}, "kube-token-file": {"junk", end}, "kube-ca-file": {"junk", end},
		"kubelet-dir": {"junk", "--from good.tgz" + end}, "kubelet-insecure-tls": {"true", "--from good.tgz" + end},
		"kubelet-configz-only": {"true", "--from good.tgz" + end},
		"aggregator-tls":       {"junk", end}, "aggregator-ca-file": {"junk", pushing}, "aggregator-token-file": {"absent", pushing}, "spool-size": {"junk", end},
		"aggregator-cert-file": {"junk", pushing}, "aggregator-key-file": {"junk", pushing}, "aggregator-server-name": {"no name", pushing},
		"once": {"junk", end}, "pprof": {"junk", end}, "owner-metrics": {"junk", end}, "anonymize": {"junk", "capture"}, "output-file": {".", "capture"},
	}
	help := runExporter(t, "--help").Stdout + runExporter(t, "capture", "--help").Stdout
	flags := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w.-]+)`).FindAllStringSubmatch(help, -1) {
		flags[match[1]] = true
	}
	delete(flags, "help")
	delete(flags, "version")
	if len(flags) != len(cases) {
		t.Fatalf("--help has %d flags and this test %d: %v", len(flags), len(cases), flags)
	}
	for flag := range flags {
		t.Run(flag, func(t *testing.T) {
			args := strings.Fields(cases[flag].args)
			byFlag := runExporter(t, append(args, "--"+flag+"="+cases[flag].value)...)
			variable := "HEADROOM_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(flag))
			t.Setenv(variable, cases[flag].value)
			byVariable := runExporter(t, args...)
			byVariable.Stderr = strings.Replace(byVariable.Stderr, variable+": ", "", 1)
			if byFlag != byVariable || byFlag.Code != 2 || strings.Contains(byFlag.Stderr, "nowhere") {
				t.Errorf("the flag gives %+v and %s gives %+v", byFlag, variable, byVariable)
			}
		})
	}
}
