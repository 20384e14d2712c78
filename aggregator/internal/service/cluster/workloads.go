package cluster

import (
	"context"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
)

// Workload is a Deployment, a Job or another object that makes pods.
type Workload struct {
	// Name is KIND/NAME.
	Name string
	// Query asks where the workload's pods would start.
	Query placement.Query
}

// WorkloadSource finds a workload, or returns nil. kind may be empty, or in any letter case.
type WorkloadSource func(ctx context.Context, namespace, kind, name string) (*Workload, error)

type workloadSources struct {
	mu   sync.Mutex
	list []WorkloadSource
}

// AddWorkloadSource lets FindWorkload look in some files, or in the cluster.
func (c *Cluster) AddWorkloadSource(source WorkloadSource) {
	c.workloadSources.mu.Lock()
	defer c.workloadSources.mu.Unlock()
	c.workloadSources.list = append(c.workloadSources.list, source)
}

// FindWorkload asks each source in turn.
func (c *Cluster) FindWorkload(ctx context.Context, namespace, kind, name string) (*Workload, error) {
	c.workloadSources.mu.Lock()
	sources := c.workloadSources.list
	c.workloadSources.mu.Unlock()
	for _, find := range sources {
		found, err := find(ctx, namespace, kind, name)
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}
