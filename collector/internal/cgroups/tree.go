// Package cgroups finds pods and containers in the cgroup tree, v1, hybrid or
// v2, and reads what is enforced on them and what they use.
package cgroups

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/internal/cpuset"
)

// Mount is where the cgroup file systems are.
const Mount = "sys/fs/cgroup"

const maxDepth = 24

// Tree is the pods and running containers of a host.
type Tree struct {
	V2 bool
	// RootCPUs is what a container without a cpuset may run on. It is empty when unknown.
	RootCPUs cpuset.Set
	// Pods is keyed by pod UID.
	Pods map[string]*Pod
	// Containers are the containers outside pods.
	Containers []Container
	// Folders are the folders to watch for changes to the tree.
	Folders []string
}

// Pod is a pod's cgroup.
type Pod struct {
	UID, QoS string
	// Nested is true if the pod's cgroup is inside a container. Such a pod may belong to another node, as under kind.
	Nested bool
	Limits Limits
	// Containers include the pause container, whose cgroup looks like any other.
	Containers []Container
}

// Container is the cgroup of a running container.
type Container struct {
	ID string
	// Runtime is empty when the cgroup's name does not identify the runtime.
	Runtime string
	// Path is the cgroup's path below the root of the hierarchy.
	Path string
	// CPUs is what the container may run on. It is empty when no cpuset applies.
	CPUs cpuset.Set
	v2   bool
	// controllerPaths has the container's path under each v1 controller where that path differs from Path.
	controllerPaths map[string]string
}

// RuntimeContainer is a container that is known from its runtime's state.
type RuntimeContainer struct {
	ID string
	// ControllerPaths has the container's path under each v1 controller where that path differs from its cpuset path.
	ControllerPaths map[string]string
}

type walker struct {
	root       fs.FS
	hierarchy  string
	known      map[string]RuntimeContainer
	skipLimits map[string]bool
	tree       *Tree
	// listedBefore has the subgroups that the previous walk found, and listed has those that this walk has found.
	listedBefore, listed subgroupsByFolder
	// mismatchedPaths has the results of findMismatched, by cgroup name and controller. It is nil until it is needed.
	mismatchedPaths map[string]map[string]string
}

// Reader reads one host's cgroups again and again. It remembers no file's content, but lists a cgroup again only if its
// subgroups have changed. The zero value is ready. It is not safe for concurrent use.
type Reader struct {
	listed subgroupsByFolder
}

