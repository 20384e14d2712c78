package configdir

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
)

// maxDepth is the deepest nesting of folders that is read. The limit also ends a loop of links.
const maxDepth = 8

var extensions = []string{".yaml", ".yml", ".json", ".conf"}

// contents is one reading of the folder, by file name.
type contents map[string]file

// file has either the text of a file, or the reason why it could not be read.
type file struct{ text, failure string }

// empty reports whether there is no file.
func (c contents) empty() bool { return len(c) == 0 }

func (f *Folder) read() (contents, error) {
	all := contents{}
	return all, f.readInto(all, "", 0)
}

// readInto adds the files under a folder to all. It follows links to folders, since a ConfigMap's folders are mounted as links.
func (f *Folder) readInto(all contents, folder string, depth int) error {
	entries, err := os.ReadDir(filepath.Join(f.Path, folder))
	if err != nil {
		return err
	}
	if depth > maxDepth {
		return fmt.Errorf("%s is nested deeper than the limit of %d folders", folder, maxDepth)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := filepath.Join(folder, entry.Name())
		path := filepath.Join(f.Path, name)
		key := strings.ToValidUTF8(name, "?")
		info, err := os.Stat(path)
		switch {
		case err != nil:
			// Whatever its name, a link that leads nowhere may have led to a folder of objects.
			all[key] = file{failure: err.Error()}
		case info.IsDir():
			if err := f.readInto(all, name, depth+1); err != nil {
				return err
			}
		case hasMisspelledExtension(name):
			const problem = "the extension %q looks like a misspelling of .yaml, .yml or .json; rename or remove the file"
			all[key] = file{failure: fmt.Sprintf(problem, filepath.Ext(name))}
		case !slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			continue
		case !info.Mode().IsRegular():
			all[key] = file{failure: "not a plain file"}
		default:
			all[key] = readFile(path)
		}
	}
	return nil
}

func readFile(path string) file {
	opened, err := os.Open(path)
	if err != nil {
		return file{failure: err.Error()}
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, manifest.MaxRequestBytes+1))
	if err != nil {
		return file{failure: err.Error()}
	}
	if strings.TrimSpace(string(text)) == "" {
		return file{failure: "the file is empty, as after a failed write; to define no objects, put a comment in it"}
	}
	return file{text: string(text)}
}
