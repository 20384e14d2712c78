package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var errNoStore = Mark(ErrRefused, errors.New("only a server stores objects, and this answer comes from files"))

// change is what becomes of one definition.
type change struct {
	*model.Definition
	outcome headroomv1.ApplyOutcome
}

// planChanges numbers the wanted definitions after the latest. It refuses the
// API an object of the config folder, whose next reading would undo the change.
func planChanges(latest, wanted []*model.Definition) (changes []change, _ error) {
	byRef := map[model.Ref]*model.Definition{}
	counts := map[string]int{}
	for _, d := range latest {
		byRef[d.Ref] = d
		if d.Manifest != nil {
			counts[d.Kind]++
		}
	}
	now := time.Now().Truncate(time.Microsecond)
	for _, d := range wanted {
		old := byRef[d.Ref]
		if old == nil {
			old = &model.Definition{}
		}
		file, fromFolder := strings.CutPrefix(old.Source, model.SourceFolder)
		c := change{d.Stored(old.Revision+1, now), headroomv1.ApplyOutcome_APPLY_OUTCOME_CHANGED}
		switch {
		case old.Manifest == nil && d.Manifest == nil:
			return nil, Mark(ErrNotFound, fmt.Errorf("no %s is stored", d.Ref))
		case old.Manifest == nil:
			c.outcome = headroomv1.ApplyOutcome_APPLY_OUTCOME_CREATED
			counts[d.Kind]++
		case bytes.Equal(old.Manifest, d.Manifest) && (old.Source == d.Source || d.Source == model.SourceAPI):
			c = change{d.Stored(old.Revision, old.Created), headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED}
			c.Source = old.Source
		case fromFolder && d.Source == model.SourceAPI:
			return nil, Mark(ErrRefused, fmt.Errorf("%s comes from %s in the config folder; change it there", d.Ref, file))
		case d.Manifest == nil:
			counts[d.Kind]--
		}
		changes = append(changes, c)
	}
	for _, kind := range model.Kinds {
		if counts[kind] > model.MaxDefinitions {
			return nil, Mark(ErrInvalid, fmt.Errorf("%d of kind %s would be past the limit of %d", counts[kind], kind, model.MaxDefinitions))
		}
	}
	return changes, nil
}

// revise commits what wanted makes of the latest revisions, and then serves it.
func (s *Service) revise(ctx context.Context, dryRun bool, wanted func(latest []*model.Definition) []*model.Definition) (changes []change, _ error) {
	if s.store == nil && dryRun {
		given := s.Fleet.Snapshot().Definitions
		return planChanges(given, wanted(given))
	} else if s.store == nil {
		return nil, errNoStore
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	var refusal error
	err := s.store.Revise(ctx, func(latest []*model.Definition) (revisions []*model.Definition, _ error) {
		changes, refusal = planChanges(latest, wanted(latest))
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
		return nil, Mark(ErrUnavailable, err)
	case !dryRun:
		// The revisions are stored. If catchUp fails, the next round of Run reads them.
		_ = s.catchUp(ctx)
		s.Fleet.Snapshot() // Matching the devices now spares the next question the wait.
	}
	return changes, nil
}

// Apply creates or replaces all of the definitions, or none.
func (s *Service) Apply(ctx context.Context, list []*model.Definition, dryRun bool) (*headroomv1.ApplyResponse, error) {
	for _, d := range list {
		d.Source = model.SourceAPI
	}
	// The preview comes first, so that a caller who gives up on it has changed nothing.
	view := s.Fleet.Snapshot()
	response, err := placement.Preview(ctx, view, list, dryRun)
	if err != nil {
		return nil, err
	}
	changes, err := s.revise(ctx, dryRun, func([]*model.Definition) []*model.Definition { return list })
	if err != nil {
		return nil, err
	}
	for i, c := range changes {
		if hiding := view.Definition(c.Ref); hiding != nil && hiding.Revision == 0 && s.store != nil {
			response.Warnings = append(response.Warnings, fmt.Sprintf("%s: hidden by another of this name, whose source is %s", c.Ref, hiding.Source))
		}
		response.Results[i].Outcome = c.outcome
		response.Results[i].Object = describeObject(c.Definition)
	}
	return response, nil
}

// SyncFolder stores the config folder's definitions, and deletes those of removed
// that still come from a config folder. It returns what changed, in words.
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

// kindNamed takes a kind in any letter case.
func kindNamed(name string) (string, error) {
	if i := slices.IndexFunc(model.Kinds, func(kind string) bool { return strings.EqualFold(kind, name) }); i >= 0 {
		return model.Kinds[i], nil
	}
	return "", Mark(ErrInvalid, fmt.Errorf("kind: %.60q is not one of %s", name, strings.Join(model.Kinds, ", ")))
}

func refOf(kind, name string) (model.Ref, error) {
	kind, err := kindNamed(kind)
	if err == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = Mark(ErrNotFound, fmt.Errorf("there is no %s %.253q", kind, name))
	}
	return model.Ref{Kind: kind, Name: name}, err
}

// ListObjects returns the current definitions of a kind, or of all.
func (s *Service) ListObjects(kind string) (_ *headroomv1.ListObjectsResponse, err error) {
	if kind != "" {
		kind, err = kindNamed(kind)
		if err != nil {
			return nil, err
		}
	}
	response := &headroomv1.ListObjectsResponse{}
	for _, d := range s.Fleet.Snapshot().Definitions {
		if kind == "" || d.Kind == kind {
			response.Objects = append(response.Objects, describeObject(d))
		}
	}
	return response, nil
}

// GetObject returns a definition at a revision or, with 0, as it is.
func (s *Service) GetObject(ctx context.Context, kind, name string, revision int64) (*headroomv1.Object, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	if revision == 0 {
		if d := s.Fleet.Snapshot().Definition(ref); d != nil {
			return describeObject(d), nil
		}
		return nil, Mark(ErrNotFound, fmt.Errorf("there is no %s", ref))
	}
	history, err := s.ListRevisions(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	if count := int64(len(history.GetRevisions())); revision < 0 || revision > count {
		return nil, Mark(ErrNotFound, fmt.Errorf("%s has revisions 1 to %d", ref, count))
	}
	return history.GetRevisions()[revision-1], nil
}

// ListRevisions returns a definition's history.
func (s *Service) ListRevisions(ctx context.Context, kind, name string) (*headroomv1.ListRevisionsResponse, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	if s.store == nil {
		return nil, errNoStore
	}
	if err := s.checkStore(); err != nil {
		return nil, err
	}
	revisions, err := s.store.Revisions(ctx, ref)
	if err != nil {
		return nil, Mark(ErrUnavailable, err)
	}
	if len(revisions) == 0 {
		return nil, Mark(ErrNotFound, fmt.Errorf("no %s was ever stored", ref))
	}
	response := &headroomv1.ListRevisionsResponse{}
	for _, d := range revisions {
		response.Revisions = append(response.Revisions, describeObject(d))
	}
	return response, nil
}

// DeleteObject ends a stored definition, and returns the revision that does.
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

func describeObject(d *model.Definition) *headroomv1.Object {
	object := &headroomv1.Object{Kind: d.Kind, Name: d.Name, Revision: d.Revision, Source: d.Source}
	if !d.Created.IsZero() {
		object.CreatedAt = timestamppb.New(d.Created)
	}
	if manifest := (&structpb.Struct{}); manifest.UnmarshalJSON(d.Manifest) == nil {
		object.Manifest = manifest
	}
	return object
}