// Read walks the cgroups of the host whose "/" is root. known lists, by cgroup path, the containers whose cgroups may
// have any name. skipLimits has the UIDs of the pods whose Limits are not needed.
func (r *Reader) Read(root fs.FS, known map[string]RuntimeContainer, skipLimits map[string]bool) (*Tree, error) {
	w := walker{
		root:         root,
		known:        known,
		skipLimits:   skipLimits,
		tree:         &Tree{Pods: map[string]*Pod{}},
		listedBefore: r.listed,
		listed:       make(subgroupsByFolder, len(r.listed)),
	}
	for _, marker := range []string{"cgroup.controllers", "cpuset/.", "cpu/.", "cpu,cpuacct/.", "memory/."} {
		_, err := fs.Stat(root, path.Join(Mount, marker))
		if err == nil {
			w.hierarchy = path.Join(Mount, path.Dir(marker))
			break
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if w.hierarchy == "" {
		return nil, source.Absent("there are no cgroups in " + Mount)
	}
	w.tree.V2 = w.hierarchy == Mount
	var err error
	w.tree.RootCPUs, err = w.ownCPUs(".")
	if err != nil {
		return nil, err
	}
	if err := w.walk(".", nil, false); err != nil {
		return nil, err
	}
	r.listed = w.listed
	return w.tree, source.CheckLimit(len(w.tree.Pods), source.MaxPods, "pod cgroups")
}

// vanished reports whether err is what reading a removed cgroup gives.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}

func (w *walker) walk(folder string, pod *Pod, nested bool) error {
	if strings.Count(folder, "/") >= maxDepth {
		return nil
	}
	children, err := w.subgroups(folder)
	if err != nil {
		return err
	}
	w.watch(folder)
	for _, child := range children {
		if err := w.visit(child, pod, nested); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) watch(folder string) {
	w.tree.Folders = append(w.tree.Folders, w.folderPath(folder))
}

func (w *walker) visit(folder string, pod *Pod, nested bool) error {
	name := path.Base(folder)
	id, runtime, isContainer := containerOf(name)
	uid, qos, mismatchedID, isMismatched := mismatchedDriverOf(name)
	if isMismatched {
		pod = w.pod(uid, qos, nested)
		id = mismatchedID
		isContainer = true
	} else if uid, qos, isPod := podOf(folder); isPod && pod == nil {
		return w.visitPod(folder, w.pod(uid, qos, nested), nested)
	}
	if known, isKnown := w.known[folder]; isKnown && pod == nil {
		id = known.ID
		isContainer = true
	}
	if !isContainer {
		if pod != nil {
			return nil
		}
		return w.walk(folder, nil, nested)
	}
	if runtime == "" && path.Base(path.Dir(folder)) == "docker" {
		runtime = "docker"
	}
	container, running, err := w.container(folder)
	if err != nil {
		return err
	}
	container.ID = id
	container.Runtime = runtime
	container.controllerPaths = w.known[folder].ControllerPaths
	if isMismatched && !w.tree.V2 {
		container.controllerPaths = w.findMismatched(name)
	}
	if pod != nil {
		w.watch(folder)
		if running {
			pod.Containers = append(pod.Containers, container)
		}
		return nil
	}
	if running && !nested {
		w.tree.Containers = append(w.tree.Containers, container)
	}
	return w.walk(folder, nil, true)
}

func (w *walker) visitPod(folder string, pod *Pod, nested bool) error {
	if !w.skipLimits[pod.UID] {
		limits, err := w.limits(folder)
		if err != nil {
			return err
		}
		pod.Limits = limits
	}
	return w.walk(folder, pod, nested)
}

// findMismatched returns, by controller, the paths of a cgroup that mismatchedDriverOf recognises. Such a cgroup has
// a different parent under each v1 controller.
func (w *walker) findMismatched(name string) map[string]string {
	if w.mismatchedPaths == nil {
		w.mismatchedPaths = map[string]map[string]string{}
		for _, controller := range []string{"cpu", "cpuacct", "memory", "unified"} {
			top := path.Join(Mount, controller)
			// A folder that cannot be listed costs only some figures of usage.
			_ = fs.WalkDir(w.root, top, func(folder string, entry fs.DirEntry, _ error) error {
				if _, _, _, isMismatched := mismatchedDriverOf(path.Base(folder)); !isMismatched || !entry.IsDir() {
					return nil
				}
				if w.mismatchedPaths[entry.Name()] == nil {
					w.mismatchedPaths[entry.Name()] = map[string]string{}
				}
				w.mismatchedPaths[entry.Name()][controller] = strings.TrimPrefix(folder, top+"/")
				return fs.SkipDir
			})
		}
	}
	return w.mismatchedPaths[name]
}

func (w *walker) pod(uid, qos string, nested bool) *Pod {
	if w.tree.Pods[uid] == nil {
		w.tree.Pods[uid] = &Pod{UID: uid, QoS: qos, Nested: nested}
	}
	return w.tree.Pods[uid]
}

func (w *walker) container(folder string) (found Container, running bool, err error) {
	inner, running, err := w.processes(folder)
	if err != nil || !running {
		return found, false, err
	}
	// A cgroup without the cpuset controller is limited by the nearest parent that has it.
	for at := inner; found.CPUs.IsEmpty() && at != "."; at = path.Dir(at) {
		found.CPUs, err = w.ownCPUs(at)
		if err != nil {
			return found, false, err
		}
		if found.CPUs.IsEmpty() {
			if _, err := fs.Stat(w.root, w.folderPath(folder)); vanished(err) {
				return found, false, nil
			}
		}
	}
	if found.CPUs.IsEmpty() {
		found.CPUs = w.tree.RootCPUs
	}
	found.Path = folder
	found.v2 = w.tree.V2
	return found, true, nil
}

// processes reports whether a container's cgroup has processes, and which cgroup they are in, since crun keeps them
// one level further down. A cgroup whose files do not say counts as running.
func (w *walker) processes(folder string) (inner string, running bool, err error) {
	if !w.tree.V2 {
		// On v1 cgroup.procs hides the processes of other PID namespaces.
		count, _, err := w.text(path.Join(Mount, "pids", cmp.Or(w.known[folder].ControllerPaths["pids"], folder), "pids.current"))
		return folder, count != "0", err
	}
	pids, exists, err := w.text(w.filePath(folder, "cgroup.procs"))
	if err != nil || pids != "" {
		return folder, true, err
	}
	events, _, err := w.text(w.filePath(folder, "cgroup.events"))
	if err != nil || strings.Contains(events, "populated 0") {
		return folder, false, err
	}
	children, err := w.subgroups(folder)
	if len(children) == 1 {
		w.watch(children[0])
		return children[0], true, err
	}
	return folder, !exists || events != "" || len(children) > 0, err
}

func (w *walker) ownCPUs(folder string) (cpuset.Set, error) {
	effective := "cpuset.effective_cpus"
	if w.tree.V2 {
		effective = "cpuset.cpus.effective"
	}
	for _, file := range []string{effective, "cpuset.cpus"} {
		name := w.filePath(folder, file)
		list, exists, err := w.text(name)
		if err != nil {
			return cpuset.Set{}, err
		}
		if exists {
			cpus, err := cpuset.Parse(list)
			if err != nil {
				return cpus, fmt.Errorf("%s: %w", name, err)
			}
			return cpus, nil
		}
	}
	return cpuset.Set{}, nil
}

// folderPath returns where a cgroup is below the host's root. It avoids path.Join, which would clean thousands of long
// paths that are clean already.
func (w *walker) folderPath(folder string) string {
	if folder == "." {
		return w.hierarchy
	}
	return w.hierarchy + "/" + folder
}

// filePath returns where a cgroup's file is below the host's root.
func (w *walker) filePath(folder, file string) string {
	return w.folderPath(folder) + "/" + file
}

func (w *walker) text(name string) (text string, exists bool, err error) {
	data, err := fs.ReadFile(w.root, name)
	if vanished(err) {
		return "", false, nil
	}
	return strings.TrimSpace(string(data)), err == nil, err
}
