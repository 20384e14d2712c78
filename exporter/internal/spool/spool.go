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
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// The name has the version, so that an older exporter leaves a newer one's spool alone.
	fileName   = "spool.v1"
	firstLine  = "headroom spool 1\n"
	headBytes  = 16
	maxMessage = 17 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is one state in the spool.
type Record struct {
	// Since also has the monotonic clock's reading, unless an earlier process wrote the record.
	Since        time.Time
	offset, size int64
	done         bool
}

// Stats is how a spool stands.
type Stats struct {
	States int
	Bytes  int64
	// Dropped counts the states that were lost since it was opened.
	Dropped int64
}

// Spool is safe for concurrent use.
type Spool struct {
	path  string
	limit int64

	mu sync.Mutex
	// file is nil until it could be opened.
	file    *os.File
	records []*Record
	dropped int64
	// refusedBytes is the size of the last state that the disk refused, until it takes one again.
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

func (s *Spool) scan() error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	for head := make([]byte, headBytes); ; {
		offset := s.end()
		if _, err := s.file.ReadAt(head, offset); err != nil {
			break
		}
		size, sum := headBytes+int64(binary.LittleEndian.Uint32(head[4:])), crc32.New(castagnoli)
		if read, err := io.Copy(sum, io.NewSectionReader(s.file, offset+4, size-4)); err != nil {
			return err
		} else if read != size-4 || sum.Sum32() != binary.LittleEndian.Uint32(head) {
			break
		}
		s.records = append(s.records, &Record{Since: time.Unix(0, int64(binary.LittleEndian.Uint64(head[8:]))), offset: offset, size: size})
	}
	_, err = s.file.WriteAt([]byte(firstLine), 0)
	if err := errors.Join(err, s.file.Truncate(s.end())); err != nil {
		return err
	}
	if info.Size() > s.end() {
		s.dropped++
	}
	return nil
}

func (s *Spool) end() int64 {
	if len(s.records) == 0 {
		return int64(len(firstLine))
	}
	last := s.records[len(s.records)-1]
	return last.offset + last.size
}

// Add returns once the state is on disk. When the spool is full, it drops the older half of the states.
func (s *Spool) Add(report *headroomv1.ReportRequest, since time.Time) (*Record, error) {
	encoded, err := encode(report, since)
	size := int64(len(encoded))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.open(); err != nil {
		return nil, err
	}
	switch {
	case err != nil:
	case int64(len(firstLine))+size > s.limit:
		err = fmt.Errorf("a state of %d bytes does not fit a spool of %d", size, s.limit)
	case s.end()+size > s.limit:
		err = s.keepNewest(min(s.limit/2, s.limit-size-int64(len(firstLine))))
	}
	if err == nil {
		_, err = s.file.WriteAt(encoded, s.end())
		s.refusedBytes = 0
		if err != nil {
			s.refusedBytes = size
		}
	}
	if err = errors.Join(err, s.file.Sync()); err != nil {
		return nil, errors.Join(err, s.file.Truncate(s.end()))
	}
	r := &Record{Since: since, offset: s.end(), size: size}
	s.records = append(s.records, r)
	return r, nil
}

func encode(report *headroomv1.ReportRequest, since time.Time) ([]byte, error) {
	message, err := proto.Marshal(report)
	if err != nil {
		return nil, err
	}
	buffer := bytes.NewBuffer(make([]byte, headBytes))
	deflater, _ := flate.NewWriter(buffer, flate.BestSpeed) // The level is valid, and a buffer takes all.
	_, _ = deflater.Write(message)
	_ = deflater.Close()
	record := buffer.Bytes()
	binary.LittleEndian.PutUint32(record[4:], uint32(len(record)-headBytes))
	binary.LittleEndian.PutUint64(record[8:], uint64(since.UnixNano()))
	binary.LittleEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	return record, nil
}

// keepNewest replaces the file whole, so that a crash leaves the old or the new one.
func (s *Spool) keepNewest(room int64) error {
	first := len(s.records)
	for first > 0 && s.end()-s.records[first-1].offset <= room {
		first--
	}
	from := s.end()
	if first < len(s.records) {
		from = s.records[first].offset
	}
	draft, err := os.OpenFile(s.path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, io.MultiReader(bytes.NewBufferString(firstLine), io.NewSectionReader(s.file, from, s.end()-from)))
	if err = errors.Join(err, draft.Sync()); err == nil {
		err = os.Rename(draft.Name(), s.path)
	}
	if err != nil {
		return errors.Join(err, draft.Close(), os.Remove(draft.Name()))
	}
	for i, r := range s.records {
		if r.offset -= from - int64(len(firstLine)); i < first && !r.done {
			r.done, s.dropped = true, s.dropped+1
		}
	}
	s.file.Close()
	s.file, s.records = draft, slices.Delete(s.records, 0, first)
	return nil
}

// Newest returns the latest state that waits, or nil. It drops one that cannot be read.
func (s *Spool) Newest() (*Record, *headroomv1.ReportRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.records) > 0 {
		r, report := s.records[len(s.records)-1], &headroomv1.ReportRequest{}
		message, err := io.ReadAll(io.LimitReader(flate.NewReader(io.NewSectionReader(s.file, r.offset+headBytes, r.size-headBytes)), maxMessage))
		if err == nil && proto.Unmarshal(message, report) == nil {
			return r, report
		}
		s.dropped++
		s.remove(r)
	}
	return nil, nil
}

// Remove takes out a record, which may be nil. lost counts it as dropped.
func (s *Spool) Remove(r *Record, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r == nil || r.done {
		return
	}
	if s.remove(r); lost {
		s.dropped++
	}
}

func (s *Spool) remove(r *Record) {
	for r.done = true; len(s.records) > 0 && s.records[len(s.records)-1].done; {
		s.records = s.records[:len(s.records)-1]
	}
	_ = s.file.Truncate(s.end()) // What stays is sent again, which does no harm.
}

// Stats returns the figures.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Bytes: s.end(), Dropped: s.dropped}
	for _, r := range s.records {
		if !r.done {
			stats.States++
		}
	}
	return stats
}

// Close leaves what waits for the next process.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
