// Package reload keeps what some files hold current, as when a secret is rotated.
package reload

import (
	"bytes"
	"os"
	"slices"
	"sync"
	"time"
)

const checkEvery = time.Second

// Files is safe for concurrent use.
type Files[T any] struct {
	paths  []string
	parse  func(contents [][]byte) (T, error)
	failed func(error)

	mu       sync.Mutex
	checked  time.Time
	contents [][]byte
	value    T
	fault    string
}

// Open fails unless the files can be read now. failed is told once of each later fault.
func Open[T any](parse func(contents [][]byte) (T, error), failed func(error), paths ...string) (*Files[T], error) {
	f := &Files[T]{paths: paths, parse: parse, failed: failed}
	return f, f.read()
}

// read goes by the contents, since a mounted secret changes by a link and keeps no useful time.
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
	if err == nil {
		f.contents = contents
		f.value = value
	}
	return err
}

// Get returns what the files held at most a second ago or, while they are faulty, when they last were sound.
func (f *Files[T]) Get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.checked) < checkEvery {
		return f.value
	}
	if err := f.read(); err == nil {
		f.fault = ""
	} else if f.fault != err.Error() {
		f.fault = err.Error()
		f.failed(err)
	}
	return f.value
}
