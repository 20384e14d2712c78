package definitions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// fakeStore keeps revisions in memory. It is also its own replica and health.
type fakeStore struct {
	fleet     *cache.Cache
	revisions []*model.Definition
	// unhealthy fails CheckStore, and failure fails each query.
	unhealthy, failure error
}

func (f *fakeStore) Revise(_ context.Context, next func([]*model.Definition) ([]*model.Definition, error)) error {
	if f.failure != nil {
		return f.failure
	}
	latest := map[model.Ref]*model.Definition{}
	for _, d := range f.revisions {
		latest[d.Ref] = d
	}
	added, err := next(slices.Collect(maps.Values(latest)))
	if err == nil {
		f.revisions = append(f.revisions, added...)
	}
	return err
}

func (f *fakeStore) Revisions(_ context.Context, ref model.Ref) ([]*model.Definition, error) {
	return slices.DeleteFunc(slices.Clone(f.revisions), func(d *model.Definition) bool { return d.Ref != ref }), f.failure
}

func (f *fakeStore) CatchUp(context.Context) error {
	f.fleet.Define(f.revisions...)
	return nil
}

func (f *fakeStore) Reloads() int64 { return 0 }

func (f *fakeStore) CheckStore() error { return f.unhealthy }

func pool(name, manifest string) *model.Definition {
	return &model.Definition{Ref: model.Ref{Kind: model.ResourcePool, Name: name}, Manifest: []byte(manifest), Source: model.SourceAPI}
}

// newService returns a service that has stored the pool "applied" at revision 2, and the pool "filed" of the config folder.
func newService() (*Service, *fakeStore) {
	earlier := scenario.Now.Add(-time.Hour)
	db := &fakeStore{fleet: cache.New(), revisions: []*model.Definition{
		pool("applied", "old").Stored(1, earlier),
		pool("applied", "same").Stored(2, earlier),
		fromFolder(pool("filed", "same")).Stored(1, earlier),
	}}
	db.fleet.Define(db.revisions...)
	return New(func() time.Time { return scenario.Now }, db.fleet, db, db, db, db), db
}

func fromFolder(d *model.Definition) *model.Definition {
	d.Source = model.SourceFolder + "a.yaml"
	return d
}

