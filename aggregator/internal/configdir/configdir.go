// Package configdir keeps the stored definitions in step with a folder of files.
package configdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/manifest"
	"github.com/headroom/headroom/aggregator/internal/service"
)

// interval is between readings. Reading sees what a watch can miss: a swapped
// link, as of a ConfigMap or git-sync, and a network file system.
const interval = time.Second

// Folder is one config folder.
type Folder struct {
	Path    string
	Service *service.Service
	Log     *slog.Logger

	// seen is the last reading, and synced the last that was stored.
	seen, synced contents
	lastFailure  string
}

// contents is by file name.
type contents map[string]file

type file struct{ text, failure string }

// Watch applies each change that has lasted two readings, since a file that is
// half written can be valid and yet lack objects. It returns when ctx ends.
func (f *Folder) Watch(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, err := f.read()
		if settled := maps.Equal(now, f.seen); err == nil && settled && !maps.Equal(now, f.synced) {
			err = f.apply(ctx, now)
		}
		f.seen = now
		if failure := fmt.Sprint(err); failure != f.lastFailure && ctx.Err() == nil {
			if f.lastFailure = failure; err != nil {
				f.Log.Error("the config folder is not applied; its objects stay as they are", "error", err)
			}
		}
	}
}

// Check reports whether the folder can be read.
func (f *Folder) Check() error {
	_, err := os.ReadDir(f.Path)
	return err
}

// Sync applies the folder as it is.
func (f *Folder) Sync(ctx context.Context) (err error) {
	if f.seen, err = f.read(); err != nil {
		return err
	}
	return f.apply(ctx, f.seen)
}

// maxDepth also ends a loop of links.
const maxDepth = 8

func (f *Folder) read() (contents, error) {
	all := contents{}
	return all, f.readInto(all, "", 0)
}

// readInto follows links to folders, which is how a ConfigMap's are mounted.
func (f *Folder) readInto(all contents, folder string, depth int) error {
	entries, err := os.ReadDir(filepath.Join(f.Path, folder))
	if err == nil && depth > maxDepth {
		err = fmt.Errorf("%s is nested deeper than the limit of %d folders", folder, maxDepth)
	}
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		path := filepath.Join(f.Path, name)
		switch info, statErr := os.Stat(path); {
		case err != nil:
			return err
		case strings.HasPrefix(entry.Name(), "."):
		case statErr == nil && info.IsDir():
			err = f.readInto(all, name, depth+1)
		case slices.Contains([]string{".yaml", ".yml", ".json", ".conf"}, strings.ToLower(filepath.Ext(name))):
			text, failure := readFile(path)
			if name = strings.ToValidUTF8(name, "?"); failure != nil {
				all[name] = file{failure: failure.Error()}
			} else {
				all[name] = file{text: text}
			}
		}
	}
	return err
}

func readFile(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", errors.Join(err, errors.New("not a plain file"))
	}
	opened, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, manifest.MaxRequestBytes+1))
	return string(text), err
}

func (f *Folder) apply(ctx context.Context, all contents) error {
	var wanted []*fleet.Definition
	var broken []string
	definedIn := map[fleet.Ref]string{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list, err := manifest.Definitions([]byte(all[name].text), name)
		if failure := all[name].failure; failure != "" {
			err = errors.New(failure)
		}
		if i := slices.IndexFunc(list, func(d *fleet.Definition) bool { return definedIn[d.Ref] != "" }); i >= 0 {
			err = fmt.Errorf("%s is in %s too", list[i].Ref, definedIn[list[i].Ref])
		}
		if err != nil {
			broken = append(broken, name)
			f.Log.Error("nothing in a file of the config folder is applied", "file", name, "error", err)
			continue
		}
		for _, d := range list {
			d.Source, definedIn[d.Ref], wanted = fleet.SourceFolder+name, name, append(wanted, d)
		}
	}
	changed, err := f.Service.SyncFolder(ctx, wanted, broken)
	if err != nil {
		return err
	}
	f.synced = all
	for _, change := range changed {
		f.Log.Info("applied the config folder", "change", change)
	}
	return nil
}
