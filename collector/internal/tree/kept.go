package tree

import "syscall"

// maxKept leaves most of the usual limit on open files to the rest of the program.
const maxKept = 3000

// Kept reads the same files of a host again and again, at a quarter of the
// cost, by keeping them open. It is not safe for concurrent use.
type Kept struct {
	host   Host
	files  map[string]*keptFile
	buffer []byte
}

type keptFile struct {
	fd   int
	used bool
}

// Keep returns a Kept with nothing open yet.
func (h Host) Keep() *Kept {
	return &Kept{host: h, files: map[string]*keptFile{}, buffer: make([]byte, 0, 4096)}
}

// Read returns a file's content, which lasts until the next call.
func (k *Kept) Read(name string) ([]byte, error) {
	file := k.files[name]
	if file == nil {
		if len(k.files) >= maxKept {
			return k.host.ReadFile(name)
		}
		fd, err := k.host.open(name)
		if err != nil {
			return nil, err
		}
		file = &keptFile{fd: fd}
		k.files[name] = file
	}
	data, err := readAll(file.fd, k.buffer[:0])
	file.used = err == nil
	if err != nil {
		return nil, err
	}
	k.buffer = data
	return data, nil
}

// Sweep closes the files that have not been read since the last sweep.
func (k *Kept) Sweep() {
	for name, file := range k.files {
		if !file.used {
			_ = syscall.Close(file.fd)
			delete(k.files, name)
		}
		file.used = false
	}
}

// Close closes every file.
func (k *Kept) Close() {
	k.Sweep()
	k.Sweep()
}
