package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// probeBytes is a block of most file systems, so that a full one refuses the write.
const probeBytes = 4096

// Check returns why a state could not be added now. It makes the folder and the file if they are missing.
func (s *Spool) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return err
	}
	if err := s.restoreRemovedFile(); err != nil {
		return err
	}
	probe := s.path + ".probe"
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, max(probeBytes, s.refusedBytes)), 0o600)
}

// restoreRemovedFile writes the waiting states to a new file if someone has removed the open one.
func (s *Spool) restoreRemovedFile() error {
	_, err := os.Stat(s.path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	return s.keepNewest(s.end())
}
