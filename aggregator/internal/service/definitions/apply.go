package definitions

import (
	"context"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
)

// Result is what Apply did, or would do, with one definition.
type Result struct {
	Change
	Preview availability.Preview
	// HiddenBy is a definition of the same name that is not stored, and so stays in force. It is usually nil.
	HiddenBy *model.Definition
}

// revise commits the definitions that wanted returns for the latest revisions, and then gives them to the fleet.
func (s *Service) revise(
	ctx context.Context, dryRun bool, wanted func(latest []*model.Definition) []*model.Definition,
) (changes []Change, _ error) {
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
			if !dryRun && c.Outcome != Unchanged {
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
func (s *Service) Apply(ctx context.Context, list []*model.Definition, dryRun bool) ([]Result, error) {
	for _, d := range list {
		d.Source = model.SourceAPI
	}
	// The preview comes first, so that a caller who gives up on it has changed nothing.
	snapshot := s.Fleet.Snapshot()
	previews, err := availability.PreviewDefinitions(ctx, snapshot, list, dryRun)
	if err != nil {
		return nil, err
	}
	changes, err := s.revise(ctx, dryRun, func([]*model.Definition) []*model.Definition { return list })
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(changes))
	for i, change := range changes {
		results[i] = Result{Change: change, Preview: previews[i]}
		inForce := snapshot.Definition(change.Ref)
		unstoredInForce := inForce != nil && inForce.Revision == 0
		if unstoredInForce && !change.replacesUnstored {
			results[i].HiddenBy = inForce
		}
	}
	return results, nil
}

// Sync stores the definitions in list, and deletes those in removed. owner is where the definitions come from: the config
// folder or the custom resources. A name that belongs to another owner is neither changed nor deleted.
// Sync returns the revisions that it added.
func (s *Service) Sync(ctx context.Context, owner string, list []*model.Definition, removed []model.Ref) (added []*model.Definition, _ error) {
	changes, err := s.revise(ctx, false, func(latest []*model.Definition) []*model.Definition {
		var deletions []*model.Definition
		hasOtherOwner := map[model.Ref]bool{}
		for _, old := range latest {
			switch {
			case old.Manifest == nil:
			case model.OwnerOf(old.Source) != owner:
				hasOtherOwner[old.Ref] = true
			case slices.Contains(removed, old.Ref):
				deletions = append(deletions, &model.Definition{Ref: old.Ref, Source: old.Source})
			}
		}
		wanted := slices.DeleteFunc(slices.Clone(list), func(d *model.Definition) bool { return hasOtherOwner[d.Ref] })
		return append(wanted, deletions...)
	})
	for _, c := range changes {
		if c.Outcome != Unchanged {
			added = append(added, c.Definition)
		}
	}
	return added, err
}

// Delete deletes a stored definition, and returns the revision that records the deletion.
func (s *Service) Delete(ctx context.Context, kind, name string) (*model.Definition, error) {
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
	return changes[0].Definition, nil
}
