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

	"github.com/headroom/headroom/e2e/internal/programs"
)

const heldBytes = 16 << 20

// container is run by runc with its defaults for the state folder and cgroups.
type container struct {
	t  *testing.T
	id string
}

type object = map[string]any

// startContainer runs the host's shell, which fills some memory under a CPU
// quota, and then pauses it so that its counters stand still. No cpus means all.
func startContainer(t *testing.T, name, cpus string) container {
	t.Helper()
	c := container{t, fmt.Sprintf("headroom-test-%d-%s", os.Getpid(), name)}
	bundle := t.TempDir()
	mounts := []object{{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}}
	for _, folder := range []string{"/bin", "/lib", "/lib64", "/usr"} {
		if _, err := os.Stat(folder); err == nil {
			mounts = append(mounts, object{"destination": folder, "type": "bind", "source": folder, "options": []string{"rbind", "ro"}})
		}
	}
	script := fmt.Sprintf(`held=$(head -c %d /dev/zero | tr '\0' x); echo ready; sleep 300; echo "$held" >/dev/null`, heldBytes)
	spec, err := json.Marshal(object{
		"ociVersion": "1.0.2", "root": object{"path": "root", "readonly": true}, "mounts": mounts,
		"process": object{"args": []string{"sh", "-c", script}, "cwd": "/", "env": []string{"PATH=/usr/bin:/bin"}},
		"linux": object{
			"namespaces": []object{{"type": "mount"}, {"type": "pid"}, {"type": "network"}, {"type": "ipc"}},
			"resources":  object{"cpu": object{"cpus": cpus, "quota": 5_000, "period": 20_000}},
		},
	})
	if err := errors.Join(err, os.Mkdir(filepath.Join(bundle, "root"), 0o755), os.WriteFile(filepath.Join(bundle, "config.json"), spec, 0o644)); err != nil {
		t.Fatal(err)
	}
	process := programs.StartCommand(t, exec.Command("runc", "run", "--bundle", bundle, c.id))
	t.Cleanup(c.remove)
	process.Await("ready")
	c.runc("pause")
	return c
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

// statistics is part of what "runc events --stats" prints. Times are in nanoseconds.
type statistics struct {
	CPU struct {
		Usage      struct{ Total float64 }
		Throttling struct{ ThrottledTime float64 }
	}
	// CPUSet is empty on cgroup v2.
	CPUSet struct{ CPUs []int }
	Memory struct{ Raw map[string]float64 }
}

func (c container) statistics() statistics {
	c.t.Helper()
	var event struct{ Data statistics }
	if err := json.Unmarshal(c.runc("events", "--stats"), &event); err != nil {
		c.t.Fatal(err)
	}
	return event.Data
}

// residentBytes uses the names of cgroup v1 and v2; only one pair is there.
func (s statistics) residentBytes() float64 {
	raw := s.Memory.Raw
	return raw["total_rss"] + raw["total_cache"] + raw["anon"] + raw["file"]
}
