// Package load reads the captures and object files that --from names into a fleet.
package load

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// ErrBadPath is wrapped by errors in the paths themselves, as against their content.
var ErrBadPath = errors.New("--from")

// Fleet receives the snapshots and objects that are read.
type Fleet interface {
	AddSnapshot(*headroomv1.NodeSnapshot) error
	AddObjects(r io.Reader, source string) (notes []string, err error)
}

// Options say how Paths reads the files, and which fleet receives their content.
type Options struct {
	Fleet Fleet
	// Stdin is read for the path "-".
	Stdin io.Reader
	// NodeName, if set, names the node of the one capture among the paths.
	NodeName string
	// Note is called with a message for each thing that is skipped.
	Note func(string)
}

// Name returns the name of a path for use in messages.
func Name(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// Paths reads each path into the fleet. The content, not the name, decides whether a path is a capture or holds objects.
func Paths(ctx context.Context, paths []string, opts Options) error {
	if first := slices.Index(paths, "-"); first >= 0 && slices.Contains(paths[first+1:], "-") {
		return fmt.Errorf("%w: standard input can be read only once", ErrBadPath)
	}
	l := loader{Options: opts, capturedIn: map[string]string{}}
	for _, path := range paths {
		if err := l.path(ctx, path); err != nil {
			return err
		}
	}
	if opts.NodeName != "" && len(l.capturedIn) == 0 {
		return fmt.Errorf("%w gives no capture for --node-name to name", ErrBadPath)
	}
	return nil
}

type loader struct {
	Options
	// capturedIn maps a node's name to the path of its capture.
	capturedIn map[string]string
}

func (l *loader) path(ctx context.Context, path string) error {
	if path == "-" {
		return l.stream(ctx, l.Stdin, path)
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadPath, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return l.stream(ctx, file, path)
	}
	capture, err := collector.OpenCapture(path, collector.Options{NodeName: l.NodeName})
	if errors.Is(err, collector.ErrNotCapture) {
		return l.folder(ctx, path)
	}
	if err != nil {
		return err
	}
	return l.capture(ctx, capture, path)
}

var readableEndings = []string{".yaml", ".yml", ".json", ".conf", ".tar", ".tgz"}

// folder reads the files in dir. It chooses them by their endings, since a folder of manifests often holds a README too.
func (l *loader) folder(ctx context.Context, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadPath, err)
	}
	var files, skipped []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") {
			continue
		}
		ending := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
		if !entry.IsDir() && slices.Contains(readableEndings, ending) {
			files = append(files, filepath.Join(dir, name))
		} else {
			skipped = append(skipped, name)
		}
	}
	if len(files) == 0 {
		return fmt.Errorf("%w: %s is no capture (it has no root/ or sys/) and holds no file that ends in %s",
			ErrBadPath, dir, strings.Join(readableEndings, ", "))
	}
	if len(skipped) > 0 {
		l.Note(fmt.Sprintf("%s: passed over subfolders and files of other types, %d in all, such as %s", dir, len(skipped), skipped[0]))
	}
	for _, file := range files {
		if err := l.path(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// stream reads its input once, so that pipes work.
func (l *loader) stream(ctx context.Context, r io.Reader, path string) error {
	buffered := bufio.NewReaderSize(r, 64<<10)
	start, err := buffered.Peek(buffered.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read %s: %w", Name(path), err)
	}
	if len(bytes.TrimSpace(start)) == 0 && err != nil {
		// Most often the kubectl before the pipe has failed, which must not read as an empty fleet.
		return fmt.Errorf("%w: %s is empty", ErrBadPath, Name(path))
	}
	if isArchive(start) {
		name := strings.Replace(Name(path), Name("-"), "stdin", 1)
		capture, err := collector.ReadCapture(buffered, name, collector.Options{NodeName: l.NodeName})
		if err != nil {
			return err
		}
		return l.capture(ctx, capture, path)
	}
	r = buffered
	if bytes.HasPrefix(start, gzipMagic) {
		r, err = gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("%w: %s: %w", ErrBadPath, Name(path), err)
		}
		r = unzipped{r}
	}
	notes, err := l.Fleet.AddObjects(r, Name(path))
	for _, note := range notes {
		l.Note(note)
	}
	return err
}

// unzipped marks a broken compressed file as bad input.
type unzipped struct{ io.Reader }

func (u unzipped) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: the compressed file is broken: %s", ErrBadPath, err.Error())
	}
	return n, err
}

var gzipMagic = []byte{0x1f, 0x8b}

// otherArchiveMagics are the first bytes of bzip2, xz, zstd and zip files.
var otherArchiveMagics = []string{"BZh", "\xfd7zXZ", "\x28\xb5\x2f\xfd", "PK\x03\x04"}

// isArchive reports whether the first bytes of a file are those of a tar archive, which may be gzipped.
// It also accepts the other archive formats, so that the collector can tell the user what to do with them.
func isArchive(start []byte) bool {
	if bytes.HasPrefix(start, gzipMagic) {
		inner, err := gzip.NewReader(bytes.NewReader(start))
		if err != nil {
			return false
		}
		// The compressed stream is cut off, so an error is expected. The bytes before the error are enough.
		start, _ = io.ReadAll(io.LimitReader(inner, 512))
	}
	for _, magic := range otherArchiveMagics {
		if bytes.HasPrefix(start, []byte(magic)) {
			return true
		}
	}
	const tarMagicOffset = 257
	if len(start) <= tarMagicOffset {
		return false
	}
	// A tar header pads its fields with zero bytes, which a text file does not have.
	hasZeroByte := bytes.IndexByte(start[:tarMagicOffset], 0) >= 0
	return hasZeroByte && bytes.HasPrefix(start[tarMagicOffset:], []byte("ustar"))
}

func (l *loader) capture(ctx context.Context, capture *collector.Collector, path string) error {
	defer capture.Close()
	snapshot := capture.Read(ctx).Snapshot
	if earlier, repeated := l.capturedIn[snapshot.Name]; repeated {
		if l.NodeName != "" {
			return fmt.Errorf("%w: --node-name can name one capture, and %s and %s are two", ErrBadPath, earlier, Name(path))
		}
		return fmt.Errorf("%w: %s and %s are both captures of node %q; keep one", ErrBadPath, earlier, Name(path), snapshot.Name)
	}
	l.capturedIn[snapshot.Name] = Name(path)
	if err := l.Fleet.AddSnapshot(snapshot); err != nil {
		return fmt.Errorf("%s: %w", Name(path), err)
	}
	return nil
}
