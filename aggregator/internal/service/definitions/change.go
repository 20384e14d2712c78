package definitions

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
)

// Outcome says what applying a definition does to the stored one.
type Outcome int

// These are the outcomes. A deletion is Changed.
const (
	Created Outcome = iota + 1
	Changed
	Unchanged
)

// Change is what becomes of one definition.
type Change struct {
	// Definition is the latest revision after the change.
	*model.Definition
	Outcome Outcome
	// replacesUnstored is set when the definition of this name before the change is not a stored one.
	replacesUnstored bool
}

// planChanges numbers the wanted definitions after the latest revisions, and checks the limit on each kind.
func planChanges(latest, wanted []*model.Definition, now time.Time) (changes []Change, _ error) {
	byRef := map[model.Ref]*model.Definition{}
	counts := map[string]int{}
	for _, d := range latest {
		byRef[d.Ref] = d
		if d.Manifest != nil {
			counts[d.Kind]++
		}
	}
	now = now.Truncate(time.Microsecond) // Postgres keeps no finer times.
	for _, d := range wanted {
		old, exists := byRef[d.Ref]
		if !exists {
			old = &model.Definition{}
		}
		change, err := planChange(old, d, now)
		if err != nil {
			return nil, err
		}
		change.replacesUnstored = exists && old.Revision == 0
		changes = append(changes, change)
		switch {
		case change.Outcome == Created:
			counts[d.Kind]++
		case d.Manifest == nil:
			counts[d.Kind]--
		}
	}
	for _, kind := range model.Kinds {
		if counts[kind] > model.MaxDefinitions {
			err := fmt.Errorf("%d of kind %s would be past the limit of %d", counts[kind], kind, model.MaxDefinitions)
			return nil, service.Mark(service.ErrInvalid, err)
		}
	}
	return changes, nil
}

// planChange compares a wanted definition with the old one, which is empty if there is none. It refuses a change from
// the API to an object that the config folder or a custom resource owns.
func planChange(old, wanted *model.Definition, now time.Time) (Change, error) {
	file, fromFolder := strings.CutPrefix(old.Source, model.SourceFolder)
	throughAPI := wanted.Source == model.SourceAPI
	keepsSource := old.Source == wanted.Source || throughAPI
	switch {
	case old.Manifest == nil && wanted.Manifest == nil:
		return Change{}, service.Mark(service.ErrNotFound, fmt.Errorf("no %s is stored", wanted.Ref))
	case old.Manifest == nil:
		return Change{Definition: wanted.Stored(old.Revision+1, now), Outcome: Created}, nil
	case bytes.Equal(old.Manifest, wanted.Manifest) && keepsSource:
		same := wanted.Stored(old.Revision, old.Created)
		same.Source = old.Source
		return Change{Definition: same, Outcome: Unchanged}, nil
	case fromFolder && throughAPI:
		err := fmt.Errorf("%s comes from %s in the config folder; change it there", wanted.Ref, file)
		return Change{}, service.Mark(service.ErrRefused, err)
	case old.Source == model.SourceCRD && throughAPI:
		err := fmt.Errorf("%s is a custom resource of the cluster; change it with kubectl", wanted.Ref)
		return Change{}, service.Mark(service.ErrRefused, err)
	}
	return Change{Definition: wanted.Stored(old.Revision+1, now), Outcome: Changed}, nil
}
