package gather

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"path"
	"time"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/checkpoint"
	"github.com/headroom/headroom/collector/internal/podresources"
	"github.com/headroom/headroom/collector/internal/source"
)

// largeFileBytes is the size above which the Device Manager's file is streamed, and not held in memory.
const largeFileBytes = 1 << 20

var deviceFile = path.Join(DefaultKubeletDir, checkpoint.DeviceFile)

// stateFile is one of the kubelet's state files at one moment.
type stateFile struct {
	path string
	// version is the file's content. For a large file it is the size and the time of the last change.
	version []byte
	isLarge bool
}

// stateFiles are the resource managers' files at one moment.
type stateFiles struct{ cpu, memory, devices stateFile }

func (f stateFiles) equal(other stateFiles) bool {
	return bytes.Equal(f.cpu.version, other.cpu.version) &&
		bytes.Equal(f.memory.version, other.memory.version) &&
		bytes.Equal(f.devices.version, other.devices.version)
}

func (g *Gatherer) loadStateFile(r *reading, name, file string) stateFile {
	return readSource(r, name, func(context.Context) (stateFile, error) {
		if file == deviceFile {
			info, err := fs.Stat(g.Root, file)
			if err == nil && info.Size() > largeFileBytes {
				return stateFile{path: file, version: fmt.Append(nil, info.Size(), info.ModTime().UnixNano()), isLarge: true}, nil
			}
		}
		content, err := source.ReadFile(g.Root, file)
		return stateFile{path: file, version: content}, err
	})
}

// readGrants calls List between two equal readings of the state files. Otherwise a new pod's entry, which List does
// not yet have, would be taken for the entry of a dead pod.
func (g *Gatherer) readGrants(r *reading, facts *account.Facts, socket string) {
	const attempts = 3
	loadAll := func() stateFiles {
		return stateFiles{
			cpu:     g.loadStateFile(r, source.CPUManager, path.Join(g.kubelet.dir, checkpoint.CPUFile)),
			memory:  g.loadStateFile(r, source.MemoryManager, path.Join(g.kubelet.dir, checkpoint.MemoryFile)),
			devices: g.loadStateFile(r, source.DeviceManager, deviceFile),
		}
	}
	files := loadAll()
	for range attempts {
		if files.devices.isLarge {
			// The content is read now, so that the second reading also shows whether the content is still current.
			g.parseDevices(r, files.devices)
		}
		facts.List = readSource(r, source.PodResources, func(ctx context.Context) (*podresources.List, error) {
			return g.Services.List(ctx, socket)
		})
		before := files
		files = loadAll()
		if facts.List == nil || files.equal(before) {
			break
		}
	}
	facts.CPUs = g.cpuState.parse(r, source.CPUManager, files.cpu, checkpoint.ParseCPUs)
	facts.Memory = g.memoryState.parse(r, source.MemoryManager, files.memory, checkpoint.ParseMemory)
	facts.Devices = g.parseDevices(r, files.devices)
	allocated := g.loadStateFile(r, source.AllocatedPods, path.Join(g.kubelet.dir, checkpoint.AllocatedFile))
	facts.Allocated = g.allocatedState.parse(r, source.AllocatedPods, allocated, checkpoint.ParseAllocated)
}

func (g *Gatherer) parseDevices(r *reading, file stateFile) *checkpoint.Devices {
	return g.deviceState.parse(r, source.DeviceManager, file, func(content []byte) (*checkpoint.Devices, error) {
		if !file.isLarge {
			return checkpoint.ParseDevices(bytes.NewReader(content))
		}
		opened, err := g.Root.Open(file.path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		return checkpoint.ParseDevices(bufio.NewReaderSize(opened, 64<<10))
	})
}

// parsedFile is the last content of a state file that could be parsed. It keeps only a hash of the file's bytes, which
// can hold a container's environment.
type parsedFile[State any] struct {
	hash  uint64
	state *State
}

var fileHashSeed = maphash.MakeSeed()

// parse returns the state in a file, or nil if the source has failed. It calls parser only if the file has changed.
func (f *parsedFile[State]) parse(r *reading, name string, file stateFile, parser func([]byte) (*State, error)) *State {
	if r.errorOf(name) != nil {
		return nil
	}
	hash := maphash.Bytes(fileHashSeed, file.version)
	if f.state != nil && f.hash == hash {
		return f.state
	}
	start := time.Now()
	state, err := parser(file.version)
	if err != nil {
		r.record(name, time.Since(start), fmt.Errorf("%s: %w", file.path, err))
		return nil
	}
	r.record(name, time.Since(start), nil)
	f.hash = hash
	f.state = state
	return state
}
