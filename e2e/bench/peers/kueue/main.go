// Command kueue times Kueue's topology-aware scheduling on a fixture, for comparison.
//
//	kueue FIXTURE
//
// It applies every query's changes, and prints, as JSON, an answer to each
// query that asks for a place. Feature gates keep their defaults.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/resources"
)

// name is that of the topology, the flavor, the queue and the pod set.
const name = "fixture"

type fixture struct {
	// Levels are node labels from the top down, ending with the hostname.
	Levels  []string
	Nodes   []node
	Pods    []pod
	Gang    gang
	Queries []query
}

type node struct {
	Name        string
	Labels      map[string]string
	Allocatable corev1.ResourceList
}

type pod struct {
	Name, Node string
	Requests   corev1.ResourceList
}

type gang struct {
	Count int32
	// At most one of Required and Preferred is set. Its value is one of the levels.
	Required, Preferred string
}

type query struct {
	Gone []string
	Come []pod
	// Requests are the resources of each gang member. A query without requests only changes the fleet.
	Requests corev1.ResourceList
}

type answer struct {
	ChangeSeconds, SnapshotSeconds, SearchSeconds float64
	Placed                                        int32
	// Units has, for each level, the number of units that the gang uses.
	Units   []int
	Failure string
}

// emptyCluster serves the only calls that the cache makes: lists of queues and workloads.
type emptyCluster struct{ client.Client }

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "kueue:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments, want FIXTURE", len(args))
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var f fixture
	if err := json.Unmarshal(text, &f); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	ctx := logr.NewContext(context.Background(), logr.Discard())
	cache, err := f.load(ctx)
	if err != nil {
		return err
	}
	runtime.GC()
	answers := []answer{}
	for _, q := range f.Queries {
		a := answer{ChangeSeconds: q.apply(cache).Seconds()}
		if q.Requests == nil {
			continue
		}
		if err := f.place(ctx, cache, q.Requests, &a); err != nil {
			return err
		}
		answers = append(answers, a)
	}
	return json.NewEncoder(os.Stdout).Encode(answers)
}

func (f *fixture) load(ctx context.Context) (*scheduler.Cache, error) {
	cache := scheduler.New(emptyCluster{})
	meta := metav1.ObjectMeta{Name: name}
	topology := &kueue.Topology{ObjectMeta: meta}
	for _, label := range f.Levels {
		topology.Spec.Levels = append(topology.Spec.Levels, kueue.TopologyLevel{NodeLabel: label})
	}
	cache.AddOrUpdateTopology(logr.Discard(), topology)
	flavor := &kueue.ResourceFlavor{ObjectMeta: meta, Spec: kueue.ResourceFlavorSpec{TopologyName: new(kueue.TopologyReference(name))}}
	cache.AddOrUpdateResourceFlavor(logr.Discard(), flavor)
	// The search reads no quota, so the queue only has to use the flavor.
	group := kueue.ResourceGroup{
		CoveredResources: []corev1.ResourceName{corev1.ResourceCPU},
		Flavors:          []kueue.FlavorQuotas{{Name: name, Resources: []kueue.ResourceQuota{{Name: corev1.ResourceCPU}}}},
	}
	queue := &kueue.ClusterQueue{ObjectMeta: meta, Spec: kueue.ClusterQueueSpec{ResourceGroups: []kueue.ResourceGroup{group}}}
	if err := cache.AddClusterQueue(ctx, queue); err != nil {
		return nil, err
	}
	for _, n := range f.Nodes {
		cache.TASCache().SyncNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels},
			Status:     corev1.NodeStatus{Allocatable: n.Allocatable, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	query{Come: f.Pods}.apply(cache)
	return cache, nil
}

func podSpec(node string, requests corev1.ResourceList) corev1.PodSpec {
	return corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests}}}}
}

// apply removes and adds the query's pods. It returns the time spent in the cache, without the time to make the objects.
func (q query) apply(cache *scheduler.Cache) time.Duration {
	var come []*corev1.Pod
	for _, p := range q.Come {
		come = append(come, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: p.Name}, Spec: podSpec(p.Node, p.Requests)})
	}
	start := time.Now()
	for _, gone := range q.Gone {
		cache.TASCache().DeletePodByKey(client.ObjectKey{Name: gone})
	}
	for _, p := range come {
		cache.TASCache().Update(p, logr.Discard())
	}
	return time.Since(start)
}

func (g gang) requests(each corev1.ResourceList) scheduler.FlavorTASRequests {
	var where kueue.PodSetTopologyRequest
	switch {
	case g.Required != "":
		where.Required = &g.Required
	case g.Preferred != "":
		where.Preferred = &g.Preferred
	default:
		where.Unconstrained = new(true)
	}
	pods := &kueue.PodSet{Name: name, Count: g.Count, TopologyRequest: &where, Template: corev1.PodTemplateSpec{Spec: podSpec("", each)}}
	return scheduler.FlavorTASRequests{{PodSet: pods, SinglePodRequests: resources.NewRequests(each), Count: g.Count, Flavor: name}}
}

func (f *fixture) place(ctx context.Context, cache *scheduler.Cache, each corev1.ResourceList, a *answer) error {
	requests := f.Gang.requests(each)
	start := time.Now()
	snapshot, err := cache.Snapshot(ctx)
	if err != nil {
		return err
	}
	a.SnapshotSeconds = time.Since(start).Seconds()
	queue := snapshot.ClusterQueue(name)
	if queue == nil {
		return fmt.Errorf("queue %s is not active", name)
	}
	start = time.Now()
	result := queue.TASFlavors[name].FindTopologyAssignmentsForFlavor(requests)[name]
	a.SearchSeconds = time.Since(start).Seconds()
	a.Failure = result.FailureReason
	if a.Failure != "" {
		return nil
	}
	used := map[string]bool{}
	for _, domain := range result.TopologyAssignment.Domains {
		a.Placed += domain.Count
		used[domain.Values[len(domain.Values)-1]] = true
	}
	a.Units = f.units(used)
	return nil
}

// units counts, for each level, the units that contain the hosts. Each label value is one unit, whatever its parent is.
func (f *fixture) units(hosts map[string]bool) (counts []int) {
	for _, label := range f.Levels {
		used := map[string]bool{}
		for _, n := range f.Nodes {
			if hosts[n.Labels[corev1.LabelHostname]] {
				used[n.Labels[label]] = true
			}
		}
		counts = append(counts, len(used))
	}
	return counts
}
