package spool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Whatever the file holds, the spool opens, gives back only what was put in, and works on.
func FuzzDamagedFile(f *testing.F) {
	file := []byte(firstLine)
	since := time.Unix(1, 0)
	for _, node := range []string{"a", "b", "c"} {
		record, err := encode(&headroomv1.ReportRequest{Node: node}, since)
		if err != nil {
			f.Fatal(err)
		}
		file = append(file, record...)
	}
	seeded.Fuzz(f, 60, []string{string(file)}, func(t *testing.T, content string) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, fileName), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s := New(dir, 1<<30)
		if err := s.Check(); err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		if _, err := s.Add(&headroomv1.ReportRequest{Node: "+"}, since); err != nil {
			t.Fatal(err)
		}
		var nodes string
		for r, report := s.Newest(); r != nil; r, report = s.Newest() {
			nodes = report.Node + nodes
			s.Remove(r, false)
		}
		intact := strings.HasPrefix(content, string(file))
		if !strings.HasSuffix(nodes, "+") || strings.Trim(nodes, "abc") != "+" || intact && !strings.HasPrefix(nodes, "abc") || s.Stats().Bytes != int64(len(firstLine)) {
			t.Fatalf("got the states %q, and then %+v", nodes, s.Stats())
		}
		if lost := len(content) > len(firstLine) && nodes == "+"; lost && s.Stats().Dropped == 0 {
			t.Fatal("a loss was not counted")
		}
	})
}
