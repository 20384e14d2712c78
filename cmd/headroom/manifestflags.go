package main

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// manifestEndings are those of the files that -f reads from a folder, as for kubectl.
var manifestEndings = []string{".json", ".yaml", ".yml"}

// manifestFlags are -f and -R.
type manifestFlags struct {
	paths     []string
	recursive bool
}

// register adds the flags. what says what the files hold.
func (f *manifestFlags) register(flags *pflag.FlagSet, what string) {
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "YAML or JSON `file`, or a folder of such files, "+what+"; repeatable, - for standard input")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "also read the subfolders of each folder that -f names")
}

// files returns the paths, with each folder replaced by its manifests.
func (f *manifestFlags) files() (files []string, _ error) {
	for _, path := range f.paths {
		// A path that cannot be read gives its error when it is opened.
		info, err := os.Stat(path)
		if path == "-" || err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}

		found, err := f.manifestsIn(path)
		if err != nil {
			return nil, fmt.Errorf("-f: %w", err)
		}
		files = append(files, found...)
	}
	return files, nil
}

// manifestsIn passes over hidden names, under which a Git checkout and a mounted ConfigMap keep other copies.
// It also passes over files without any object, such as a template that has rendered to nothing.
func (f *manifestFlags) manifestsIn(folder string) (files []string, _ error) {
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".")
		switch {
		case entry.IsDir() && (isHidden || !f.recursive):
			return fs.SkipDir
		case !entry.IsDir() && !isHidden && slices.Contains(manifestEndings, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(folder, name))
		}
		return nil
	})
	files = slices.DeleteFunc(files, isBlank)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no file that ends in %s and has an object; -R also reads its subfolders", folder, oneOf(manifestEndings))
	}
	return files, err
}

// isBlank reports whether a file has nothing but comments and document separators.
// A file that cannot be read is not blank, so that its error is reported when the file is opened again.
func isBlank(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()

	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for lines.Scan() {
		content, _, _ := strings.Cut(lines.Text(), "#")
		content = strings.TrimSpace(content)
		if content != "" && content != "---" {
			return false
		}
	}
	return lines.Err() == nil
}
