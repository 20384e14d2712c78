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
	// unified is the v2 hierarchy of a hybrid host, which runc's state calls "".
	unified = "unified"
)

// Runtimes is the containers that runc has started, for anyone.
type Runtimes struct {
	Containers []Running
	// Folders are those in which a change would show.
	Folders []string
}

// Running is a container as runc's state describes it.
type Running struct {
	ID, Runtime string
	// Name is the one that its user knows, or in a pod the container's. It is
	// empty for a pause container.
	Name string
	// Pod is empty outside Kubernetes.
	Pod Pod
	// Cgroup is its path below the root of the cpuset hierarchy.
	Cgroup string
	// Elsewhere has its path under each v1 controller, where that is another.
	Elsewhere map[string]string
}

// runcState is the part of runc's state.json that is of use here. runc's own
// type builds only on Linux and brings the rest of runc with it.
type runcState struct {
	ID          string            `json:"id"`
	CgroupPaths map[string]string `json:"cgroup_paths"`
	Config      struct {
		Labels []string `json:"labels"`
	} `json:"config"`
}

type dockerConfig struct{ Name string }

// RuntimeReader reads runc's state. It parses a file again only when it has
// changed. The zero value is ready.
type RuntimeReader struct{ parsed map[version]Running }

type version struct {
	file     string
	modified time.Time
}

// Read looks in the state folders of runc itself, Docker and containerd. Pods'
// containers are many and the log folders name them too, so they are read only
// when withPods is set.
func (r *RuntimeReader) Read(root fs.FS, withPods bool) (*Runtimes, error) {
	type stateDir struct{ path, runtime string }
	dirs := []stateDir{{runcDir, "runc"}, {dockerRuncDir, "docker"}}
	namespaces, _ := fs.ReadDir(root, containerdDir)
	for _, namespace := range namespaces {
		if withPods || namespace.Name() != "k8s.io" {
			dirs = append(dirs, stateDir{path.Join(containerdDir, namespace.Name()), "containerd"})
		}
	}
	found := &Runtimes{}
	parsed := map[version]Running{}
	for _, dir := range dirs {
		entries, err := fs.ReadDir(root, dir.path)
		// The others' containers show in the cgroup tree anyway, if only by id.
		if err != nil && dir.path == runcDir && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err != nil {
			continue
		}
		found.Folders = append(found.Folders, dir.path)
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			folder := path.Join(dir.path, entry.Name())
			container, err := r.readOne(root, folder, dir.runtime, parsed)
			switch {
			case errors.Is(err, fs.ErrNotExist): // Starting, or just removed.
				found.Folders = append(found.Folders, folder)
			case err == nil:
				found.Containers = append(found.Containers, container)
			case dir.path == runcDir:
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

func (r *RuntimeReader) readOne(root fs.FS, folder, runtime string, parsed map[version]Running) (Running, error) {
	file := path.Join(folder, stateFile)
	info, err := fs.Stat(root, file)
	if err != nil {
		return Running{}, err
	}
	key := version{file, info.ModTime()}
	container, known := r.parsed[key]
	if !known {
		data, err := fs.ReadFile(root, file)
		if err != nil {
			return Running{}, err
		}
		var state runcState
		if err := json.Unmarshal(data, &state); err != nil {
			return Running{}, fmt.Errorf("%s: %w", file, err)
		}
		container = state.running(runtime)
		if runtime == "docker" && container.Pod.Name == "" {
			var config dockerConfig
			data, _ := fs.ReadFile(root, path.Join(dockerDir, container.ID, dockerFile))
			if json.Unmarshal(data, &config) == nil {
				container.Name = cmp.Or(strings.TrimPrefix(config.Name, "/"), container.Name)
			}
		}
	}
	parsed[key] = container
	return container, nil
}

// The annotations by which containerd names a pod's container.
const (
	namespaceLabel = "io.kubernetes.cri.sandbox-namespace"
	podLabel       = "io.kubernetes.cri.sandbox-name"
	containerLabel = "io.kubernetes.cri.container-name"
)

func (s runcState) running(runtime string) Running {
	labels := map[string]string{}
	for _, label := range s.Config.Labels {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	container := Running{
		ID:      s.ID,
		Runtime: runtime,
		Name:    ShortID(s.ID),
		Pod: Pod{
			Namespace: cmp.Or(labels[namespaceLabel], labels["io.kubernetes.pod.namespace"]),
			Name:      cmp.Or(labels[podLabel], labels["io.kubernetes.pod.name"]),
		},
	}
	if container.Pod.Name != "" {
		container.Name = cmp.Or(labels[containerLabel], labels["io.kubernetes.container.name"])
		if container.Name == "POD" {
			container.Name = ""
		}
	}
	if v1, ok := s.CgroupPaths["cpuset"]; ok {
		container.Cgroup = strings.TrimPrefix(v1, "/sys/fs/cgroup/cpuset/")
		container.Elsewhere = s.pathsOtherThan(container.Cgroup)
	} else {
		container.Cgroup = strings.TrimPrefix(s.CgroupPaths[""], "/sys/fs/cgroup/")
	}
	return container
}

// pathsOtherThan is needed because by default runc puts a container below its
// caller's cgroup, which on v1 differs by controller.
func (s runcState) pathsOtherThan(usual string) map[string]string {
	paths := map[string]string{}
	for _, controller := range []string{"cpu", "cpuacct", "memory", "pids", ""} {
		_, below, _ := strings.Cut(strings.TrimPrefix(s.CgroupPaths[controller], "/sys/fs/cgroup/"), "/")
		if below != usual && fs.ValidPath(below) {
			paths[cmp.Or(controller, unified)] = below
		}
	}
	return paths
}

// ShortID shortens a generated id as Docker does, and leaves a chosen one whole.
func ShortID(id string) string {
	if len(id) == 64 {
		return id[:12]
	}
	return id
}

// CgroupIDs returns the containers outside pods by their cgroup. r may be nil.
func (r *Runtimes) CgroupIDs() map[string]cgroups.Known {
	ids := map[string]cgroups.Known{}
	if r != nil {
		for _, container := range r.Containers {
			if container.Pod.Name == "" {
				ids[container.Cgroup] = cgroups.Known{ID: container.ID, Elsewhere: container.Elsewhere}
			}
		}
	}
	return ids
}
