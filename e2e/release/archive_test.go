//go:build release

// Package release uses what 'make image' and 'make dist' have written, as a user would. 'make test-release' runs it.
package release

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
)

var (
	distDir  = filepath.Join(programs.Root(), "dist")
	platform = runtime.GOOS + "-" + runtime.GOARCH
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run runs a program in a folder, and returns its standard output.
func run(t *testing.T, folder string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = folder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args, err, output, &stderr)
	}
	return string(output)
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
}

// adviseWith starts an aggregator and an exporter from a folder of programs, and asks where a pod would start.
func adviseWith(t *testing.T, bin string) {
	t.Helper()
	elsewhere := t.TempDir()
	start := func(program string, args ...string) *programs.Process {
		cmd := exec.Command(filepath.Join(bin, program), args...)
		cmd.Dir = elsewhere
		return programs.StartCommand(t, cmd)
	}
	server := start("headroom", "serve", "--samples", "--database-url", database.Start(t, "").URL(), "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0")
	addresses := server.Await(`msg=serving http=(\S+) grpc=(\S+)`)
	start("headroom-exporter", "--node-name", "this-host", "--aggregator", addresses[1], "--state-dir", elsewhere, "--web.listen-address", "127.0.0.1:0")

	ask := func(args ...string) string {
		return run(t, elsewhere, slices.Concat([]string{filepath.Join(bin, "headroom")}, args, []string{"--server", addresses[0]})...)
	}
	wantIn(t, ask("advise", "--cpus", "8", "--memory", "32Gi", "--device", "nvidia.com/gpu=2"), "FITS: 1 pod on sample-gpu")
	programs.Eventually(t, func() error {
		if nodes := ask("nodes"); !strings.Contains(nodes, "this-host") {
			return fmt.Errorf("the exporter has not reported: %s", nodes)
		}
		return nil
	})
}

func TestProgramsFromTheArchive(t *testing.T) {
	folder := t.TempDir()
	run(t, distDir, "shasum", "--check", "SHA256SUMS")
	run(t, folder, "tar", "-xzf", filepath.Join(distDir, "headroom-"+platform+".tar.gz"))
	adviseWith(t, filepath.Join(folder, "headroom-"+platform))
}

func TestProgramsInstalledFromAGitURL(t *testing.T) {
	folder := t.TempDir()
	// The repository has the checkout's files as they are now, less those that Git ignores.
	origin := filepath.Join(folder, "origin.git")
	run(t, folder, "git", "init", "--bare", origin)
	git := []string{"git", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com"}
	run(t, programs.Root(), append(git, "add", "--all")...)
	run(t, programs.Root(), append(git, "commit", "--message", "Test")...)
	run(t, folder, "git", "clone", "file://"+origin, "clone")
	run(t, folder, "make", "-C", "clone", "install", "PREFIX="+folder)
	check(t, os.RemoveAll(filepath.Join(folder, "clone")))

	adviseWith(t, filepath.Join(folder, "bin"))
	wantIn(t, run(t, folder, "bin/kubectl-headroom", "--help"), "kubectl headroom")
}

func TestTheOtherPackages(t *testing.T) {
	folder := t.TempDir()
	pluginArchive := "kubectl-headroom-" + platform + ".tar.gz"
	run(t, folder, "tar", "-xzf", filepath.Join(distDir, pluginArchive))
	wantIn(t, run(t, folder, "./kubectl-headroom", "--help"), "kubectl headroom")

	var manifest struct {
		Spec struct {
			Platforms []struct{ URI, SHA256 string }
		}
	}
	check(t, yaml.Unmarshal([]byte(run(t, distDir, "cat", "headroom.krew.yaml")), &manifest))
	entry := manifest.Spec.Platforms[0]
	wantIn(t, run(t, distDir, "cat", "SHA256SUMS"), entry.SHA256+"  "+path.Base(entry.URI))

	charts, _ := filepath.Glob(filepath.Join(distDir, "headroom-*.tgz"))
	wantIn(t, run(t, folder, programs.Tool(t, "helm", "kubernetes-helm, on conda-forge"), "template", "headroom", charts[0]), "kind: DaemonSet")
	wantIn(t, run(t, distDir, "cat", "headroom.cdx.json"),
		"pkg:golang/github.com/jackc/pgx", "pkg:golang/github.com/NVIDIA/go-nvml", "pkg:golang/github.com/grafana/grafana-plugin-sdk-go")

	plugin, err := zip.OpenReader(filepath.Join(distDir, "headroom-capacity-datasource.zip"))
	check(t, err)
	defer plugin.Close()
	_, err = fs.Stat(plugin, "headroom-capacity-datasource/plugin.json")
	check(t, err)
}
