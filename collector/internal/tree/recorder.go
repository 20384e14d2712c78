package tree

import (
	"io/fs"
	"path"
	"sync"
)

// Recorder is a file tree that keeps a copy of the wanted files, folders and
// links that are read through it.
type Recorder struct {
	files  fs.FS
	wanted func(name string) bool

	mu   sync.Mutex
	kept *Memory
}

// Record returns a Recorder of files.
func Record(files fs.FS, wanted func(name string) bool) *Recorder {
	return &Recorder{files: files, wanted: wanted, kept: NewMemory()}
}

// Stop ends the recording and returns it.
func (r *Recorder) Stop() *Memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := r.kept
	r.kept = NewMemory() // For a reader that hung and wakes later.
	return kept
}

// keep copies an entry to where it really is, along with the links that lead there.
func (r *Recorder) keep(name string, mode fs.FileMode, data []byte) {
	if !r.wanted(name) {
		return
	}
	put := func(name string, mode fs.FileMode, data []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if _, err := r.kept.Lstat(name); err != nil || data != nil {
			_, _ = r.kept.Put(name, mode, data) // It fails only if the tree changed shape meanwhile.
		}
	}
	onLink := func(link, target string) { put(link, fs.ModeSymlink, []byte(target)) }
	if mode == fs.ModeSymlink {
		put(path.Join(resolve(r.files, path.Dir(name), onLink), path.Base(name)), mode, data)
	} else if resolved := resolve(r.files, name, onLink); r.wanted(resolved) {
		put(resolved, mode, data)
	}
}

// Open implements fs.FS, and records nothing: readers use the methods below.
func (r *Recorder) Open(name string) (fs.File, error) { return r.files.Open(name) }

// Lstat implements fs.ReadLinkFS.
func (r *Recorder) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(r.files, name) }

// Stat implements fs.StatFS.
func (r *Recorder) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(r.files, name)
	if err == nil {
		r.keep(name, info.Mode()&fs.ModeDir, nil)
	}
	return info, err
}

// ReadFile implements fs.ReadFileFS.
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	data, err := fs.ReadFile(r.files, name)
	if err == nil {
		r.keep(name, 0, data)
	}
	return data, err
}

// ReadLink implements fs.ReadLinkFS.
func (r *Recorder) ReadLink(name string) (string, error) {
	target, err := fs.ReadLink(r.files, name)
	if err == nil {
		r.keep(name, fs.ModeSymlink, []byte(target))
	}
	return target, err
}

// ReadDir implements fs.ReadDirFS. It records folders and links, but files only once they are read.
func (r *Recorder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(r.files, name)
	if err != nil || !r.wanted(name) {
		return entries, err
	}
	r.keep(name, fs.ModeDir, nil)
	for _, entry := range entries {
		if child := path.Join(name, entry.Name()); entry.IsDir() {
			r.keep(child, fs.ModeDir, nil)
		} else if entry.Type() == fs.ModeSymlink {
			_, _ = r.ReadLink(child)
		}
	}
	return entries, nil
}
