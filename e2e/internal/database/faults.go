package database

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// diskSize is a limit. A tmpfs takes only the memory that its files need.
const diskSize = "2g"

// Faults says which faults a server must be able to have, beyond being stopped and copied.
type Faults struct {
	// FullDisk puts the data on a tmpfs of its own. It needs root.
	FullDisk bool
	// ClockJumps runs the server under libfaketime.
	ClockJumps bool
	// ClockOffset is how far ahead the server's clock is at first.
	ClockOffset time.Duration
}

// StartWithFaults starts a server whose data lasts for the test. It skips the test if this machine cannot cause the faults.
func StartWithFaults(t testing.TB, faults Faults, settings ...string) *Server {
	t.Helper()
	if faults.FullDisk && os.Geteuid() != 0 {
		programs.Skip(t, "only root can mount the tmpfs that this test fills")
	}
	if faults.ClockJumps && fakeTimeLibrary() == "" {
		programs.Skip(t, "libfaketime is not installed (Debian's package is libfaketime)")
	}
	s := &Server{t: t, settings: settings, Address: programs.FreeAddress(t)}
	home := sharedFolder(t)
	if faults.FullDisk {
		run(t, exec.Command("mount", "-t", "tmpfs", "-o", "size="+diskSize, "tmpfs", home))
		t.Cleanup(func() { run(t, exec.Command("umount", "--lazy", home)) })
		s.disk = home
	}
	if faults.ClockJumps {
		s.clockFile = filepath.Join(sharedFolder(t), "offset")
		s.SetClock(faults.ClockOffset)
	}
	s.dir = filepath.Join(home, "data")
	s.initialize()
	s.Restart()
	return s
}

// sharedFolder makes a folder that lasts for the test, and that Postgres's account can write to.
func sharedFolder(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "headroom-e2e-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	return dir
}

// FillDisk leaves no free block on the server's file system. It shrinks the file system first, to spare memory.
func (s *Server) FillDisk() {
	s.t.Helper()
	programs.Eventually(s.t, func() error {
		var stat syscall.Statfs_t
		if err := syscall.Statfs(s.disk, &stat); err != nil {
			return err
		}
		used := (stat.Blocks - stat.Bfree) * uint64(stat.Bsize)
		// This fails if the data has outgrown the new size in the meantime.
		return exec.Command("mount", "-o", fmt.Sprint("remount,size=", used+1<<20), s.disk).Run()
	})
	err := os.WriteFile(filepath.Join(s.disk, "filler"), make([]byte, 64<<20), 0o600)
	if !errors.Is(err, syscall.ENOSPC) {
		s.t.Fatalf("the disk did not fill: %v", err)
	}
}

// FreeDisk undoes FillDisk, and starts the server again if the full disk has ended it.
func (s *Server) FreeDisk() {
	s.t.Helper()
	run(s.t, exec.Command("mount", "-o", "remount,size="+diskSize, s.disk))
	if err := os.Remove(filepath.Join(s.disk, "filler")); err != nil {
		s.t.Fatal(err)
	}
	s.Restart()
}

func fakeTimeLibrary() string {
	found, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1") // The pattern is well formed.
	if found == nil {
		return ""
	}
	return found[0]
}

func (s *Server) clockEnvironment() []string {
	if s.clockFile == "" {
		return nil
	}
	return []string{
		"LD_PRELOAD=" + fakeTimeLibrary(),
		"FAKETIME_TIMESTAMP_FILE=" + s.clockFile,
		"FAKETIME_NO_CACHE=1",
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
		"FAKETIME_DISABLE_SHM=1",
		"NO_FAKE_STAT=1",
	}
}

// SetClock makes the server's clock jump to an offset from the machine's.
func (s *Server) SetClock(offset time.Duration) {
	s.t.Helper()
	next := s.clockFile + ".next"
	if err := os.WriteFile(next, fmt.Appendf(nil, "%+d\n", offset/time.Second), 0o644); err != nil {
		s.t.Fatal(err)
	}
	if err := os.Rename(next, s.clockFile); err != nil {
		s.t.Fatal(err)
	}
}

// Copy takes a base backup of the running server, and starts a second server on it.
// The copy lacks whatever is committed later, as does a standby that has fallen behind.
func (s *Server) Copy() *Server {
	s.t.Helper()
	copied := *s
	copied.Process = nil
	copied.Address = programs.FreeAddress(s.t)
	copied.dir = s.dir + "-copy"
	s.t.Cleanup(func() { os.RemoveAll(copied.dir) })
	run(s.t, s.command("pg_basebackup", "--dbname", s.URL(), "--pgdata", copied.dir, "--checkpoint", "fast", "--no-sync", "--no-manifest"))
	copied.Restart()
	return &copied
}

// FailOverTo stops the server, throws its data away, and serves the data of a copy at its address.
func (s *Server) FailOverTo(copied *Server) {
	s.t.Helper()
	s.Stop(syscall.SIGQUIT)
	copied.Stop(syscall.SIGINT)
	if err := os.RemoveAll(s.dir); err != nil {
		s.t.Fatal(err)
	}
	if err := os.Rename(copied.dir, s.dir); err != nil {
		s.t.Fatal(err)
	}
	s.Restart()
}

// Isolate stops the server, and starts a second one on its data at an address that no client knows.
func (s *Server) Isolate() *Server {
	s.t.Helper()
	s.Stop(syscall.SIGQUIT)
	isolated := *s
	isolated.Process = nil
	isolated.Address = programs.FreeAddress(s.t)
	isolated.Restart()
	return &isolated
}
