package spool

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func open(t *testing.T, dir string, limit int64) *Spool {
	s := New(dir, limit)
	if err := s.Check(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func add(t *testing.T, s *Spool, sequence int64) *Record {
	r, err := s.Add(&headroomv1.ReportRequest{
		Node: "n", Position: &headroomv1.Position{Epoch: 1, Sequence: sequence}, Snapshot: &headroomv1.NodeSnapshot{Name: "n", Labels: map[string]string{"state": fmt.Sprint(sequence)}},
	}, time.Unix(1000*sequence, 0))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func drain(t *testing.T, s *Spool) (sequences []int64) {
	for r, report := s.Newest(); r != nil; r, report = s.Newest() {
		sequence := report.Position.Sequence
		sequences = append(sequences, sequence)
		if r.Since.Unix() != 1000*sequence || report.Snapshot.Labels["state"] != fmt.Sprint(sequence) {
			t.Errorf("%v since %v", report, r.Since)
		}
		s.Remove(r, false)
	}
	return sequences
}

func TestWriteThatIsTornAnywhereCostsOnlyItself(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 1<<20)
	path := filepath.Join(dir, fileName)
	add(t, s, 1)
	add(t, s, 2)
	whole := int(s.Stats().Bytes)
	add(t, s, 3)
	file, _ := os.ReadFile(path)
	for cut := whole + 1; cut < len(file); cut++ {
		// A crash can leave the file short, or at its full length with zeros.
		for _, torn := range [][]byte{file[:cut], append(slices.Clone(file[:cut]), make([]byte, len(file)-cut)...)} {
			if err := os.WriteFile(path, torn, 0o600); err != nil || slices.Equal(torn, file) {
				continue
			}
			s := open(t, dir, 1<<20)
			add(t, s, 4)
			if s.Stats().Dropped != 1 || !slices.Equal(drain(t, s), []int64{4, 2, 1}) {
				t.Fatalf("cut at %d of %d: %+v", cut, len(file), s.Stats())
			}
		}
	}
}

func TestOverflowDropsTheOldestAndCountsThem(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 1000)
	first := add(t, s, 1)
	for sequence := int64(2); sequence <= 100; sequence++ {
		add(t, s, sequence)
		if info, err := os.Stat(filepath.Join(dir, fileName)); err != nil || info.Size() > 1000 {
			t.Fatal(info.Size(), err)
		}
	}
	s.Remove(first, false) // Its acknowledgement comes late.
	stats := s.Stats()
	kept := drain(t, open(t, dir, 1000))
	if len(kept) < 5 || len(kept) != stats.States || kept[0] != 100 || kept[len(kept)-1] != stats.Dropped+1 || stats.Dropped+int64(len(kept)) != 100 {
		t.Errorf("kept %v, with %+v", kept, stats)
	}
}

// Each file was written by the release that brought in its format, with the states 1 to 3.
func TestEveryFormatOpensWhole(t *testing.T) {
	formats, _ := filepath.Glob("testdata/spool.v*")
	if !slices.Contains(formats, "testdata/"+fileName) {
		s := open(t, "testdata", 1<<20)
		add(t, s, 1)
		add(t, s, 2)
		add(t, s, 3)
		t.Fatalf("testdata/%s was missing, and has been written: commit it", fileName)
	}
	for _, format := range formats {
		dir := t.TempDir()
		file, _ := os.ReadFile(format)
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(format)), file, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := drain(t, open(t, dir, 1<<20)); !slices.Equal(got, []int64{3, 2, 1}) {
			t.Errorf("%s has %v", format, got)
		}
	}
}
