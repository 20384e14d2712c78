// Package definitions stores and lists the classes, pools and topologies that administrators define.
package definitions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Reviser changes definitions. It calls next with the latest revision of each, and commits the revisions that next returns.
type Reviser interface {
	Revise(ctx context.Context, next func(latest []*model.Definition) ([]*model.Definition, error)) error
}

// Store keeps every revision of the definitions.
type Store interface {
	Reviser
	Revisions(context.Context, model.Ref) ([]*model.Definition, error)
}

// Replica brings the fleet up to date with the store.
type Replica interface {
	CatchUp(context.Context) error
	Reloads() int64
}

// Health says whether the store can be used.
type Health interface {
	CheckStore() error
}

// Service is safe for concurrent use.
type Service struct {
	Fleet *cache.Cache
	// BrokenFiles counts the files of the config folder that cannot be applied.
	BrokenFiles atomic.Int64

	now     func() time.Time
	store   Store
	dryRuns Reviser
	replica Replica
	health  Health
}

// New returns a service for the definitions of a fleet. Dry runs go to dryRuns, which is never given a revision to commit.
func New(now func() time.Time, fleet *cache.Cache, store Store, dryRuns Reviser, replica Replica, health Health) *Service {
	return &Service{Fleet: fleet, now: now, store: store, dryRuns: dryRuns, replica: replica, health: health}
}

// Reloads counts the times that the database was found replaced. The config folder must be stored again when it changes.
func (s *Service) Reloads() int64 { return s.replica.Reloads() }

// kindNamed returns the kind of a name, which may be in any letter case.
func kindNamed(name string) (string, error) {
	for _, kind := range model.Kinds {
		if strings.EqualFold(kind, name) {
			return kind, nil
		}
	}
	return "", service.Mark(service.ErrInvalid, fmt.Errorf("kind: %.60q is not one of %s", name, strings.Join(model.Kinds, ", ")))
}

// refOf checks a kind and a name. A name that no definition could have is not found.
func refOf(kind, name string) (model.Ref, error) {
	kind, err := kindNamed(kind)
	if err != nil {
		return model.Ref{}, err
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return model.Ref{}, service.Mark(service.ErrNotFound, fmt.Errorf("there is no %s %.253q", kind, name))
	}
	return model.Ref{Kind: kind, Name: name}, nil
}

// List returns the current definitions of a kind. For an empty kind it returns all definitions.
func (s *Service) List(kind string) ([]*model.Definition, error) {
	all := slices.Clone(s.Fleet.Snapshot().Definitions)
	if kind == "" {
		return all, nil
	}
	kind, err := kindNamed(kind)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(d *model.Definition) bool { return d.Kind != kind }), nil
}

// Get returns a definition at a revision. For revision 0 it returns the current definition.
func (s *Service) Get(ctx context.Context, kind, name string, revision int64) (*model.Definition, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	if revision == 0 {
		current := s.Fleet.Snapshot().Definition(ref)
		if current == nil {
			return nil, service.Mark(service.ErrNotFound, fmt.Errorf("there is no %s", ref))
		}
		return current, nil
	}
	revisions, err := s.Revisions(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	if revision < 0 || revision > int64(len(revisions)) {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("%s has revisions 1 to %d", ref, len(revisions)))
	}
	return revisions[revision-1], nil
}

// Revisions returns a definition's history, beginning with the oldest revision.
func (s *Service) Revisions(ctx context.Context, kind, name string) ([]*model.Definition, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	if err := s.health.CheckStore(); err != nil {
		return nil, err
	}
	revisions, err := s.store.Revisions(ctx, ref)
	if err != nil {
		return nil, service.Mark(service.ErrUnavailable, err)
	}
	if len(revisions) == 0 {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("no %s was ever stored", ref))
	}
	return revisions, nil
}
