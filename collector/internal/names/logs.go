// Package names puts names to pod UIDs and container ids without the API
// server, from the kubelet's log folders and the runtimes' state.
package names

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/headroom/headroom/collector/internal/source"
)

// The kubelet's log folders.
const (
	PodLogDir       = "var/log/pods"
	ContainerLogDir = "var/log/containers"
)

// Pod is the name of a pod.
type Pod struct{ Namespace, Name string }

// Container is the name of a pod's container.
type Container struct {
	Pod  Pod
	Name string
}

// Logs has the names in the kubelet's log folders. Log folders outlive their pods and containers, and pause
// containers have none.
type Logs struct {
	// Pods is keyed by pod UID.
	Pods map[string]Pod
	// Containers is keyed by container id.
	Containers map[string]Container
}

// ReadLogs reads the names in podLogDir and ContainerLogDir, and no log.
func ReadLogs(root fs.FS, podLogDir string) (*Logs, error) {
	folders, errPods := fs.ReadDir(root, podLogDir)
	links, errLinks := fs.ReadDir(root, ContainerLogDir)
	for _, err := range []error{errPods, errLinks} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if errPods != nil && errLinks != nil {
		return nil, source.Absent("there is no " + podLogDir)
	}
	logs := &Logs{Pods: map[string]Pod{}, Containers: map[string]Container{}}
	for _, folder := range folders {
		if parts := fields(folder); len(parts) == 3 {
			logs.Pods[parts[2]] = Pod{Namespace: parts[0], Name: parts[1]}
		}
	}
	for _, link := range links {
		if parts := fields(link); len(parts) == 3 {
			last := strings.TrimSuffix(parts[2], ".log")
			if dash := strings.LastIndex(last, "-"); dash > 0 {
				logs.Containers[last[dash+1:]] = Container{Pod{Namespace: parts[1], Name: parts[0]}, last[:dash]}
			}
		}
	}
	return logs, nil
}

// fields splits at underscores, which no Kubernetes name has.
func fields(entry fs.DirEntry) []string {
	return strings.Split(strings.ToValidUTF8(entry.Name(), "?"), "_")
}
