package cgroups

import (
	"path"
	"strings"
)

// The QoS classes of Kubernetes.
const (
	Guaranteed = "Guaranteed"
	Burstable  = "Burstable"
	BestEffort = "BestEffort"
)

// podOf recognises a pod's cgroup, under either driver, by its path.
func podOf(folder string) (uid, qos string, ok bool) {
	name := path.Base(folder)
	parent := path.Base(path.Dir(folder))
	if slice, isSlice := strings.CutSuffix(name, ".slice"); isSlice {
		parent, uid, ok = strings.Cut(slice, "-pod")
		if !ok || !strings.Contains(parent, "kubepods") {
			return "", "", false
		}
		uid = strings.ReplaceAll(uid, "_", "-")
	} else {
		uid, ok = strings.CutPrefix(name, "pod")
		if !ok || !strings.Contains(folder, "kubepods/") {
			return "", "", false
		}
	}
	switch {
	case strings.HasSuffix(parent, "burstable"):
		qos = Burstable
	case strings.HasSuffix(parent, "besteffort"):
		qos = BestEffort
	case strings.HasSuffix(parent, "kubepods"):
		qos = Guaranteed
	}
	return uid, qos, uid != "" && qos != ""
}

// IsPod reports whether folder is a pod's cgroup.
func IsPod(folder string) bool {
	_, _, ok := podOf(folder)
	return ok
}

var runtimePrefixes = map[string]string{
	"":                "",
	"cri-containerd-": "containerd",
	"nerdctl-":        "containerd",
	"crio-":           "cri-o",
	"docker-":         "docker",
	"libpod-":         "podman",
}

// containerOf recognises a container's cgroup by its name. The cgroup of a monitor process, such as crio-conmon-ID,
// has an unknown prefix and is not recognised.
func containerOf(name string) (id, runtime string, ok bool) {
	const idLength = 64
	name = strings.TrimSuffix(name, ".scope")
	if len(name) < idLength {
		return "", "", false
	}
	id = name[len(name)-idLength:]
	runtime, ok = runtimePrefixes[name[:len(name)-idLength]]
	return id, runtime, ok && strings.Trim(id, "0123456789abcdef") == ""
}

// mismatchedDriverOf recognises a container's cgroup named POD.slice:RUNTIME:ID. A runtime on the cgroupfs driver
// makes such a cgroup, outside the pod's cgroup, when the kubelet uses the systemd driver.
func mismatchedDriverOf(name string) (uid, qos, id string, ok bool) {
	slice, rest, found := strings.Cut(name, ":")
	if !found {
		return "", "", "", false
	}
	uid, qos, ok = podOf(slice)
	return uid, qos, rest[strings.LastIndex(rest, ":")+1:], ok
}

// IsGenerated reports whether a cgroup's name was made by a kubelet or runtime,
// and so says nothing of what runs in it.
func IsGenerated(folder string) bool {
	name := path.Base(folder)
	_, _, isContainer := containerOf(name)
	_, _, _, isMismatched := mismatchedDriverOf(name)
	switch strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".slice") {
	case "kubepods", "burstable", "besteffort":
		return strings.Contains(folder, "kubepods")
	}
	return IsPod(folder) || isContainer || isMismatched || name == "docker"
}
