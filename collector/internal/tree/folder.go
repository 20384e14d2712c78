package tree

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Folder is a folder that someone else filled. No link leads out of it, and
// no pipe or huge file in it stalls a reader.
type Folder struct{ root *os.Root }

// OpenFolder opens the folder at path.
func OpenFolder(path string) (*Folder, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Folder{root}, nil
}

// Open implements fs.FS.
func (f *Folder) Open(name string) (fs.File, error) {
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.IsDir() && !info.Mode().IsRegular():
		err = errors.New("not a file or folder")
	case info.Size() > maxBytes:
		err = errTooLarge
	default:
		return file, nil
	}
	file.Close()
	return nil, &fs.PathError{Op: "open", Path: name, Err: err}
}

// Lstat implements fs.ReadLinkFS.
func (f *Folder) Lstat(name string) (fs.FileInfo, error) { return f.root.Lstat(name) }

// ReadLink implements fs.ReadLinkFS.
func (f *Folder) ReadLink(name string) (string, error) { return f.root.Readlink(name) }

// Close releases the folder.
func (f *Folder) Close() error { return f.root.Close() }
