package definitions

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// change is what becomes of one definition.
type change struct {
	*model.Definition
	outcome headroomv1.ApplyOutcome
	// replacesUnstored is set when the latest definition of this name is not a stored one.
	replacesUnstored bool
}

// planChanges numbers the wanted definitions after the latest revisions. It refuses a change from the API to an object
// of the config folder, since the next reading of the folder would undo the change.
func planChanges(latest, wanted []*model.Definition, now time.Time) (changes []change, _ error) {
	byRef := map[model.Ref]*model.Definition{}
	counts := map[string]int{}
	for _, d := range latest {
		byRef[d.Ref] = d
		if d.Manifest != nil {
			counts[d.Kind]++
		}
	}
	now = now.Truncate(time.Microsecond)
	for _, d := range wanted {
		old, exists := byRef[d.Ref]
		if !exists {
			old = &model.Definition{}
		}
		file, fromFolder := strings.CutPrefix(old.Source, model.SourceFolder)
		c := change{Definition: d.Stored(old.Revision+1, now), outcome: headroomv1.ApplyOutcome_APPLY_OUTCOME_CHANGED}
		switch {
		case old.Manifest == nil && d.Manifest == nil:
			return nil, service.Mark(service.ErrNotFound, fmt.Errorf("no %s is stored", d.Ref))
		case old.Manifest == nil:
			c.outcome = headroomv1.ApplyOutcome_APPLY_OUTCOME_CREATED
			counts[d.Kind]++
		case bytes.Equal(old.Manifest, d.Manifest) && (old.Source == d.Source || d.Source == model.SourceAPI):
			c = change{Definition: d.Stored(old.Revision, old.Created), outcome: headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED}
			c.Source = old.Source
		case fromFolder && d.Source == model.SourceAPI:
			return nil, service.Mark(service.ErrRefused, fmt.Errorf("%s comes from %s in the config folder; change it there", d.Ref, file))
		case d.Manifest == nil:
			counts[d.Kind]--
		}
		c.replacesUnstored = exists && old.Revision == 0
		changes = append(changes, c)
	}
	for _, kind := range model.Kinds {
		if counts[kind] > model.MaxDefinitions {
			return nil, service.Mark(service.ErrInvalid, fmt.Errorf("%d of kind %s would be past the limit of %d", counts[kind], kind, model.MaxDefinitions))
		}
	}
	return changes, nil
}

// revise commits the definitions that wanted returns for the latest revisions, and then gives them to the fleet.
func (s *Service) revise(ctx context.Context, dryRun bool, wanted func(latest []*model.Definition) []*model.Definition) (changes []change, _ error) {
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	var reviser Reviser = s.store
	if dryRun {
		reviser = s.dryRuns
	}
	var refusal error
	err := reviser.Revise(ctx, func(latest []*model.Definition) (revisions []*model.Definition, _ error) {
		changes, refusal = planChanges(latest, wanted(latest), s.now())
		for _, c := range changes {
			if !dryRun && c.outcome != headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED {
				revisions = append(revisions, c.Definition)
			}
		}
		return revisions, refusal
	})
	switch {
	case refusal != nil:
		return nil, refusal
	case err != nil:
		return nil, service.Mark(service.ErrUnavailable, err)
	case !dryRun:
		// The revisions are stored. If CatchUp fails, the next round of the replica reads them.
		_ = s.replica.CatchUp(ctx)
	}
	return changes, nil
}

// Apply creates or replaces all of the definitions, or none.
func (s *Service) Apply(ctx context.Context, list []*model.Definition, dryRun bool) (*headroomv1.ApplyResponse, error) {
	for _, d := range list {
		d.Source = model.SourceAPI
	}
	// The preview comes first, so that a caller who gives up on it has changed nothing.
	snapshot := s.Fleet.Snapshot()
	response, err := placement.Preview(ctx, snapshot, list, dryRun)
	if err != nil {
		return nil, err
	}
	changes, err := s.revise(ctx, dryRun, func([]*model.Definition) []*model.Definition { return list })
	if err != nil {
		return nil, err
	}
	for i, c := range changes {
		hiding := snapshot.Definition(c.Ref)
		hidden := hiding != nil && hiding.Revision == 0 && !c.replacesUnstored
		if hidden {
			response.Warnings = append(response.Warnings, fmt.Sprintf("%s: hidden by another of this name, whose source is %s", c.Ref, hiding.Source))
		}
		response.Results[i].Outcome = c.outcome
		response.Results[i].Object = describeObject(c.Definition)
	}
	return response, nil
}

// SyncFolder stores the config folder's definitions. It deletes each definition in removed that still comes from a
// config folder. It returns what changed, in words.
func (s *Service) SyncFolder(ctx context.Context, list []*model.Definition, removed []model.Ref) (changed []string, _ error) {
	changes, err := s.revise(ctx, false, func(latest []*model.Definition) []*model.Definition {
		wanted := slices.Clone(list)
		for _, old := range latest {
			fromFolder := strings.HasPrefix(old.Source, model.SourceFolder)
			if fromFolder && old.Manifest != nil && slices.Contains(removed, old.Ref) {
				wanted = append(wanted, &model.Definition{Ref: old.Ref, Source: old.Source})
			}
		}
		return wanted
	})
	for _, c := range changes {
		if c.Manifest == nil {
			changed = append(changed, fmt.Sprint(c.Ref, " deleted"))
		} else if c.outcome != headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED {
			changed = append(changed, fmt.Sprint(c.Ref, " at revision ", c.Revision))
		}
	}
	return changed, err
}

// DeleteObject deletes a stored definition, and returns the revision that records the deletion.
func (s *Service) DeleteObject(ctx context.Context, kind, name string) (*headroomv1.Object, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	changes, err := s.revise(ctx, false, func([]*model.Definition) []*model.Definition {
		return []*model.Definition{{Ref: ref, Source: model.SourceAPI}}
	})
	if err != nil {
		return nil, err
	}
	return describeObject(changes[0].Definition), nil
}
