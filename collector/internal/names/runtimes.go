package names

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/source"
)

const (
	runcDir       = "run/runc"
	dockerRuncDir = "run/docker/runtime-runc/moby"
	containerdDir = "run/containerd/runc"
	dockerDir     = "var/lib/docker/containers"
	stateFile     = "state.json"
	dockerFile    = "config.v2.json"
)

// Runtimes lists the containers that runc has started, for a user, for Docker or for containerd.
type Runtimes struct {
	Containers []Running
	// Folders are the folders to watch for containers that start or stop.
	Folders []string
}

// Running is a container as runc's state describes it.
type Running struct {
	ID, Runtime string
	// Name is the name that the user gave the container. It is empty for a pause container.
	Name string
	// Pod is empty outside Kubernetes.
	Pod Pod
	// Cgroup is the container's path below the root of the cpuset hierarchy.
	Cgroup string
	// ControllerPaths has the container's path under each cgroup v1 controller where that path differs from Cgroup.
	ControllerPaths map[string]string
}

type dockerConfig struct{ Name string }

// RuntimeReader reads runc's state. It parses a file again only when the file has changed. The zero value is ready.
type RuntimeReader struct{ parsed map[fileVersion]Running }

type fileVersion struct {
	file     string
	modified time.Time
}

// stateDir is a folder in which runc keeps the state of one runtime's containers.
type stateDir struct{ path, runtime string }

func stateDirs(root fs.FS, withPods bool) []stateDir {
	dirs := []stateDir{{runcDir, "runc"}, {dockerRuncDir, "docker"}}
	namespaces, _ := fs.ReadDir(root, containerdDir)
	for _, namespace := range namespaces {
		if withPods || namespace.Name() != "k8s.io" {
			dirs = append(dirs, stateDir{path.Join(containerdDir, namespace.Name()), "containerd"})
		}
	}
	return dirs
}

// Read looks in the state folders of runc itself, Docker and containerd. The containers of pods are many and the
// log folders name them too, so they are read only when withPods is set.
func (r *RuntimeReader) Read(root fs.FS, withPods bool) (*Runtimes, error) {
	found := &Runtimes{}
	parsed := map[fileVersion]Running{}
	for _, dir := range stateDirs(root, withPods) {
		// Docker's and containerd's containers show in the cgroup tree by id, so their state only adds names.
		required := dir.path == runcDir
		entries, err := fs.ReadDir(root, dir.path)
		if err != nil {
			if required && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			continue
		}
		found.Folders = append(found.Folders, dir.path)
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			folder := path.Join(dir.path, entry.Name())
			container, err := r.readCached(root, folder, dir.runtime, parsed)
			switch {
			case errors.Is(err, fs.ErrNotExist): // The container is starting, or has just been removed.
				found.Folders = append(found.Folders, folder)
			case err == nil:
				found.Containers = append(found.Containers, container)
			case required:
				return nil, err
			}
		}
	}
	r.parsed = parsed
	if len(found.Folders) == 0 {
		return nil, source.Absent("runc keeps no state here")
	}
	return found, nil
}

// readCached returns the container whose state is in folder, and adds it to parsed.
func (r *RuntimeReader) readCached(root fs.FS, folder, runtime string, parsed map[fileVersion]Running) (Running, error) {
	file := path.Join(folder, stateFile)
	info, err := fs.Stat(root, file)
	if err != nil {
		return Running{}, err
	}
	version := fileVersion{file, info.ModTime()}
	container, known := r.parsed[version]
	if !known {
		container, err = readContainer(root, file, runtime)
		if err != nil {
			return Running{}, err
		}
	}
	parsed[version] = container
	return container, nil
}

func readContainer(root fs.FS, file, runtime string) (Running, error) {
	data, err := fs.ReadFile(root, file)
	if err != nil {
		return Running{}, err
	}
	var state runcState
	if err := json.Unmarshal(data, &state); err != nil {
		return Running{}, fmt.Errorf("%s: %w", file, err)
	}
	container := state.running(runtime)
	if runtime == "docker" && container.Pod.Name == "" {
		container.Name = cmp.Or(dockerName(root, container.ID), container.Name)
	}
	return container, nil
}

// dockerName returns the name that Docker gave a container, or "" if the name cannot be read.
func dockerName(root fs.FS, id string) string {
	data, err := fs.ReadFile(root, path.Join(dockerDir, id, dockerFile))
	if err != nil {
		return ""
	}
	var config dockerConfig
	if json.Unmarshal(data, &config) != nil {
		return ""
	}
	return strings.TrimPrefix(config.Name, "/")
}

// ShortID shortens a generated id as Docker does. It leaves an id that a user chose whole.
func ShortID(id string) string {
	if len(id) == 64 {
		return id[:12]
	}
	return id
}

// CgroupIDs returns the containers outside pods, by cgroup path. r may be nil.
func (r *Runtimes) CgroupIDs() map[string]cgroups.RuntimeContainer {
	ids := map[string]cgroups.RuntimeContainer{}
	if r == nil {
		return ids
	}
	for _, container := range r.Containers {
		if container.Pod.Name == "" {
			ids[container.Cgroup] = cgroups.RuntimeContainer{ID: container.ID, ControllerPaths: container.ControllerPaths}
		}
	}
	return ids
}
