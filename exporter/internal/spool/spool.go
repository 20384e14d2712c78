// Package spool keeps the states that an aggregator has not acknowledged, in one bounded file.
//
// The file is a line that names the format, and then records. Each has, little-endian:
//
//	uint32  CRC-32C of the rest of the record
//	uint32  length of the body
//	int64   when the state began, in Unix nanoseconds
//	body    a ReportRequest in protobuf, deflated
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// fileName includes the version, so that an older exporter leaves the spool of a newer one alone.
	fileName  = "spool.v1"
	firstLine = "headroom spool 1\n"
	// firstOffset is where the first record begins.
	firstOffset = int64(len(firstLine))
)

// Stats says how much a spool holds and how much it has lost.
type Stats struct {
	States int
	Bytes  int64
	// Dropped counts the states that were lost since the spool was opened.
	Dropped int64
}

// Spool is a bounded file of states. It is safe for concurrent use.
type Spool struct {
	path  string
	limit int64

	mu sync.Mutex
	// file is nil until the file could be opened.
	file    *os.File
	records []*Record
	dropped int64
	// refusedBytes is the size of the last state that the disk refused. It is 0 again once the disk accepts a state.
	refusedBytes int64
}

// New returns the spool of a folder. limit is in bytes. Check and Add open its file, as soon as that is possible.
func New(dir string, limit int64) *Spool {
	return &Spool{path: filepath.Join(dir, fileName), limit: limit}
}

// open opens the spool's file, and keeps each record before the first incomplete one. It does nothing once it has
// succeeded.
func (s *Spool) open() error {
	if s.file != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	s.file = file
	if err := s.scan(); err != nil {
		file.Close()
		s.file = nil
		s.records = nil
		return err
	}
	return nil
}

// scan finds the records in the file, and cuts the file off after the last whole one.
func (s *Spool) scan() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	for {
		record, err := recordAt(s.file, s.end())
		if err != nil {
			return err
		}
		if record == nil {
			break
		}
		s.records = append(s.records, record)
	}
	_, err = s.file.WriteAt([]byte(firstLine), 0)
	err = errors.Join(err, s.file.Truncate(s.end()))
	if err != nil {
		return err
	}
	if info.Size() > s.end() {
		s.dropped++
	}
	return nil
}

// end returns the offset at which the next record will begin.
func (s *Spool) end() int64 {
	if len(s.records) == 0 {
		return firstOffset
	}
	last := s.records[len(s.records)-1]
	return last.offset + last.size
}

// Add returns once the state is on disk. When the spool is full, it drops the older half of the states.
func (s *Spool) Add(report *headroomv1.ReportRequest, since time.Time) (*Record, error) {
	encoded, err := encode(report, since)
	if err != nil {
		return nil, err
	}
	size := int64(len(encoded))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.makeRoom(size); err != nil {
		return nil, err
	}
	if err := s.write(encoded); err != nil {
		return nil, err
	}
	record := &Record{Since: since, offset: s.end(), size: size}
	s.records = append(s.records, record)
	return record, nil
}

// makeRoom drops old states if a record of this size would not fit within the limit.
func (s *Spool) makeRoom(size int64) error {
	if firstOffset+size > s.limit {
		return fmt.Errorf("a state of %d bytes does not fit a spool of %d", size, s.limit)
	}
	if s.end()+size <= s.limit {
		return nil
	}
	return s.keepNewest(min(s.limit/2, s.limit-size-firstOffset))
}

// write puts a record at the end of the file and waits for the disk. If that fails, it takes the record out again.
func (s *Spool) write(encoded []byte) error {
	_, err := s.file.WriteAt(encoded, s.end())
	s.refusedBytes = 0
	if err != nil {
		s.refusedBytes = int64(len(encoded))
	}
	err = errors.Join(err, s.file.Sync())
	if err != nil {
		return errors.Join(err, s.file.Truncate(s.end()))
	}
	return nil
}

// keepNewest keeps as many of the newest records as fit in maxBytes, and drops the others.
func (s *Spool) keepNewest(maxBytes int64) error {
	first := len(s.records)
	from := s.end()
	for first > 0 && s.end()-s.records[first-1].offset <= maxBytes {
		first--
		from = s.records[first].offset
	}
	if err := s.replaceFile(from); err != nil {
		return err
	}
	for _, record := range s.records[:first] {
		if !record.removed {
			record.removed = true
			s.dropped++
		}
	}
	s.records = slices.Delete(s.records, 0, first)
	for _, record := range s.records {
		record.offset -= from - firstOffset
	}
	return nil
}

// replaceFile copies the records from an offset onwards to a new file, and renames that file over the spool.
// A crash therefore leaves either the old file or the new one.
func (s *Spool) replaceFile(from int64) error {
	draft, err := os.OpenFile(s.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	kept := io.NewSectionReader(s.file, from, s.end()-from)
	_, err = io.Copy(draft, io.MultiReader(bytes.NewBufferString(firstLine), kept))
	err = errors.Join(err, draft.Sync())
	if err == nil {
		err = os.Rename(draft.Name(), s.path)
	}
	if err != nil {
		return errors.Join(err, draft.Close(), os.Remove(draft.Name()))
	}
	s.file.Close()
	s.file = draft
	return nil
}

// Newest returns the latest state that waits, or nil. It drops a state that cannot be read.
func (s *Spool) Newest() (*Record, *headroomv1.ReportRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.records) > 0 {
		record := s.records[len(s.records)-1]
		report, err := record.decode(s.file)
		if err == nil {
			return record, report
		}
		s.dropped++
		s.remove(record)
	}
	return nil, nil
}

// Remove takes a record out of the spool. The record may be nil. If lost is set, the state counts as dropped.
func (s *Spool) Remove(record *Record, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if record == nil || record.removed {
		return
	}
	s.remove(record)
	if lost {
		s.dropped++
	}
}

// remove marks a record as removed, and cuts the removed records off the end of the file.
func (s *Spool) remove(record *Record) {
	record.removed = true
	for len(s.records) > 0 && s.records[len(s.records)-1].removed {
		s.records = s.records[:len(s.records)-1]
	}
	_ = s.file.Truncate(s.end()) // If this fails, the next process sends the states again, which does no harm.
}

// Stats returns the spool's current size and losses.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Bytes: s.end(), Dropped: s.dropped}
	for _, r := range s.records {
		if !r.removed {
			stats.States++
		}
	}
	return stats
}

// Close closes the file. The states that still wait stay in it for the next process.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
