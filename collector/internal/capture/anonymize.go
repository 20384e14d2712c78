package capture

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/headroom/headroom/collector/internal/cgroups"
)

// aliases replaces names, when on, with numbered ones such as "pod-3". A hash
// would give away any name that can be guessed.
type aliases struct {
	on     bool
	byKind map[string]map[string]string
}

func (a *aliases) rename(kind, name string) string {
	if !a.on || name == "" {
		return name
	}
	if a.byKind == nil {
		a.byKind = map[string]map[string]string{}
	}
	if a.byKind[kind] == nil {
		a.byKind[kind] = map[string]string{}
	}
	given := a.byKind[kind]
	if given[name] == "" {
		given[name] = fmt.Sprintf("%s-%d", kind, len(given)+1)
	}
	return given[name]
}

// cgroup renames the parts of a path that people chose, such as systemd units.
func (a *aliases) cgroup(folder string) string {
	if folder == "" {
		return ""
	}
	parts := strings.Split(folder, "/")
	renamed := make([]string, len(parts))
	for i, part := range parts {
		if renamed[i] = part; !cgroups.IsGenerated(path.Join(parts[:i+1]...)) {
			renamed[i] = a.rename("cgroup", part)
		}
	}
	return path.Join(renamed...)
}

// kernelFile returns the name under which one of files is captured.
func (a *aliases) kernelFile(files fs.FS, name string, mode fs.FileMode) string {
	below, isCgroup := strings.CutPrefix(name, cgroups.Mount+"/")
	if !a.on || !isCgroup {
		return name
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
