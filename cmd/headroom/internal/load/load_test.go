package load

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// recorder lists what it is given.
type recorder []string

func (r *recorder) AddSnapshot(s *headroomv1.NodeSnapshot) error {
	*r = append(*r, "node "+s.Name+" with CPUs "+s.GetMachine().GetOnlineCpus())
	return nil
}

func (r *recorder) AddObjects(in io.Reader, source string) ([]string, error) {
	text, err := io.ReadAll(in)
	*r = append(*r, source+" holds "+string(text))
	return nil, err
}

var machine = fstest.MapFS{
	"sys/devices/system/cpu/online":                             {Data: []byte("0\n")},
	"sys/devices/system/cpu/cpu0/topology/thread_siblings_list": {Data: []byte("0\n")},
	"sys/devices/system/node/online":                            {Data: []byte("0\n")},
	"sys/devices/system/node/node0/cpulist":                     {Data: []byte("0\n")},
	"sys/devices/system/node/node0/meminfo":                     {Data: []byte("Node 0 MemTotal: 1024 kB\n")},
}

func zipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// loadFrom runs Paths in a folder of files whose names say little of their content.
func loadFrom(t *testing.T, paths, nodeName string) (recorder, error) {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(w.AddFS(machine), w.Close()); err != nil {
		t.Fatal(err)
	}
	objects := []byte("kind: Node")
	t.Chdir(t.TempDir())
	if err := errors.Join(os.CopyFS("bare", machine), os.CopyFS(".", fstest.MapFS{
		"plain":            {Data: archive.Bytes()},
		"n1.tar.gz":        {Data: zipped(t, archive.Bytes())},
		"objects.tar":      {Data: objects},
		"zipped":           {Data: zipped(t, objects)},
		"cut.gz":           {Data: zipped(t, objects)[:20]},
		"cut.tar.gz":       {Data: zipped(t, archive.Bytes()[:1200])},
		"empty":            {Data: []byte("\n")},
		"mixed/a.YAML":     {Data: objects},
		"mixed/b.conf":     {Data: []byte("BlockName=b")},
		"mixed/n1.tgz":     {Data: zipped(t, archive.Bytes())},
		"mixed/README":     {},
		"mixed/.swap.yaml": {},
		"other/README":     {},
	})); err != nil {
		t.Fatal(err)
	}
	var got recorder
	note := func(text string) { got = append(got, text) }
	err := Paths(t.Context(), strings.Fields(paths), Options{Fleet: &got, Stdin: &archive, NodeName: nodeName, Note: note})
	return got, err
}

func TestContentDecides(t *testing.T) {
	got, err := loadFrom(t, "bare plain - objects.tar zipped mixed", "")
	want := recorder{
		"node bare with CPUs 0", "node plain with CPUs 0", "node stdin with CPUs 0", "objects.tar holds kind: Node", "zipped holds kind: Node",
		"mixed: passed over subfolders and files of other types, 1 in all, such as README", "mixed/a.YAML holds kind: Node",
		"mixed/b.conf holds BlockName=b", "node n1 with CPUs 0",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestNodeName(t *testing.T) {
	for _, path := range []string{"bare", "n1.tar.gz", "-"} {
		if got, err := loadFrom(t, path, "mine"); err != nil || !cmp.Equal(got, recorder{"node mine with CPUs 0"}) {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct{ paths, nodeName, want string }{
		{"missing", "", "--from: open missing: no such file"},
		{"empty", "", "empty is empty"},
		{"other", "", "other is no capture"},
		{"cut.gz", "", "the compressed file is broken"},
		{"cut.tar.gz", "", "cut.tar.gz"},
		{"- -", "", "only once"},
		{"n1.tar.gz mixed", "", `n1.tar.gz and mixed/n1.tgz are both captures of node "n1"`},
		{"bare plain", "mine", "--node-name can name one capture"},
		{"zipped", "mine", "no capture for --node-name"},
	} {
		_, err := loadFrom(t, c.paths, c.nodeName)
		if !errors.Is(err, ErrBadPath) && !errors.Is(err, collector.ErrBadInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want bad input with %q", c.paths, err, c.want)
		}
	}
}
