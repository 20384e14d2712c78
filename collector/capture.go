package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector/internal/account"
	"github.com/headroom/headroom/collector/internal/capture"
	"github.com/headroom/headroom/collector/internal/gather"
	"github.com/headroom/headroom/collector/internal/source"
	"github.com/headroom/headroom/collector/internal/tree"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// OpenCapture returns a collector of the capture at path: a folder, a tar file or a tar.gz.
func OpenCapture(path string, opts Options) (*Collector, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, inputError{err}
	}
	if !info.IsDir() {
		file, err := os.Open(path)
		if err != nil {
			return nil, inputError{err}
		}
		defer file.Close()
		return ReadCapture(file, path, opts)
	}
	folder, err := tree.OpenFolder(path)
	if err != nil {
		return nil, inputError{err}
	}
	c, err := OpenCaptureFS(folder, path, opts)
	if err != nil {
		folder.Close()
		return nil, err
	}
	c.release = folder.Close
	return c, nil
}

// ReadCapture returns a collector of the capture in a tar or tar.gz stream.
// name is for errors, and gives the node's name if nothing else does.
func ReadCapture(archive io.Reader, name string, opts Options) (*Collector, error) {
	files, err := tree.Unpack(archive)
	if errors.Is(err, tree.ErrNotArchive) {
		return nil, fmt.Errorf("%s: %w: %w", name, ErrNotCapture, err)
	}
	if err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	return OpenCaptureFS(files, name, opts)
}

// OpenCaptureFS returns a collector of the capture in files. name is used as in ReadCapture.
func OpenCaptureFS(files fs.FS, name string, opts Options) (*Collector, error) {
	captured, err := capture.Open(files, opts.NodeName)
	if errors.Is(err, capture.ErrNotFound) {
		return nil, fmt.Errorf("%s: %w: %w", name, ErrNotCapture, err)
	}
	if err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	setup := gather.Setup{
		Root:        captured.Root,
		Services:    captured,
		Failures:    map[string]error{},
		NodeName:    opts.NodeName,
		DefaultName: cmp.Or(captured.NodeName, nameOfPath(name)),
	}
	for failed, message := range captured.Failures {
		setup.Failures[failed] = errors.New(message)
	}
	setup.Declared, err = declaredSource(opts, captured.Resources)
	if err != nil {
		return nil, err
	}
	const usualPageBytes = 4096
	c := &Collector{
		labels:          map[string]string{},
		resourcesFile:   opts.ResourcesFile,
		configFromFlags: captured.ConfigFromFlags,
		meter:           &meter{read: readerOf(captured.Root), pageBytes: cmp.Or(captured.PageBytes, usualPageBytes)},
		gatherer:        &gather.Gatherer{Setup: setup},
		lastSuccess:     map[string]time.Time{},
		release:         func() error { return nil },
	}
	maps.Copy(c.labels, captured.Labels)
	maps.Copy(c.labels, opts.Labels)

	outcome := c.gather(context.Background(), c.gatherer)
	if err := firstBroken(outcome.Facts.Errors, setup.Failures); err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	c.firstReading = new(c.account(outcome))
	if err := checkSize(c.firstReading.Snapshot); err != nil {
		return nil, badInput("%s: %w", name, err)
	}
	return c, nil
}

func readerOf(root fs.FS) func(string) ([]byte, error) {
	return func(name string) ([]byte, error) { return fs.ReadFile(root, name) }
}

func nameOfPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	name := filepath.Base(path)
	for _, suffix := range []string{".gz", ".tgz", ".tar"} {
		name = cmp.Or(strings.TrimSuffix(name, suffix), name)
	}
	return strings.ToValidUTF8(name, "?")
}

// firstBroken returns the first error which shows that the capture itself is broken, and not the node that it was
// taken from. A kubelet's file that cannot be parsed only fails its source, as on a live host.
func firstBroken(errs, recorded map[string]error) error {
	// These sources come from files that are valid in every capture that Headroom writes.
	mustParse := []string{source.Machine, source.PodResources, source.Allocatable, source.Configz, source.Node, source.Pods, source.NVML}
	for _, name := range slices.Sorted(maps.Keys(errs)) {
		err := errs[name]
		if !source.Failed(err) || recorded[name] != nil {
			continue
		}
		if slices.Contains(mustParse, name) || errors.Is(err, source.ErrLimit) {
			return err
		}
	}
	return nil
}

func checkSize(snapshot *headroomv1.NodeSnapshot) error {
	return cmp.Or(
		source.CheckLimit(len(snapshot.Pods), source.MaxPods, "pods"),
		source.CheckLimit(len(snapshot.Devices), source.MaxDevices, "devices"),
		source.CheckLimit(proto.Size(snapshot), source.MaxSnapshotBytes, "bytes of snapshot"),
	)
}

// WriteCapture reads the node once more and writes what it read as a tar.gz,
// with no environment variable, command line or token. anonymize replaces the
// names that people chose.
func (c *Collector) WriteCapture(ctx context.Context, w io.Writer, anonymize bool) error {
	// A gatherer of its own has nothing cached, so it touches every file.
	setup := c.gatherer.Setup
	recorder := tree.Record(setup.Root, capture.IsVerbatim)
	setup.Root = recorder
	setup.ReadsEveryFile = true
	facts := c.gather(ctx, &gather.Gatherer{Setup: setup}).Facts
	if err := ctx.Err(); err != nil {
		return err
	}
	result := account.Reconcile(facts, account.History{})
	counters := meter{read: readerOf(recorder), pageBytes: c.meter.pageBytes, owners: result.Owners}
	counters.measure()
	return capture.Write(w, capture.Contents{
		Facts:     facts,
		Sources:   result.Snapshot.Sources,
		Verbatim:  recorder.Stop(),
		PageBytes: c.meter.pageBytes,
	}, anonymize)
}
