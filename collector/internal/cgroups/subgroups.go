package cgroups

import (
	"io/fs"
	"path"
	"syscall"
)

// subgroupsByFolder has the paths of the cgroups directly below each cgroup.
type subgroupsByFolder map[string][]string

// subgroups returns the paths of the cgroups directly below folder. A cgroup has some 70 files, so listing it costs
// several times as much as checking that the previous listing still holds.
func (w *walker) subgroups(folder string) ([]string, error) {
	before, wasListed := w.listedBefore[folder]
	if wasListed && w.hasExactly(folder, before) {
		w.listed[folder] = before
		return before, nil
	}
	entries, err := fs.ReadDir(w.root, w.folderPath(folder))
	if err != nil && !vanished(err) {
		return nil, err
	}
	var found []string
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, path.Join(folder, entry.Name()))
		}
	}
	w.listed[folder] = found
	return found, nil
}

// hasExactly reports whether folder has these subgroups and no others. The cgroup file system does not keep a folder's
// modification time, but it does keep its link count, which is 2 plus the number of subfolders. On a file system that
// has no such count, hasExactly reports false.
func (w *walker) hasExactly(folder string, subgroups []string) bool {
	info, err := fs.Stat(w.root, w.folderPath(folder))
	if err != nil {
		return false
	}
	stat, hasLinkCount := info.Sys().(*syscall.Stat_t)
	if !hasLinkCount || int(stat.Nlink) != 2+len(subgroups) {
		return false
	}
	// The count is also the same if one subgroup has replaced another.
	for _, subgroup := range subgroups {
		if _, err := fs.Stat(w.root, w.folderPath(subgroup)); err != nil {
			return false
		}
	}
	return true
}
