package tree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Host is the folder where a live host's "/" is mounted. An absolute link in the folder leads to the host's files,
// and not to the files of the container that reads them.
type Host string

// Path returns where one of the host's files is.
func (h Host) Path(name string) string {
	// The kernel's own links are relative, so they need no resolving. A reading opens thousands of these files.
	if strings.HasPrefix(name, "sys/") || strings.HasPrefix(name, "proc/") {
		return strings.TrimSuffix(string(h), "/") + "/" + name
	}
	if h != "/" {
		name = resolve(os.DirFS(string(h)), name, func(string, string) {})
	}
	return filepath.Join(string(h), name)
}

// Open implements fs.FS.
func (h Host) Open(name string) (fs.File, error) { return os.Open(h.Path(name)) }

// ReadDir implements fs.ReadDirFS.
func (h Host) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(h.Path(name)) }

// Stat implements fs.StatFS.
func (h Host) Stat(name string) (fs.FileInfo, error) { return os.Stat(h.Path(name)) }

// Lstat implements fs.ReadLinkFS.
func (h Host) Lstat(name string) (fs.FileInfo, error) {
	return os.Lstat(filepath.Join(h.Path(path.Dir(name)), path.Base(name)))
}

// ReadLink implements fs.ReadLinkFS.
func (h Host) ReadLink(name string) (string, error) {
	return os.Readlink(filepath.Join(h.Path(path.Dir(name)), path.Base(name)))
}

// ReadFile implements fs.ReadFileFS in half the system calls that package os makes.
func (h Host) ReadFile(name string) ([]byte, error) {
	fd, err := h.open(name)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	data, err := readAll(fd, make([]byte, 0, 128))
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: h.Path(name), Err: err}
	}
	return data, nil
}

func (h Host) open(name string) (int, error) {
	for {
		fd, err := syscall.Open(h.Path(name), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err == nil {
			return fd, nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return 0, &fs.PathError{Op: "open", Path: h.Path(name), Err: err}
		}
	}
}

// readAll reads from the start to the end. The kernel's files may give less
// than was asked for before they end.
func readAll(fd int, data []byte) ([]byte, error) {
	for len(data) <= maxBytes {
		if len(data) == cap(data) {
			data = slices.Grow(data, max(4096, len(data)))
		}
		n, err := syscall.Pread(fd, data[len(data):cap(data)], int64(len(data)))
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return data, err
		}
		data = data[:len(data)+n]
	}
	return nil, syscall.EFBIG
}

// resolve follows the links in name as if files were "/", and calls onLink for each link.
func resolve(files fs.FS, name string, onLink func(name, target string)) string {
	at := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		target, err := fs.ReadLink(files, path.Join(".", next))
		if err != nil || links == maxLinks {
			at = next
			continue
		}
		links++
		onLink(next[1:], target)
		if path.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return path.Join(".", at)
}
