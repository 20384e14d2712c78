package names

import (
	"cmp"
	"io/fs"
	"strings"
)

const (
	// cgroupMount is the prefix of the cgroup paths in runc's state.
	cgroupMount = "/sys/fs/cgroup/"
	// unified is the v2 hierarchy of a hybrid host, which runc's state calls "".
	unified = "unified"
)

// containerd names a pod's container with these annotations.
const (
	namespaceLabel = "io.kubernetes.cri.sandbox-namespace"
	podLabel       = "io.kubernetes.cri.sandbox-name"
	containerLabel = "io.kubernetes.cri.container-name"
)

// runcState is the part of runc's state.json that Headroom uses, and the only part that it writes to a capture. Tests
// compare it with runc's own libcontainer.State, which builds only on Linux and would add up to 1 MiB to the
// exporter's resident memory.
type runcState struct {
	ID          string            `json:"id"`
	CgroupPaths map[string]string `json:"cgroup_paths"`
	Config      struct {
		Labels []string `json:"labels"`
	} `json:"config"`
}

// annotations returns the container's OCI annotations, which runc stores as KEY=VALUE labels.
func (s runcState) annotations() map[string]string {
	annotations := map[string]string{}
	for _, label := range s.Config.Labels {
		key, value, _ := strings.Cut(label, "=")
		annotations[key] = value
	}
	return annotations
}

// running returns the container that the state describes.
func (s runcState) running(runtime string) Running {
	annotations := s.annotations()
	container := Running{
		ID:      s.ID,
		Runtime: runtime,
		Name:    ShortID(s.ID),
		Pod: Pod{
			Namespace: cmp.Or(annotations[namespaceLabel], annotations["io.kubernetes.pod.namespace"]),
			Name:      cmp.Or(annotations[podLabel], annotations["io.kubernetes.pod.name"]),
		},
	}
	if container.Pod.Name != "" {
		container.Name = cmp.Or(annotations[containerLabel], annotations["io.kubernetes.container.name"])
		if container.Name == "POD" { // Some runtimes give the pause container this name.
			container.Name = ""
		}
	}
	cpusetPath, isV1 := s.CgroupPaths["cpuset"]
	if isV1 {
		container.Cgroup = strings.TrimPrefix(cpusetPath, cgroupMount+"cpuset/")
		container.ControllerPaths = s.pathsOtherThan(container.Cgroup)
	} else {
		container.Cgroup = strings.TrimPrefix(s.CgroupPaths[""], cgroupMount)
	}
	return container
}

// pathsOtherThan returns, by controller, the container's cgroup paths that differ from cpusetPath.
// By default runc puts a container below its caller's cgroup, which on cgroup v1 differs by controller.
func (s runcState) pathsOtherThan(cpusetPath string) map[string]string {
	paths := map[string]string{}
	for _, controller := range []string{"cpu", "cpuacct", "memory", "pids", ""} {
		belowMount := strings.TrimPrefix(s.CgroupPaths[controller], cgroupMount)
		_, belowHierarchy, _ := strings.Cut(belowMount, "/")
		if belowHierarchy != cpusetPath && fs.ValidPath(belowHierarchy) {
			paths[cmp.Or(controller, unified)] = belowHierarchy
		}
	}
	return paths
}
