// Package configdir keeps the stored definitions in step with a folder of files.
package configdir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
)

const (
	// interval is the time between two readings of the folder. Polling sees what a file watch can miss: a swapped
	// link, as of a ConfigMap or git-sync, and changes on a network file system.
	interval = time.Second
	// settledReadings is how many readings in a row must show a change before it is applied, since a file that is half
	// written can be valid and yet lack objects.
	settledReadings = 2
	// emptyReadings replaces settledReadings for a folder that has become empty, since a folder may be empty for a
	// while as it is refilled.
	emptyReadings = 15
)

// Folder is one config folder.
type Folder struct {
	Path    string
	Service *definitions.Service
	Log     *slog.Logger

	// seen is the last reading, and readings counts those in a row that were the same.
	seen     contents
	readings int
	// synced is the last reading that was stored in full, or nil.
	synced contents
	// reloads is the value of Service.Reloads when synced was stored.
	reloads int64
	// hadFiles is set once the folder has been seen with a file.
	hadFiles bool
	// deletable has the objects that this replica has seen in its folder, or found stored when it
	// began to follow the database. Any other may come from a replica whose copy of the folder is newer.
	deletable   map[model.Ref]bool
	lastFailure string
	// clashes has the folder's definitions that were left out when it was last stored, since their names have other owners.
	clashes []model.DefinitionClash
}

// Check returns an error if the folder cannot be read.
func (f *Folder) Check() error {
	_, err := os.ReadDir(f.Path)
	return err
}

// Sync applies the folder as it is at the start. It leaves deletions to Watch, since one reading may be incomplete.
func (f *Folder) Sync(ctx context.Context) error {
	f.deletable = map[model.Ref]bool{}
	f.adoptStored()
	if err := f.takeReading(); err != nil {
		return err
	}
	if f.seen.empty() && len(f.deletable) > 0 {
		f.Log.Warn("the config folder is empty, so its stored objects stay; to delete them all, add a file that has only a comment",
			"objects", len(f.deletable))
	}
	wanted, _ := f.parse()
	return f.store(ctx, wanted, nil)
}

// Watch applies each change that has settled. It returns when ctx ends.
func (f *Folder) Watch(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := f.poll(ctx)
		failure := fmt.Sprint(err)
		isNewFailure := err != nil && failure != f.lastFailure
		if isNewFailure && ctx.Err() == nil {
			f.Log.Error("the config folder is not applied; its objects stay as they are", "error", err)
		}
		f.lastFailure = failure
	}
}

func (f *Folder) poll(ctx context.Context) error {
	reloads := f.Service.Reloads()
	if reloads != f.reloads {
		// The database may have lost changes to the folder, deletions among them.
		f.reloads = reloads
		f.synced = nil
		f.adoptStored()
	}
	if err := f.takeReading(); err != nil {
		return err
	}
	alreadyStored := f.synced != nil && maps.Equal(f.seen, f.synced) && slices.Equal(f.clashes, f.currentClashes())
	if alreadyStored || !f.settled() {
		return nil
	}
	wanted, broken := f.parse()
	var removed []model.Ref
	// Any object may have moved into a broken file, so nothing is deleted while a file is broken.
	if !broken {
		removed = f.removed(wanted)
	}
	if err := f.store(ctx, wanted, removed); err != nil {
		return err
	}
	f.synced = f.seen
	return nil
}

func (f *Folder) takeReading() error {
	now, err := f.read()
	if err != nil {
		f.readings = 0
		return err
	}
	if !maps.Equal(now, f.seen) {
		f.readings = 0
	}
	f.seen = now
	f.readings++
	f.hadFiles = f.hadFiles || !now.empty()
	return nil
}

// settled reports whether the last reading can be trusted. A folder that
// has been empty from the start never can be, since it may not be mounted.
func (f *Folder) settled() bool {
	if f.seen.empty() {
		return f.hadFiles && f.readings >= emptyReadings
	}
	return f.readings >= settledReadings
}

// adoptStored lets this replica delete the objects that left the folder while it did not run.
func (f *Folder) adoptStored() {
	for _, d := range f.Service.Fleet.StoredDefinitions() {
		if strings.HasPrefix(d.Source, model.SourceFolder) {
			f.deletable[d.Ref] = true
		}
	}
}

func (f *Folder) removed(wanted []*model.Definition) []model.Ref {
	gone := maps.Clone(f.deletable)
	for _, d := range wanted {
		delete(gone, d.Ref)
	}
	return slices.Collect(maps.Keys(gone))
}

// parse returns the definitions in the valid files of the last reading, and whether any file is broken.
func (f *Folder) parse() (wanted []*model.Definition, broken bool) {
	var brokenFiles int64
	definedIn := map[model.Ref]string{}
	for _, name := range slices.Sorted(maps.Keys(f.seen)) {
		list, err := manifest.Definitions([]byte(f.seen[name].text), name)
		failure := f.seen[name].failure
		if failure != "" {
			err = errors.New(failure)
		}
		i := slices.IndexFunc(list, func(d *model.Definition) bool { return definedIn[d.Ref] != "" })
		if i >= 0 {
			err = fmt.Errorf("%s is in %s too", list[i].Ref, definedIn[list[i].Ref])
		}
		if err != nil {
			brokenFiles++
			f.Log.Error("nothing in a file of the config folder is applied, and no object is deleted until it is fixed",
				"file", name, "error", err)
			continue
		}
		for _, d := range list {
			d.Source = model.SourceFolder + name
			definedIn[d.Ref] = name
			wanted = append(wanted, d)
		}
	}
	f.Service.BrokenFiles.Store(brokenFiles)
	return wanted, brokenFiles > 0
}

func (f *Folder) store(ctx context.Context, wanted []*model.Definition, removed []model.Ref) error {
	revisions, err := f.Service.Sync(ctx, model.SourceFolder, wanted, removed)
	if err != nil {
		return err
	}
	f.Service.Fleet.SetWantedDefinitions(model.SourceFolder, wanted)
	f.clashes = f.currentClashes()
	for _, clash := range f.clashes {
		f.Log.Error(wording.DefinitionClash(clash), "fix", wording.DefinitionClashFix(clash))
	}
	for _, d := range wanted {
		f.deletable[d.Ref] = true
	}
	for _, ref := range removed {
		delete(f.deletable, ref)
	}
	for _, revision := range revisions {
		change := fmt.Sprint(revision.Ref, " at revision ", revision.Revision)
		if revision.Manifest == nil {
			change = fmt.Sprint(revision.Ref, " deleted")
		}
		f.Log.Info("applied the config folder", "change", change)
	}
	return nil
}

func (f *Folder) currentClashes() []model.DefinitionClash {
	isAnothers := func(clash model.DefinitionClash) bool { return model.OwnerOf(clash.Source) != model.SourceFolder }
	return slices.DeleteFunc(f.Service.Fleet.DefinitionClashes(), isAnothers)
}
