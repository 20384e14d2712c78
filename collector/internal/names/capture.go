package names

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/collector/internal/tree"
)

// Capture writes the log folders' names, and no log, below root.
func (l *Logs) Capture(into *tree.Memory, root string, rename source.Rename) error {
	var errs []error
	put := func(mode fs.FileMode, parts ...string) {
		_, err := into.Put(path.Join(root, path.Join(parts...)), mode, nil)
		errs = append(errs, err)
	}
	put(fs.ModeDir, PodLogDir)
	for _, uid := range slices.Sorted(maps.Keys(l.Pods)) {
		pod := l.Pods[uid].renamed(rename)
		put(fs.ModeDir, PodLogDir, pod.Namespace+"_"+pod.Name+"_"+rename.ID(uid))
	}
	for _, id := range slices.Sorted(maps.Keys(l.Containers)) {
		pod := l.Containers[id].Pod.renamed(rename)
		put(0, ContainerLogDir, pod.Name+"_"+pod.Namespace+"_"+rename("container", l.Containers[id].Name)+"-"+rename.ID(id)+".log")
	}
	return errors.Join(errs...)
}

func (p Pod) renamed(rename source.Rename) Pod {
	return Pod{rename("namespace", p.Namespace), rename("pod", p.Name)}
}

// Capture writes what was read of the runtimes' state below root. The real
// files hold containers' environments.
func (r *Runtimes) Capture(into *tree.Memory, root string, rename source.Rename, renameCgroup func(string) string) error {
	_, err := into.Put(path.Join(root, runcDir), fs.ModeDir, nil)
	errs := []error{err}
	for _, container := range r.Containers {
		state := runcState{ID: container.ID, CgroupPaths: container.capturedCgroupPaths(renameCgroup)}
		userChoseID := ShortID(state.ID) == state.ID || rename.ID(state.ID) != state.ID
		if userChoseID {
			state.ID = rename("container", state.ID)
		}
		pod := container.Pod.renamed(rename)
		if pod.Name != "" {
			state.Config.Labels = []string{
				namespaceLabel + "=" + pod.Namespace,
				podLabel + "=" + pod.Name,
				containerLabel + "=" + rename("container", container.Name),
			}
		} else if container.Name != ShortID(container.ID) {
			config := dockerConfig{Name: "/" + rename("container", container.Name)}
			errs = append(errs, into.PutJSON(path.Join(root, dockerDir, state.ID, dockerFile), config))
		}
		errs = append(errs, into.PutJSON(path.Join(root, capturedStateDirs[container.Runtime], state.ID, stateFile), state))
	}
	return errors.Join(errs...)
}

// capturedStateDirs says where a capture keeps the state of each runtime's containers.
var capturedStateDirs = map[string]string{"runc": runcDir, "docker": dockerRuncDir, "containerd": containerdDir + "/default"}

// capturedCgroupPaths returns the container's cgroup paths in the form that runc's state has.
func (c Running) capturedCgroupPaths(renameCgroup func(string) string) map[string]string {
	cgroup := renameCgroup(c.Cgroup)
	if len(c.ControllerPaths) == 0 {
		return map[string]string{"": cgroupMount + cgroup}
	}
	paths := map[string]string{"cpuset": cgroupMount + "cpuset/" + cgroup}
	for _, controller := range slices.Sorted(maps.Keys(c.ControllerPaths)) {
		key := strings.TrimPrefix(controller, unified)
		paths[key] = path.Join(cgroupMount, controller, renameCgroup(c.ControllerPaths[controller]))
	}
	return paths
}
