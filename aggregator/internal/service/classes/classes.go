// Package classes says how many devices of each class are available.
package classes

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/work"
)

var (
	defaultCompanion = availability.Companion{Memory: "1Gi"}
	// classKinds is in the order in which a name without a kind is looked up.
	classKinds = []string{class.ResourceClass, class.DeviceClass, class.Resource}
)

// Service is safe for concurrent use.
type Service struct {
	cluster *cluster.Cluster
	// defaultCounter has the counter for the default companion, unless a caller is using that counter.
	defaultCounter chan *availability.Counter
}

// New returns a service that answers from a cluster, at the time of the cluster's clock.
func New(c *cluster.Cluster) *Service {
	s := &Service{cluster: c, defaultCounter: make(chan *availability.Counter, 1)}
	s.defaultCounter <- availability.NewCounter(defaultCompanion)
	return s
}

// List returns every class. Here and in the other methods, an empty field of the companion takes its default.
func (s *Service) List(ctx context.Context, companion availability.Companion) ([]*availability.Class, error) {
	companion.Memory = cmp.Or(companion.Memory, defaultCompanion.Memory)
	if err := checkCompanion(companion); err != nil {
		return nil, err
	}
	if err := s.cluster.CheckSynced(); err != nil {
		return nil, err
	}
	return work.Bounded(ctx, func(ctx context.Context) ([]*availability.Class, error) {
		if companion != defaultCompanion {
			return availability.NewCounter(companion).Count(ctx, s.cluster.Now())
		}
		select {
		case counter := <-s.defaultCounter:
			defer func() { s.defaultCounter <- counter }()
			return counter.Count(ctx, s.cluster.Now())
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
}

// Get returns one class, counted node by node. The kind may be empty, or in any letter case.
func (s *Service) Get(ctx context.Context, kind, name string, companion availability.Companion) (*availability.Class, error) {
	kinds, err := kindsNamed(kind)
	if err != nil {
		return nil, err
	}
	classes, err := s.List(ctx, companion)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		for _, c := range classes {
			if c.Kind == kind && c.Name == name {
				c.Nodes = c.ByNode()
				return c, nil
			}
		}
	}
	return nil, noClass(name)
}

// Omissions says what the counts leave out.
func (s *Service) Omissions() availability.Omissions {
	omissions := availability.FindOmissions(s.cluster.Fleet.Snapshot())
	omissions.WatchLost = s.cluster.Lost()
	return omissions
}

// Export tries a defined class as a DeviceClass.
func (s *Service) Export(name string) (availability.Export, error) {
	snapshot := s.cluster.Fleet.Snapshot()
	c := snapshot.Class(name, class.ResourceClass, class.DeviceClass)
	if c == nil {
		return availability.Export{}, noClass(name)
	}
	return availability.TryExport(snapshot, c), nil
}

func checkCompanion(companion availability.Companion) error {
	quantities := map[string]string{amount.CPU: cmp.Or(companion.CPU, "1"), amount.Memory: companion.Memory}
	if _, err := amount.Parse(quantities); err != nil {
		return service.Mark(service.ErrInvalid, fmt.Errorf("companion.%w", err))
	}
	for name, text := range quantities {
		if strings.HasPrefix(text, "-") {
			return service.Mark(service.ErrInvalid, fmt.Errorf("companion.%s: %q is negative", name, text))
		}
	}
	return nil
}

// kindsNamed returns the one kind of a name or, for an empty name, all kinds.
func kindsNamed(name string) ([]string, error) {
	if name == "" {
		return classKinds, nil
	}
	for _, kind := range classKinds {
		if strings.EqualFold(kind, name) {
			return []string{kind}, nil
		}
	}
	return nil, service.Mark(service.ErrInvalid, fmt.Errorf("kind: %.60q is not one of %s", name, strings.Join(classKinds, ", ")))
}

func noClass(name string) error {
	return service.Mark(service.ErrNotFound, fmt.Errorf("there is no class %.253q", name))
}
