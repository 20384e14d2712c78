// Package servicetest has the fleet and the fakes that the services' tests share.
package servicetest

import (
	"context"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/history"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Cluster returns a cluster with a capture of each node of the sample fleet.
func Cluster(t testing.TB) *cluster.Cluster {
	t.Helper()
	c := cluster.New(time.Now, time.Minute)
	for _, snapshot := range sample.Fleet() {
		report, err := model.NewReport(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		if err := c.Fleet.AddCapture(report); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// Request returns a request for one pod with some CPUs.
func Request(cpus int) *headroomv1.PlacementRequest {
	spec := sample.Pod{Namespace: "ns", Name: "p", CPUs: cpus, MemoryGiB: 1}.Spec()
	return &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{spec}}
}

// Healthy stands in for the replica, the health and the retention of a store that has no fault and no news.
type Healthy struct{}

// CatchUp reads nothing.
func (Healthy) CatchUp(context.Context) error { return nil }

// Reloads is always 0.
func (Healthy) Reloads() int64 { return 0 }

// CheckStore finds no fault.
func (Healthy) CheckStore() error { return nil }

// Problems finds none.
func (Healthy) Problems() []*headroomv1.Problem { return nil }

// Bounds lets history reach back without limit.
func (Healthy) Bounds() history.Bounds { return history.Bounds{StaleAfter: time.Minute} }

// BindHolds is an hour.
func (Healthy) BindHolds() time.Duration { return time.Hour }

// GroupLabels has no labels.
func (Healthy) GroupLabels() []string { return nil }
