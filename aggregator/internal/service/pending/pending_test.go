package pending

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/edge/servicetest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/kueue"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// busyCluster has one node of 16 CPUs and a quota of 100. So many pods and Workloads each find no place, and as many Workloads lack quota.
func busyCluster(count int) *cluster.Cluster {
	c := servicetest.ClusterOf(scenario.Node("a"))
	scenario.AddObjects(c.Fleet,
		`{kind: ResourceFlavor, metadata: {name: any}}`,
		`{kind: LocalQueue, metadata: {name: team, namespace: default}, spec: {clusterQueue: main}}`,
		`{kind: ClusterQueue, metadata: {name: main}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu, memory],
		  flavors: [{name: any, resources: [{name: cpu, nominalQuota: 100}, {name: memory, nominalQuota: 1Pi}]}]}]}}`,
	)
	spec := model.EncodeSpec(*scenario.Pod("p").CPUs(20).Spec())
	batch := c.Fleet.Batch()
	defer batch.Publish()
	for i := range count {
		name := fmt.Sprint("w", i)
		c.SetPod(batch, servicetest.PendingPod(scenario.Pod(name).CPUs(20).Label("name", name), ""))
		for _, pods := range []int{1, 6 + i} {
			batch.SetKubeObject(&kueue.Workload{
				Meta:    kubeobject.Meta{Namespace: "default", Name: fmt.Sprint(name, "-", pods)},
				Queue:   "team",
				Created: scenario.Now.Add(-time.Duration(i) * time.Second),
				PodSets: []kueue.PodSet{{Name: "main", Count: pods, Spec: spec, Labels: map[string]string{"name": name}}},
			})
		}
	}
	return c
}

func TestLikeWorkSharesOneScanAndWorkWithoutQuotaNeedsNone(t *testing.T) {
	list, err := New(busyCluster(200)).List(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[Cause]int{NoPlace: 400, Quota: 200}, list.Summarize().Workloads); diff != "" {
		t.Error(diff)
	}
	scans := map[*placement.Advice]bool{}
	for _, work := range list.Work {
		if work.Advice != nil {
			scans[work.Advice] = true
		}
	}
	if len(scans) != 2 {
		t.Errorf("got %d pieces of advice, want one for the pods and one for the Workloads", len(scans))
	}
}

func TestListStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := New(busyCluster(1)).List(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSummaryBoundsNamespacesAndResources(t *testing.T) {
	list := &List{}
	for i := range maxNamespaces + 3 {
		demand := capacity.Demand{"pods": 2, fmt.Sprint("example.com/r", i): 1}
		list.Work = append(list.Work, &Work{Namespace: fmt.Sprint("n", i), Demand: demand, Answer: Answer{Cause: Quota}})
	}
	summary := list.Summarize()
	others := summary.Demand[capacity.Key{Scope: capacity.ScopeNamespace, Resource: "pods", Name: OtherNamespaces}]
	if others != 6 || summary.OmittedResources != maxNamespaces+4-maxResources {
		t.Errorf("the other namespaces have %v pods, and %d resources are omitted", others, summary.OmittedResources)
	}
}

// secondsByHour is a store that keeps only how long each hour was sampled.
type secondsByHour map[int]float64

func (s secondsByHour) AddDemand(_ context.Context, hour time.Time, seconds float64, _ map[capacity.Key]float64) error {
	s[hour.UTC().Hour()] += seconds
	return nil
}

func TestSamplesAreSplitAmongHoursAndUnknownWorkIsAGap(t *testing.T) {
	end := time.Date(2026, 1, 1, 10, 0, 20, 0, time.UTC)
	for c, want := range map[*cluster.Cluster]secondsByHour{
		busyCluster(1): {9: 40, 10: 20},
		servicetest.ClusterOf(scenario.Node("a")): {},
	} {
		got := secondsByHour{}
		if err := New(c).recordSample(t.Context(), got, end, time.Minute); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func BenchmarkList(b *testing.B) {
	s := New(busyCluster(5000))
	for b.Loop() {
		if _, err := s.List(b.Context(), ""); err != nil {
			b.Fatal(err)
		}
	}
}
