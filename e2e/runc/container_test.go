//go:build linux

package runc

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/opencontainers/runc/types"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/headroom/headroom/e2e/internal/programs"
)

const heldBytes = 16 << 20

// container is run by runc with its defaults for the state folder and cgroups.
type container struct {
	t  *testing.T
	id string
}

// startContainer runs the host's shell, which fills some memory under a CPU
// quota, and then pauses it so that its counters stand still. No cpus means all.
func startContainer(t *testing.T, name, cpus string) container {
	t.Helper()
	c := container{t, fmt.Sprintf("headroom-test-%d-%s", os.Getpid(), name)}
	bundle := t.TempDir()
	script := fmt.Sprintf(`held=$(head -c %d /dev/zero | tr '\0' x); echo ready; sleep 300; echo "$held" >/dev/null`, heldBytes)
	spec, err := json.Marshal(shellSpec(script, cpus))
	err = errors.Join(
		err,
		os.Mkdir(filepath.Join(bundle, "root"), 0o755),
		os.WriteFile(filepath.Join(bundle, "config.json"), spec, 0o644),
	)
	if err != nil {
		t.Fatal(err)
	}
	process := programs.StartCommand(t, exec.Command("runc", "run", "--bundle", bundle, c.id))
	t.Cleanup(c.remove)
	process.Await("ready")
	c.runc("pause")
	return c
}

// shellSpec describes a container that runs a script in the host's shell.
func shellSpec(script, cpus string) specs.Spec {
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
	}
	for _, folder := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(folder); err == nil {
			mounts = append(mounts, specs.Mount{Destination: folder, Type: "bind", Source: folder, Options: []string{"rbind", "ro"}})
		}
	}
	return specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "root", Readonly: true},
		Mounts:  mounts,
		Process: &specs.Process{Args: []string{"sh", "-c", script}, Cwd: "/", Env: []string{"PATH=/usr/bin:/bin"}},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.MountNamespace},
				{Type: specs.PIDNamespace},
				{Type: specs.NetworkNamespace},
				{Type: specs.IPCNamespace},
			},
			Resources: &specs.LinuxResources{
				CPU: &specs.LinuxCPU{Cpus: cpus, Quota: new(int64(5_000)), Period: new(uint64(20_000))},
			},
		},
	}
}

func (c container) remove() { c.runc("delete", "--force") }

func (c container) runc(args ...string) []byte {
	c.t.Helper()
	output, err := exec.Command("runc", append(args, c.id)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		c.t.Fatalf("runc %s: %v: %s", args, err, exit.Stderr)
	} else if err != nil {
		c.t.Fatal(err)
	}
	return output
}

// statistics returns what "runc events --stats" prints. Times are in nanoseconds, and CPUSet is empty on cgroup v2.
func (c container) statistics() types.Stats {
	c.t.Helper()
	var stats types.Stats
	if err := json.Unmarshal(c.runc("events", "--stats"), &types.Event{Data: &stats}); err != nil {
		c.t.Fatal(err)
	}
	return stats
}

// residentBytes adds up the counters of cgroup v1 and v2. A host has only one of the two pairs.
func residentBytes(stats types.Stats) float64 {
	raw := stats.Memory.Raw
	return float64(raw["total_rss"] + raw["total_cache"] + raw["anon"] + raw["file"])
}
