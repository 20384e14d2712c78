package cache_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

func TestWhichDefinitionIsInForce(t *testing.T) {
	ref := model.Ref{Kind: model.ResourcePool, Name: "licences"}
	revision := func(number int64, manifest string) *model.Definition {
		return &model.Definition{Ref: ref, Revision: number, Manifest: []byte(manifest)}
	}
	fleet := cache.New()
	for _, step := range []struct {
		name   string
		change func()
		want   string
	}{
		{"the later revision stays", func() { fleet.Define(revision(2, "second"), revision(1, "first")) }, "second"},
		{"a file hides it", func() { fleet.Define(revision(0, "file")) }, "file"},
		{"it is back without the file", func() { fleet.Define(&model.Definition{Ref: ref}) }, "second"},
		{"a restore goes back", func() { fleet.SetStoredDefinitions([]*model.Definition{revision(1, "first")}) }, "first"},
		{"a revision deletes it", func() { fleet.Define(&model.Definition{Ref: ref, Revision: 2}) }, "none"},
	} {
		step.change()
		got := "none"
		if definition := fleet.Snapshot().Definition(ref); definition != nil {
			got = string(definition.Manifest)
		}
		if got != step.want {
			t.Errorf("%s: got %s, want %s", step.name, got, step.want)
		}
	}
	if stored := fleet.StoredDefinitions(); len(stored) != 0 {
		t.Errorf("a deleted definition is still listed: %v", stored)
	}
}
