// Package tree gives the file trees that a node is read through: a live host,
// a folder, an archive, and a recording of any of them.
package tree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	maxLinks = 40 // As in Linux.
	maxDepth = 128
)

var errLinkLoop = errors.New("too many levels of symbolic links")

// Memory is a file tree with symbolic links, none of which leads out of it.
type Memory struct{ top *entry }

// NewMemory returns an empty tree.
func NewMemory() *Memory { return &Memory{top: &entry{name: ".", mode: fs.ModeDir}} }

// entry is a file, folder or link, and its own fs.FileInfo.
type entry struct {
	name     string
	mode     fs.FileMode
	data     []byte // A link's target.
	children map[string]*entry
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Size() int64        { return int64(len(e.data)) }
func (e *entry) Mode() fs.FileMode  { return e.mode | 0o555 }
func (e *entry) ModTime() time.Time { return time.Time{} }
func (e *entry) IsDir() bool        { return e.mode.IsDir() }
func (e *entry) Sys() any           { return nil }

// Put adds a file (mode 0), folder or link, whose data is its target, along
// with the folders above it. It returns how many entries that made.
func (m *Memory) Put(name string, mode fs.FileMode, data []byte) (int, error) {
	parts := strings.Split(name, "/")
	if !fs.ValidPath(name) || len(parts) > maxDepth {
		return 0, fmt.Errorf("%.200q is not a path inside the capture", name)
	}
	if name == "." {
		return 0, nil
	}
	at := m.top
	made := 0
	for _, part := range parts {
		if !at.IsDir() {
			return made, fmt.Errorf("%.200q lies below %q, which is not a folder", name, at.name)
		}
		if at.children == nil {
			at.children = map[string]*entry{}
		}
		if at.children[part] == nil {
			part = strings.Clone(part) // Or it would keep the whole path alive.
			at.children[part] = &entry{name: part, mode: fs.ModeDir}
			made++
		}
		at = at.children[part]
	}
	if !mode.IsDir() && len(at.children) > 0 {
		return made, fmt.Errorf("%.200q is both a folder and a file", name)
	}
	at.mode = mode
	at.data = data
	return made, nil
}

func (m *Memory) find(op, name string, followLast bool) (*entry, error) {
	fail := func(err error) (*entry, error) { return nil, &fs.PathError{Op: op, Path: name, Err: err} }
	if !fs.ValidPath(name) {
		return fail(fs.ErrInvalid)
	}
	trail := []*entry{m.top}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			trail = trail[:max(1, len(trail)-1)]
			continue
		}
		next := trail[len(trail)-1].children[part]
		switch {
		case next == nil:
			return fail(fs.ErrNotExist)
		case next.mode != fs.ModeSymlink || len(rest) == 0 && !followLast:
			trail = append(trail, next)
		case links == maxLinks:
			return fail(errLinkLoop)
		default:
			links++
			if path.IsAbs(string(next.data)) {
				trail = trail[:1]
			}
			rest = append(strings.Split(string(next.data), "/"), rest...)
		}
	}
	return trail[len(trail)-1], nil
}

// Open implements fs.FS.
func (m *Memory) Open(name string) (fs.File, error) {
	found, err := m.find("open", name, true)
	if err != nil {
		return nil, err
	}
	return &openEntry{entry: found, path: name, content: bytes.NewReader(found.data)}, nil
}

// Lstat implements fs.ReadLinkFS.
func (m *Memory) Lstat(name string) (fs.FileInfo, error) {
	found, err := m.find("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return found, nil
}

// ReadLink implements fs.ReadLinkFS.
func (m *Memory) ReadLink(name string) (string, error) {
	found, err := m.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	if found.mode != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return string(found.data), nil
}

// PutJSON adds a file that holds value.
func (m *Memory) PutJSON(name string, value any) error {
	data, err := json.MarshalIndent(value, "", " ")
	if err == nil {
		_, err = m.Put(name, 0, append(data, '\n'))
	}
	return err
}

// Walk visits every entry, in order, parents first.
func (m *Memory) Walk(visit func(name string, mode fs.FileMode, data []byte) error) error {
	var walk func(folder string, at *entry) error
	walk = func(folder string, at *entry) error {
		for _, part := range slices.Sorted(maps.Keys(at.children)) {
			name := path.Join(folder, part)
			child := at.children[part]
			if err := visit(name, child.mode, child.data); err != nil {
				return err
			}
			if err := walk(name, child); err != nil {
				return err
			}
		}
		return nil
	}
	return walk("", m.top)
}

type openEntry struct {
	entry   *entry
	path    string
	content *bytes.Reader
	listed  int
}

func (o *openEntry) Stat() (fs.FileInfo, error) { return o.entry, nil }
func (o *openEntry) Close() error               { return nil }

func (o *openEntry) Read(into []byte) (int, error) {
	if o.entry.IsDir() {
		return 0, &fs.PathError{Op: "read", Path: o.path, Err: errors.New("is a folder")}
	}
	return o.content.Read(into)
}

func (o *openEntry) ReadDir(n int) ([]fs.DirEntry, error) {
	if !o.entry.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: o.path, Err: errors.New("not a folder")}
	}
	names := slices.Sorted(maps.Keys(o.entry.children))[o.listed:]
	if n > 0 {
		if len(names) == 0 {
			return nil, io.EOF
		}
		names = names[:min(n, len(names))]
	}
	o.listed += len(names)
	entries := make([]fs.DirEntry, len(names))
	for i, name := range names {
		entries[i] = fs.FileInfoToDirEntry(o.entry.children[name])
	}
	return entries, nil
}
