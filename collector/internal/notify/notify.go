// Package notify tells when files that describe a node have changed.
package notify

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/headroom/headroom/collector/internal/cgroups"
)

// Notifier watches a changing set of folders, and perhaps one more file.
type Notifier struct {
	// Changed receives the time when a watched file changes. Changes that come before that value is taken add no more
	// values.
	Changed chan time.Time
	// watcher is nil when the kernel refused to create one.
	watcher *fsnotify.Watcher
	file    string
	done    chan struct{}
}

// New starts a Notifier. file may be empty.
func New(file string) *Notifier {
	n := &Notifier{Changed: make(chan time.Time, 1), done: make(chan struct{})}
	if file != "" {
		n.file, _ = filepath.Abs(file)
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return n
	}
	n.watcher = watcher
	go n.forwardEvents()
	return n
}

// forwardEvents signals Changed for each event that matters, until the watcher is closed.
func (n *Notifier) forwardEvents() {
	defer close(n.done)
	for {
		select {
		case event, open := <-n.watcher.Events:
			if !open {
				return
			}
			if !n.matters(event) {
				continue
			}
		case _, open := <-n.watcher.Errors: // An error means that events were lost, so anything may have changed.
			if !open {
				return
			}
		}
		select {
		case n.Changed <- time.Now():
		default:
		}
	}
}

func (n *Notifier) matters(event fsnotify.Event) bool {
	name := filepath.Base(event.Name)
	switch {
	case event.Op == fsnotify.Chmod:
		return false
	case n.file != "" && filepath.Dir(event.Name) == filepath.Dir(n.file):
		// A ConfigMap's files are links into "..data", which is swapped whole.
		return event.Name == n.file || name == "..data" || strings.HasSuffix(name, "_state")
	case event.Op != fsnotify.Write || !strings.Contains(event.Name, "/sys/fs/cgroup/"):
		return true
	}
	switch name {
	case "cpuset.cpus", "cgroup.events":
		return true
	case "cpu.weight", "cpu.shares", "cpu.max", "cpu.cfs_quota_us", "memory.max", "memory.limit_in_bytes":
		// A pod was resized. The kubelet also rewrites these files for the QoS classes, every minute.
		return cgroups.IsPod(filepath.Dir(event.Name))
	}
	return false
}

// Follow watches exactly these folders, some of which may not exist. added is true if some folders are newly watched,
// and so may have changed unseen. complete is false if a change could go unnoticed from now on.
func (n *Notifier) Follow(folders []string) (added, complete bool) {
	if n.watcher == nil {
		return false, false
	}
	if n.file != "" {
		folders = append(folders, filepath.Dir(n.file))
	}
	wanted := map[string]bool{}
	for _, folder := range n.watcher.WatchList() {
		wanted[folder] = false
	}
	complete = true
	for _, folder := range folders {
		if _, watched := wanted[folder]; !watched {
			err := n.watcher.Add(folder)
			added = added || err == nil
			// A folder that is missing or forbidden cannot be read either, so no change in it would show.
			unreadable := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
			if err != nil && !unreadable {
				complete = false
			}
		}
		wanted[folder] = true
	}
	for folder, keep := range wanted {
		if !keep {
			_ = n.watcher.Remove(folder) // It fails when the folder is gone already.
		}
	}
	return added, complete
}

// Close stops watching.
func (n *Notifier) Close() {
	if n.watcher != nil {
		n.watcher.Close()
		<-n.done
	}
}
