package hardware

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// folder is a place in sysfs or procfs. Which files it has depends on the
// kernel and the driver, and some refuse a read in some states (a link that is
// down has no speed), so most methods give nothing in place of an error.
type folder struct {
	root fs.FS
	path string
}

func (f folder) sub(name string) folder {
	return folder{f.root, f.path + "/" + name}
}

func (f folder) read(name string) (string, error) {
	data, err := fs.ReadFile(f.root, f.path+"/"+name)
	return strings.TrimSpace(string(data)), err
}

// text returns a file's content as valid UTF-8, which protobuf demands and firmware does not promise.
func (f folder) text(name string) string {
	text, _ := f.read(name)
	return strings.ToValidUTF8(text, "?")
}

// number returns the positive number in a file, or 0 if the file holds none.
func (f folder) number(name string) uint64 {
	return parseNumber(f.text(name))
}

func parseNumber(text string) uint64 {
	number, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return 0
	}
	return number
}

// fields reads a file of lines that each hold a key, the separator and a value.
func (f folder) fields(name, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(f.text(name)) {
		if key, value, ok := strings.Cut(line, separator); ok {
			fields[key] = strings.TrimSpace(value)
		}
	}
	return fields
}

// names lists the entries that start with prefix.
func (f folder) names(prefix string) []string {
	entries, _ := fs.ReadDir(f.root, f.path)
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// follow returns where a link leads, or the entry itself when it is not a link.
func (f folder) follow(name string) folder {
	target, err := fs.ReadLink(f.root, f.path+"/"+name)
	if err != nil {
		return f.sub(name)
	}
	return folder{f.root, path.Join(f.path, target)}
}

// linkName is the last element of a link's target.
func (f folder) linkName(name string) string {
	target, err := fs.ReadLink(f.root, f.path+"/"+name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}