// describe writes each definition as NAME@REVISION, its source, its age and its manifest.
func describe(list ...*model.Definition) (lines []string) {
	for _, d := range list {
		lines = append(lines, fmt.Sprintf("%s@%d %s %v %s", d.Name, d.Revision, d.Source, scenario.Now.Sub(d.Created), d.Manifest))
	}
	return lines
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		definition *model.Definition
		outcome    Outcome
		want       string
	}{
		"a new name":                    {pool("new", "x"), Created, "new@1 api 0s x"},
		"another manifest":              {pool("applied", "x"), Changed, "applied@3 api 0s x"},
		"the same manifest":             {pool("applied", "same"), Unchanged, "applied@2 api 1h0m0s same"},
		"the same as the config folder": {pool("filed", "same"), Unchanged, "filed@1 folder:a.yaml 1h0m0s same"},
	} {
		s, _ := newService()
		results, err := s.Apply(t.Context(), []*model.Definition{c.definition}, false)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		inForce := s.Fleet.Snapshot().Definition(c.definition.Ref)
		diff := cmp.Diff([]string{c.want, c.want}, describe(results[0].Definition, inForce)) + cmp.Diff(c.outcome, results[0].Outcome)
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestDryRunPreviewsAClassAndStoresNothing(t *testing.T) {
	s, db := newService()
	empty := &model.Definition{
		Ref:      model.Ref{Kind: class.ResourceClass, Name: "empty"},
		Manifest: []byte("x"),
		Class:    &class.Class{Kind: class.ResourceClass, Name: "empty", Selector: &class.Selector{}},
	}
	results, err := s.Apply(t.Context(), []*model.Definition{empty}, true)
	if err != nil || len(db.revisions) != 3 {
		t.Fatalf("got %v, with %d revisions stored", err, len(db.revisions))
	}
	if diff := cmp.Diff(availability.Preview{Warnings: []availability.Warning{availability.NoMatch{}}}, results[0].Preview); diff != "" {
		t.Error(diff)
	}
}

func TestApplyTellsOfAnUnstoredDefinitionThatStaysInForce(t *testing.T) {
	s, _ := newService()
	unstored := pool("new", "x")
	unstored.Source = model.SourceFile
	s.Fleet.Define(unstored)
	results, err := s.Apply(t.Context(), []*model.Definition{pool("new", "y"), pool("applied", "y")}, false)
	if err != nil || results[0].HiddenBy != unstored || results[1].HiddenBy != nil {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestOneRefusedDefinitionStoresNone(t *testing.T) {
	s, db := newService()
	_, err := s.Apply(t.Context(), []*model.Definition{pool("new", "x"), pool("filed", "x")}, false)
	if !errors.Is(err, service.ErrRefused) || len(db.revisions) != 3 {
		t.Errorf("got %v, with %d revisions stored", err, len(db.revisions))
	}
}

func TestDeletionMakesRoomUnderTheLimit(t *testing.T) {
	s, _ := newService()
	var list []*model.Definition
	for i := range model.MaxDefinitions - 1 {
		list = append(list, fromFolder(pool(fmt.Sprint("p", i), "x")))
	}
	if _, err := s.Sync(t.Context(), model.SourceFolder, list, nil); !errors.Is(err, service.ErrInvalid) {
		t.Errorf("past the limit: got %v", err)
	}
	if _, err := s.Sync(t.Context(), model.SourceFolder, list, []model.Ref{pool("filed", "").Ref}); err != nil {
		t.Errorf("at the limit: got %v", err)
	}
}

func TestSyncFolderDeletesOnlyWhatComesFromAFolder(t *testing.T) {
	s, _ := newService()
	removed := []model.Ref{pool("applied", "").Ref, pool("filed", "").Ref}
	added, err := s.Sync(t.Context(), model.SourceFolder, []*model.Definition{fromFolder(pool("new", "x"))}, removed)
	if diff := cmp.Diff([]string{"new@1 folder:a.yaml 0s x", "filed@2 folder:a.yaml 0s "}, describe(added...)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestANameKeepsItsOwner(t *testing.T) {
	s, db := newService()
	custom := pool("custom", "x")
	custom.Source = model.SourceCRD
	takenByFolder := pool("filed", "other")
	takenByFolder.Source = model.SourceCRD
	added, err := s.Sync(t.Context(), model.SourceCRD, []*model.Definition{custom, takenByFolder}, []model.Ref{pool("applied", "").Ref})
	if diff := cmp.Diff([]string{"custom@1 crd 0s x"}, describe(added...)); err != nil || diff != "" {
		t.Error(err, diff)
	}

	list := []*model.Definition{fromFolder(pool("applied", "same")), fromFolder(pool("custom", "y"))}
	added, err = s.Sync(t.Context(), model.SourceFolder, list, nil)
	if err != nil || len(added) > 0 {
		t.Errorf("the folder added %v, %v", describe(added...), err)
	}

	_, errApply := s.Apply(t.Context(), []*model.Definition{pool("custom", "y")}, false)
	_, errDelete := s.Delete(t.Context(), model.ResourcePool, "custom")
	if !errors.Is(errApply, service.ErrRefused) || !errors.Is(errDelete, service.ErrRefused) || len(db.revisions) != 4 {
		t.Errorf("got %v and %v, with %d revisions stored", errApply, errDelete, len(db.revisions))
	}
}

func TestDeleteAddsARevisionWithoutAManifest(t *testing.T) {
	s, _ := newService()
	deletion, err := s.Delete(t.Context(), model.ResourcePool, "applied")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"applied@3 api 0s "}, describe(deletion)); diff != "" {
		t.Error(diff)
	}
	if _, err := s.Get(t.Context(), model.ResourcePool, "applied", 0); !errors.Is(err, service.ErrNotFound) {
		t.Errorf("after the deletion: got %v", err)
	}
}
