// Package servicetest has the fleet and the fakes that the services' tests share.
package servicetest

import (
	"context"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// Cluster returns a cluster with a capture of each node of the sample fleet.
func Cluster(t testing.TB) *cluster.Cluster {
	t.Helper()
	c := cluster.New(time.Now, time.Minute)
	for _, snapshot := range sample.Fleet() {
		report, err := nodereport.New(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		if err := c.Fleet.AddCapture(report); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// Query returns a query for one pod with some CPUs.
func Query(cpus int) placement.Query {
	return placement.QueryFor(podspec.Parse(sample.Pod{Namespace: "ns", Name: "p", CPUs: cpus, MemoryGiB: 1}.Spec()))
}

// Healthy stands in for the replica, the health and the retention of a store that has no fault and no news.
type Healthy struct{}

// CatchUp reads nothing.
func (Healthy) CatchUp(context.Context) error { return nil }

// Reloads is always 0.
func (Healthy) Reloads() int64 { return 0 }

// CheckStore finds no fault.
func (Healthy) CheckStore() error { return nil }

// StoreFault finds no fault.
func (Healthy) StoreFault() error { return nil }

// WriteFault finds no fault.
func (Healthy) WriteFault() error { return nil }

// Bounds lets history reach back without limit.
func (Healthy) Bounds() history.Bounds { return history.Bounds{StaleAfter: time.Minute} }

// BindHolds is an hour.
func (Healthy) BindHolds() time.Duration { return time.Hour }

// GroupLabels has no labels.
func (Healthy) GroupLabels() []string { return nil }
