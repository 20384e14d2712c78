// Package reload reads files again when they change, as when a secret is rotated.
package reload

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"
)

const checkEvery = time.Second

// Files holds a value that is parsed from some files. It is safe for concurrent use.
type Files[T any] struct {
	paths  []string
	parse  func(contents [][]byte) (T, error)
	failed func(error)

	mu        sync.Mutex
	checked   time.Time
	contents  [][]byte
	value     T
	lastError string
}

// Open fails unless the files can be read and parsed now. It calls failed once for each later error.
func Open[T any](parse func(contents [][]byte) (T, error), failed func(error), paths ...string) (*Files[T], error) {
	f := &Files[T]{paths: paths, parse: parse, failed: failed}
	return f, f.read()
}

// read parses the files if their contents have changed. It compares contents, since a mounted secret is replaced
// through a link and its modification time is of no use.
func (f *Files[T]) read() error {
	f.checked = time.Now()
	contents := make([][]byte, len(f.paths))
	for i, path := range f.paths {
		var err error
		contents[i], err = os.ReadFile(path)
		if err != nil {
			return err
		}
	}
	if f.contents != nil && slices.EqualFunc(contents, f.contents, bytes.Equal) {
		return nil
	}
	value, err := f.parse(contents)
	if err != nil {
		return err
	}
	f.contents = contents
	f.value = value
	return nil
}

// Get returns the value that the files held at most a second ago. While the files are broken, it returns the last
// good value.
func (f *Files[T]) Get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.checked) < checkEvery {
		return f.value
	}
	err := f.read()
	if err == nil {
		f.lastError = ""
	} else if f.lastError != err.Error() {
		f.lastError = err.Error()
		f.failed(err)
	}
	return f.value
}
