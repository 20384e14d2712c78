package collector_test

import (
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const socketFile = kubeletDir + "pod-resources/kubelet.sock"

// host is a node's files on disk, with a socket that answers as they say.
type host struct {
	api.UnimplementedPodResourcesListerServer
	t     *testing.T
	dir   string
	calls atomic.Int64
	// beforeList runs in each List call, and may fail it.
	beforeList atomic.Pointer[func(context.Context) error]
	server     *grpc.Server

	mu    sync.Mutex
	files files
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// startHost has no kubelet unless f has a List reply.
func startHost(t *testing.T, f files) *host {
	h := &host{t: t, dir: must(os.MkdirTemp("", "host"))} // t.TempDir is too long for a socket.
	t.Cleanup(func() { os.RemoveAll(h.dir) })
	h.become(f)
	if f[listFile] != nil {
		h.listen()
		h.age()
	}
	return h
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

// listen renames a new socket into place, as a kubelet does when it starts.
func (h *host) listen() {
	check(os.MkdirAll(filepath.Dir(h.path(socketFile)), 0o750))
	listener := must(net.Listen("unix", h.path(socketFile+"~")))
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, h)
	go func() { _ = server.Serve(listener) }()
	h.t.Cleanup(server.Stop)
	h.server = server
	check(os.Rename(h.path(socketFile+"~"), h.path(socketFile)))
}

// age makes the kubelet one that started long ago.
func (h *host) age() {
	then := time.Now().Add(-time.Hour)
	check(os.Chtimes(h.path(socketFile), then, then))
}

// become changes only the files that differ. The socket answers once all have.
func (h *host) become(f files) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, file := range f {
		if old := h.files[name]; !strings.HasPrefix(name, "root/") || old != nil && string(old.Data) == string(file.Data) {
			continue
		}
		check(os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
		switch {
		case file.Mode.IsDir():
			check(os.MkdirAll(h.path(name), 0o755))
		case file.Mode&fs.ModeSymlink != 0:
			check(os.Symlink(string(file.Data), h.path(name)))
		default:
			check(os.WriteFile(h.path("next"), file.Data, 0o644))
			check(os.Rename(h.path("next"), h.path(name)))
		}
	}
	for name := range h.files {
		if f[name] == nil {
			// The folders above it go too, as far as they are empty.
			for os.Remove(h.path(name)) == nil && f[filepath.Dir(name)] == nil {
				name = filepath.Dir(name)
			}
		}
	}
	h.files = f
}

func (h *host) file(name string) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.files[name].Data
}

func (h *host) onList(do func(context.Context) error) { h.beforeList.Store(&do) }

func (h *host) List(ctx context.Context, _ *api.ListPodResourcesRequest) (*api.ListPodResourcesResponse, error) {
	h.calls.Add(1)
	if do := h.beforeList.Load(); do != nil {
		if err := (*do)(ctx); err != nil {
			return nil, err
		}
	}
	reply := &api.ListPodResourcesResponse{}
	return reply, protojson.Unmarshal(h.file(listFile), reply)
}

func (h *host) GetAllocatableResources(context.Context, *api.AllocatableResourcesRequest) (*api.AllocatableResourcesResponse, error) {
	h.calls.Add(1)
	reply := &api.AllocatableResourcesResponse{}
	return reply, protojson.Unmarshal(h.file(offersFile), reply)
}

func (h *host) open(opts collector.Options) *collector.Collector {
	opts.Root = h.path("root")
	c := must(collector.OpenHost(opts))
	h.t.Cleanup(func() { check(c.Close()) })
	return c
}

// expect takes one reading.
func expect(t *testing.T, c *collector.Collector, when string, want account) *headroomv1.NodeSnapshot {
	t.Helper()
	snapshot := c.Read(t.Context()).Snapshot
	if diff := want.diff(snapshot); diff != "" {
		t.Errorf("%s (-want +got):\n%s%v", when, diff, snapshot.Sources)
	}
	checkBooks(t, snapshot)
	return snapshot
}

func sourceNamed(snapshot *headroomv1.NodeSnapshot, name string) *headroomv1.Source {
	for _, source := range snapshot.Sources {
		if source.Name == name {
			return source
		}
	}
	return nil
}

func assertContains(t *testing.T, got any, want string) {
	t.Helper()
	text, _ := got.(string)
	if err, isError := got.(error); isError {
		text = err.Error()
	}
	if !strings.Contains(text, want) {
		t.Errorf("got %q, want it to say %q", text, want)
	}
}
