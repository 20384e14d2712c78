package message

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
)

func TestWarningsAboutAppliedDefinitionsAreWorded(t *testing.T) {
	change := func(name string) definitions.Change {
		return definitions.Change{Definition: &model.Definition{Ref: model.Ref{Kind: class.ResourceClass, Name: name}}}
	}
	response := AppliedDefinitions([]definitions.Result{
		{Change: change("a"), HiddenBy: &model.Definition{Source: model.SourceFile}},
		{Change: change("b"), Preview: availability.Preview{Warnings: []availability.Warning{
			availability.UnknownResource{Name: "gpus"},
			availability.UnknownKey{Key: "modell", Nearest: "model"},
			availability.SelectorFailure{Device: &class.Device{Resource: "gpu", ID: "g0"}, Err: errors.New("no such key")},
			availability.NoMatch{},
		}}},
	})
	want := []string{
		`ResourceClass b: no device has the resource name "gpus"`,
		`ResourceClass b: no device has the key "modell"; the nearest is "model"`,
		"ResourceClass b: its selector fails on g0 of gpu: no such key",
		"ResourceClass b: matches no device",
		"ResourceClass a: hidden by another of this name, whose source is file",
	}
	if diff := cmp.Diff(want, response.GetWarnings()); diff != "" {
		t.Error(diff)
	}
}
