// Package classes says how many devices of each class are available.
package classes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	defaultCompanion = placement.Companion{Memory: "1Gi"}
	classKinds       = []string{class.ResourceClass, class.DeviceClass, class.Resource}
)

// Service is safe for concurrent use.
type Service struct {
	cluster *cluster.Cluster
	// defaultCache has the cache for the default companion, unless a caller is using it.
	defaultCache chan *placement.AvailabilityCache
}

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service {
	s := &Service{cluster: c, defaultCache: make(chan *placement.AvailabilityCache, 1)}
	s.defaultCache <- placement.NewAvailabilityCache(defaultCompanion)
	return s
}

func companionOf(m *headroomv1.Companion) (placement.Companion, error) {
	c := placement.Companion{CPU: m.GetCpu(), Memory: cmp.Or(m.GetMemory(), defaultCompanion.Memory)}
	if _, err := amount.Parse(map[string]string{amount.CPU: cmp.Or(c.CPU, "1"), amount.Memory: c.Memory}); err != nil {
		return c, service.Mark(service.ErrInvalid, fmt.Errorf("companion.%w", err))
	}
	return c, nil
}

// Availability returns every class. The classes that byNode picks are also counted node by node.
func (s *Service) Availability(ctx context.Context, asked *headroomv1.Companion, byNode func(*class.Class) bool) ([]*headroomv1.Class, error) {
	companion, err := companionOf(asked)
	err = cmp.Or(err, s.cluster.CheckSynced())
	if err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) ([]*headroomv1.Class, error) {
		if companion != defaultCompanion {
			return placement.NewAvailabilityCache(companion).Availability(ctx, s.cluster.Now(), byNode)
		}
		select {
		case counts := <-s.defaultCache:
			defer func() { s.defaultCache <- counts }()
			return counts.Availability(ctx, s.cluster.Now(), byNode)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

// ListClasses returns every class.
func (s *Service) ListClasses(ctx context.Context, request *headroomv1.ListClassesRequest) (*headroomv1.ListClassesResponse, error) {
	classes, err := s.Availability(ctx, request.GetCompanion(), func(*class.Class) bool { return false })
	if err != nil {
		return nil, err
	}
	return &headroomv1.ListClassesResponse{Classes: classes, Warnings: placement.InventoryWarnings(s.cluster.Fleet.Snapshot())}, nil
}

// GetClass returns one class, counted node by node.
func (s *Service) GetClass(ctx context.Context, request *headroomv1.GetClassRequest) (*headroomv1.Class, error) {
	kinds := slices.DeleteFunc(slices.Clone(classKinds), func(kind string) bool { return !strings.EqualFold(kind, cmp.Or(request.GetKind(), kind)) })
	if len(kinds) == 0 {
		return nil, service.Mark(service.ErrInvalid, fmt.Errorf("kind: %.60q is not one of %s", request.GetKind(), strings.Join(classKinds, ", ")))
	}
	classes, err := s.Availability(ctx, request.GetCompanion(), func(c *class.Class) bool { return c.Name == request.GetName() })
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		if i := slices.IndexFunc(classes, func(c *headroomv1.Class) bool { return c.GetKind() == kind && c.GetName() == request.GetName() }); i >= 0 {
			return classes[i], nil
		}
	}
	return nil, noClass(request.GetName())
}

func noClass(name string) error {
	return service.Mark(service.ErrNotFound, fmt.Errorf("there is no class %.253q", name))
}

// ExportDeviceClass returns the DeviceClass that selects the same devices as a class.
func (s *Service) ExportDeviceClass(name string) (*headroomv1.ExportDeviceClassResponse, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	c := snapshot.Class(name, class.ResourceClass, class.DeviceClass)
	if c == nil {
		return nil, noClass(name)
	}
	return placement.ExportDeviceClass(snapshot, c), nil
}
