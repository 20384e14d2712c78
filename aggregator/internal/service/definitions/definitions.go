// Package definitions stores and lists the classes, pools and topologies that administrators define.
package definitions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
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
	if i := slices.IndexFunc(model.Kinds, func(kind string) bool { return strings.EqualFold(kind, name) }); i >= 0 {
		return model.Kinds[i], nil
	}
	return "", service.Mark(service.ErrInvalid, fmt.Errorf("kind: %.60q is not one of %s", name, strings.Join(model.Kinds, ", ")))
}

func refOf(kind, name string) (model.Ref, error) {
	kind, err := kindNamed(kind)
	if err == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
		err = service.Mark(service.ErrNotFound, fmt.Errorf("there is no %s %.253q", kind, name))
	}
	return model.Ref{Kind: kind, Name: name}, err
}

// ListObjects returns the current definitions of a kind. For an empty kind it returns all definitions.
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

// GetObject returns a definition at a revision. For revision 0 it returns the current definition.
func (s *Service) GetObject(ctx context.Context, kind, name string, revision int64) (*headroomv1.Object, error) {
	ref, err := refOf(kind, name)
	if err != nil {
		return nil, err
	}
	if revision == 0 {
		if d := s.Fleet.Snapshot().Definition(ref); d != nil {
			return describeObject(d), nil
		}
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("there is no %s", ref))
	}
	stored, err := s.ListRevisions(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	if count := int64(len(stored.GetRevisions())); revision < 0 || revision > count {
		return nil, service.Mark(service.ErrNotFound, fmt.Errorf("%s has revisions 1 to %d", ref, count))
	}
	return stored.GetRevisions()[revision-1], nil
}

// ListRevisions returns a definition's history.
func (s *Service) ListRevisions(ctx context.Context, kind, name string) (*headroomv1.ListRevisionsResponse, error) {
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
	response := &headroomv1.ListRevisionsResponse{}
	for _, d := range revisions {
		response.Revisions = append(response.Revisions, describeObject(d))
	}
	return response, nil
}

func describeObject(d *model.Definition) *headroomv1.Object {
	object := &headroomv1.Object{Kind: d.Kind, Name: d.Name, Revision: d.Revision, Source: d.Source}
	if !d.Created.IsZero() {
		object.CreatedAt = timestamppb.New(d.Created)
	}
	manifest := &structpb.Struct{}
	if manifest.UnmarshalJSON(d.Manifest) == nil {
		object.Manifest = manifest
	}
	return object
}
