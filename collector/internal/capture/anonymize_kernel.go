package capture

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/headroom/headroom/collector/internal/cgroups"
	"github.com/headroom/headroom/collector/internal/source"
)

var (
	// podInCgroup splits the name of a pod's cgroup around the "pod" that comes before its UID.
	podInCgroup = regexp.MustCompile(`^((?:.*?-)??)pod(.*)$`)
	// auxiliaryDevice matches a name that begins with that of a kernel module, such as "mlx5_core.sf.2".
	auxiliaryDevice = regexp.MustCompile(`^[^.]+\.[^.]+\.\d+$`)
)

// cgroup renames the parts of a path that people chose, such as systemd units.
func (a *aliases) cgroup(folder string) string {
	if !a.on || folder == "" {
		return folder
	}
	parts := strings.Split(folder, "/")
	renamed := make([]string, len(parts))
	for i, part := range parts {
		if cgroups.IsGenerated(path.Join(parts[:i+1]...)) {
			renamed[i] = a.generatedCgroup(part)
		} else {
			renamed[i] = a.rename("cgroup", part)
		}
	}
	return path.Join(renamed...)
}

// generatedCgroup replaces the unsafe words in a cgroup name that the kubelet or the runtime generated. Such a
// name can hold the kubelet's --cgroup-root, or the UID that a static pod chose.
func (a *aliases) generatedCgroup(name string) string {
	match := podInCgroup.FindStringSubmatch(name)
	if match == nil {
		return a.rename(source.ID, name)
	}
	return a.words(match[1]) + "pod" + a.rename(source.ID, match[2])
}

// kernelFile returns the name under which one of files is captured.
func (a *aliases) kernelFile(files fs.FS, name string, mode fs.FileMode) string {
	if !a.on {
		return name
	}
	below, isCgroup := strings.CutPrefix(name, cgroups.Mount+"/")
	if !isCgroup {
		return a.sysfsPath(name)
	}
	var controller, file string
	if !mode.IsDir() {
		below, file = path.Split(below)
	}
	if _, err := fs.Stat(files, cgroups.Mount+"/cgroup.controllers"); err != nil {
		controller, below, _ = strings.Cut(below, "/")
	}
	return path.Join(cgroups.Mount, controller, a.cgroup(strings.TrimSuffix(below, "/")), file)
}

// sysfsPath renames the parts of a path that udev rules, firmware and kernel modules name. The kernel itself names the others.
func (a *aliases) sysfsPath(name string) string {
	parts := strings.Split(name, "/")
	parent := ""
	for i, part := range parts {
		inNamedFolder := parent == "net" || parent == "infiniband" || parent == "drivers" || parent == "platform"
		if inNamedFolder || auxiliaryDevice.MatchString(part) {
			parts[i] = a.words(part)
		}
		parent = part
	}
	return strings.Join(parts, "/")
}

// kernelData returns what is captured of a kernel's file, or of a link's target. The files not named here hold numbers and the kernel's own words.
func (a *aliases) kernelData(name string, mode fs.FileMode, data []byte) []byte {
	if !a.on {
		return data
	}
	if mode == fs.ModeSymlink {
		return []byte(a.sysfsPath(string(data)))
	}
	switch path.Base(name) {
	case "model", "product_name", "phys_port_name":
		return []byte(a.words(string(data)))
	case "information":
		return []byte(a.nvidiaInformation(string(data)))
	}
	return data
}

// nvidiaInformation keeps the lines that the collector reads.
func (a *aliases) nvidiaInformation(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		switch key {
		case "Model", "GPU UUID", "Device Minor", "GPU Excluded":
			kept.WriteString(key + ":" + a.words(value))
		}
	}
	return kept.String()
}
