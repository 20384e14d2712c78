package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// madeUpPaths are the host's paths that a node's hardware replaces.
var madeUpPaths = []string{
	"/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/kernel/mm/hugepages", "/proc/cpuinfo", "/proc/meminfo",
}

// writablePaths are each node's own, because the kubelet hard-codes paths under them.
// /run comes last: it holds the sources of all these mounts.
var writablePaths = []string{"/var/lib", "/var/log", "/run"}

// tunables are the kernel settings that a kubelet insists on. It gets plain files in their place.
var tunables = map[string]string{
	"/proc/sys/vm/overcommit_memory":      "1",
	"/proc/sys/vm/panic_on_oom":           "0",
	"/proc/sys/kernel/panic":              "10",
	"/proc/sys/kernel/panic_on_oops":      "1",
	"/proc/sys/kernel/keys/root_maxkeys":  "1000000",
	"/proc/sys/kernel/keys/root_maxbytes": "25000000",
}

func mount(source, target, fsType string, flags uintptr) error {
	if err := unix.Mount(source, target, fsType, flags, ""); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

// isolateMounts keeps later mounts from reaching the host, and shows only this PID namespace in /proc.
func isolateMounts() error {
	if err := mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	return mount("proc", "/proc", "proc", 0)
}

// execOnNode becomes the program in args, with the files under root in place of the host's.
// Nothing of the host's stays writable.
func execOnNode(root string, args []string) error {
	if err := isolateMounts(); err != nil {
		return err
	}
	if err := mountCgroups(); err != nil {
		return err
	}
	// The kubelet would read, and act on, the host's kernel log.
	if err := mount("/dev/null", "/dev/kmsg", "", unix.MS_BIND); err != nil {
		return err
	}
	for path := range tunables {
		if err := mount(filepath.Join(root, path), path, "", unix.MS_BIND); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(madeUpPaths, writablePaths) {
		if err := mount(filepath.Join(root, path), path, "", unix.MS_BIND); err != nil {
			return err
		}
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make the host's files read-only (needs Linux 5.12): %w", err)
	}
	for _, path := range writablePaths {
		if err := unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make %s writable: %w", path, err)
		}
	}
	if err := os.Chdir("/run"); err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", args[0], unix.Exec(args[0], args, os.Environ()))
}

// mountCgroups shows cgroup v2 whatever the host uses, so that there is one case.
// The kubelet is told to make no cgroups, so it needs no controller.
func mountCgroups() error {
	if err := unix.Unmount("/sys/fs/cgroup", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("hide the host's cgroups: %w", err)
	}
	return mount("cgroup2", "/sys/fs/cgroup", "cgroup2", 0)
}
