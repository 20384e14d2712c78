package gather

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/collector/internal/kubeletconfig"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
)

// findKubelet notices by its socket that the kubelet has restarted. The configuration is read again only then, since
// its files may be edited long before the kubelet restarts and reads them.
func (g *Gatherer) findKubelet(r *reading) {
	// This step has a timeout like a source, but the snapshot does not list it.
	const step = "kubelet_process"
	known := g.kubelet
	found := readSource(r, step, func(context.Context) (kubeletRun, error) {
		if !known.started.IsZero() && g.socketTime(known.dir).Equal(known.started) {
			return known, nil
		}
		found := kubeletRun{dir: cmp.Or(g.KubeletDir, DefaultKubeletDir)}
		found.flags = kubeletconfig.FindFlags(g.Root, found.dir)
		if dir, given := found.flags.Path("root-dir"); given && g.KubeletDir == "" {
			found.dir = dir
		}
		found.started = g.socketTime(found.dir)
		return found, nil
	})
	if r.errors[step] == nil {
		g.kubelet = found
	}
	delete(r.errors, step)
	g.kubelet.dir = cmp.Or(g.kubelet.dir, g.KubeletDir, DefaultKubeletDir)
	if g.kubelet.started.IsZero() || !g.kubelet.started.Equal(known.started) {
		g.configz.at = time.Time{}
		g.config.at = time.Time{}
	}
}

func (g *Gatherer) socketTime(kubeletDir string) time.Time {
	info, err := fs.Stat(g.Root, path.Join(kubeletDir, podresources.SocketFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (g *Gatherer) readConfig(r *reading) *kubeletconfig.Config {
	if served := g.configz.get(r, source.Configz, forever, g.Services.Configz); served != nil {
		r.record(source.KubeletConfig, 0, g.Failures[source.KubeletConfig])
		return served
	}
	kubelet := g.kubelet
	return g.config.get(r, source.KubeletConfig, forever, func(context.Context) (*kubeletconfig.Config, error) {
		return kubeletconfig.Read(g.Root, kubelet.dir, kubelet.flags)
	})
}

// stateFiles are the contents of the resource managers' files at one moment.
type stateFiles struct{ cpu, memory, devices []byte }

func (f stateFiles) equal(other stateFiles) bool {
	return bytes.Equal(f.cpu, other.cpu) && bytes.Equal(f.memory, other.memory) && bytes.Equal(f.devices, other.devices)
}

// readGrants calls List between two equal readings of the state files. Otherwise a new pod's entry, which List does
// not yet have, would be taken for the entry of a dead pod.
func (g *Gatherer) readGrants(r *reading, facts *account.Facts, socket string) {
	const attempts = 3
	dir := g.kubelet.dir
	load := func(name, file string) []byte {
		return readSource(r, name, func(context.Context) ([]byte, error) { return source.ReadFile(g.Root, path.Join(dir, file)) })
	}
	loadAll := func() stateFiles {
		return stateFiles{
			load(source.CPUManager, checkpoint.CPUFile),
			load(source.MemoryManager, checkpoint.MemoryFile),
			load(source.DeviceManager, checkpoint.DeviceFile),
		}
	}
	files := loadAll()
	for range attempts {
		facts.List = readSource(r, source.PodResources, func(ctx context.Context) (*podresources.List, error) {
			return g.Services.List(ctx, socket)
		})
		before := files
		files = loadAll()
		if facts.List == nil || files.equal(before) {
			break
		}
	}
	facts.CPUs = g.cpuState.parse(r, source.CPUManager, path.Join(dir, checkpoint.CPUFile), files.cpu, checkpoint.ParseCPUs)
	facts.Memory = g.memoryState.parse(r, source.MemoryManager, path.Join(dir, checkpoint.MemoryFile), files.memory, checkpoint.ParseMemory)
	facts.Devices = g.deviceState.parse(r, source.DeviceManager, path.Join(dir, checkpoint.DeviceFile), files.devices, checkpoint.ParseDevices)
	allocated := load(source.AllocatedPods, checkpoint.AllocatedFile)
	facts.Allocated = g.allocatedState.parse(r, source.AllocatedPods, path.Join(dir, checkpoint.AllocatedFile), allocated, checkpoint.ParseAllocated)
}

// parsedFile is the last content of a state file that could be parsed. It keeps only a hash of the file's bytes, which
// can hold a container's environment.
type parsedFile[State any] struct {
	hash  uint64
	state *State
}

var fileHashSeed = maphash.MakeSeed()

// parse returns the state in data, or nil if the source has failed. It calls parser only if data has changed.
func (f *parsedFile[State]) parse(r *reading, name, file string, data []byte, parser func([]byte) (*State, error)) *State {
	if r.errorOf(name) != nil {
		return nil
	}
	hash := maphash.Bytes(fileHashSeed, data)
	if f.state != nil && f.hash == hash {
		return f.state
	}
	start := time.Now()
	state, err := parser(data)
	if err != nil {
		r.record(name, time.Since(start), fmt.Errorf("%s: %w", file, err))
		return nil
	}
	r.record(name, time.Since(start), nil)
	f.hash = hash
	f.state = state
	return state
}

// noteDeviceChanges remembers when the allocatable devices last changed. The Node object and NVML change soon after.
func (g *Gatherer) noteDeviceChanges(now *podresources.Allocatable) {
	if now == nil {
		return
	}
	sameSlot := func(a, b grant.Device) bool { return a.Slot == b.Slot }
	if g.lastAllocatable != nil && !slices.EqualFunc(now.Devices, g.lastAllocatable.Devices, sameSlot) {
		g.devicesChangedAt = time.Now()
	}
	g.lastAllocatable = now
}
