package cgroups

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// listingCounter is a host's files, and counts the folders that are listed.
type listingCounter struct {
	fs.FS
	listings int
}

func (c *listingCounter) ReadDir(name string) ([]fs.DirEntry, error) {
	c.listings++
	return fs.ReadDir(c.FS, name)
}

func TestReaderListsOnlyWhatChanged(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	pods := filepath.Join(root, Mount, "kubepods")
	check(os.MkdirAll(filepath.Join(pods, "poda"), 0o755))
	check(os.WriteFile(filepath.Join(root, Mount, "cgroup.controllers"), nil, 0o644))
	info, err := os.Stat(pods)
	check(err)
	countsLinks := info.Sys().(*syscall.Stat_t).Nlink == 3

	host := &listingCounter{FS: os.DirFS(root)}
	var reader Reader
	expect := func(when string, wantListings int, wantPods ...string) {
		t.Helper()
		host.listings = 0
		tree, err := reader.Read(host, nil, nil)
		check(err)
		if diff := cmp.Diff(wantPods, slices.Sorted(maps.Keys(tree.Pods))); diff != "" {
			t.Errorf("%s: pods (-want +got):\n%s", when, diff)
		}
		if countsLinks && host.listings != wantListings {
			t.Errorf("%s: listed %d folders, want %d", when, host.listings, wantListings)
		}
	}
	expect("at first", 3, "a")
	expect("unchanged", 0, "a")

	check(os.Mkdir(filepath.Join(pods, "podb"), 0o755))
	expect("with a new pod", 2, "a", "b")

	check(os.Remove(filepath.Join(pods, "poda")))
	check(os.Mkdir(filepath.Join(pods, "podc"), 0o755))
	expect("with one pod in place of another", 2, "b", "c")

	check(os.Remove(filepath.Join(pods, "podb")))
	expect("without a pod", 1, "c")
}
