package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Workload is a Deployment, a Job or another object that makes pods.
type Workload struct {
	Namespace string
	// Name is KIND/NAME.
	Name string
	// Controller is the KIND/NAME of the object that made this one, or is empty.
	Controller string
	// Created is zero if the object's file has no creationTimestamp.
	Created time.Time
	// Suspended is set when the object's controller makes no pods until the object is resumed.
	Suspended bool
	// Query asks where the workload's pods would start. It is empty if Invalid says why the object cannot be read.
	Query   placement.Query
	Invalid error
}

// WorkloadRef names a workload. An empty Kind or Group matches any, and Kind may be in any letter case.
type WorkloadRef struct{ Namespace, Group, Kind, Name string }

// WorkloadSource is some files, or a cluster. fleet has the definitions and runtimes with which workloads are read.
type WorkloadSource interface {
	// FindWorkload returns nil if the source has no such workload.
	FindWorkload(ctx context.Context, fleet cache.Snapshot, ref WorkloadRef) (*Workload, error)
	// SuspendedWorkloads returns those that the source knows of. The empty namespace stands for all.
	SuspendedWorkloads(ctx context.Context, fleet cache.Snapshot, namespace string) ([]*Workload, error)
}

type workloadSources struct {
	mu   sync.Mutex
	list []WorkloadSource
}

func (s *workloadSources) all() []WorkloadSource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list
}

// AddWorkloadSource lets the cluster look for workloads in some files, or in the Kubernetes API.
func (c *Cluster) AddWorkloadSource(source WorkloadSource) {
	c.workloadSources.mu.Lock()
	defer c.workloadSources.mu.Unlock()
	c.workloadSources.list = append(c.workloadSources.list, source)
}

// FindWorkload asks each source in turn.
func (c *Cluster) FindWorkload(ctx context.Context, ref WorkloadRef) (*Workload, error) {
	for _, source := range c.workloadSources.all() {
		found, err := source.FindWorkload(ctx, c.Fleet.Snapshot(), ref)
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// SuspendedWorkloads returns the suspended workloads of all sources. The empty namespace stands for all.
func (c *Cluster) SuspendedWorkloads(ctx context.Context, namespace string) ([]*Workload, error) {
	var all []*Workload
	for _, source := range c.workloadSources.all() {
		suspended, err := source.SuspendedWorkloads(ctx, c.Fleet.Snapshot(), namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, suspended...)
	}
	return all, nil
}
