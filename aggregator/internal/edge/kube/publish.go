package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	manager        = "headroom"

	publishEvery = 250 * time.Millisecond
	// rewriteAfter keeps us from racing another exporter for the same object.
	rewriteAfter = time.Minute
)

type checksum [sha256.Size]byte

// digest covers what a scheduler reads.
func digest(object *nrtv1.NodeResourceTopology) checksum {
	text, _ := json.Marshal([]any{object.Zones, object.Attributes}) // These types always encode.
	return sha256.Sum256(text)
}

// publication is one node's.
type publication struct {
	report *model.Report
	// wanted is zero while the report leaves something unknown.
	wanted, written checksum
	writtenAt       time.Time
}

// Publish keeps a NodeResourceTopology for each node that has an exporter, until ctx ends. It needs Watch.
func (c *Cluster) Publish(ctx context.Context, from *cluster.Cluster, log *slog.Logger) {
	const name = "NodeResourceTopologies to publish"
	h := &health{Feed: cluster.Feed{Kind: name, Optional: true}, into: from, log: log.With("kind", name)}
	nodes := map[string]*publication{}
	for pause := publishEvery; sleep(ctx, pause); {
		switch wrote, err := c.publishChanges(ctx, from, nodes); {
		case ctx.Err() != nil:
		case err != nil:
			h.fail(err, "create and patch "+numaTotalsResource+"."+nrtv1.SchemeGroupVersion.Group)
			pause = min(2*pause, lastRetry)
		case wrote:
			h.well("publishing")
			pause = publishEvery
		}
	}
}

var errNoDefinition = errors.New("the cluster lacks the CustomResourceDefinition")

func (c *Cluster) publishChanges(ctx context.Context, from *cluster.Cluster, nodes map[string]*publication) (wrote bool, first error) {
	now := from.Now()
	if now.Partial != nil {
		return false, nil
	}
	maps.DeleteFunc(nodes, func(name string, _ *publication) bool { return now.Get(name) == nil })
	for node := range now.From("") {
		if node.Generation == 0 || node.Report == nil || node.UID == "" || node.StaleAt(now.StaleBefore) {
			continue
		}
		p := cmp.Or(nodes[node.Name], &publication{})
		nodes[node.Name] = p
		if p.report != node.Report {
			p.report = node.Report
			p.wanted = checksum{}
			if object := numaTotalsOf(node); object != nil {
				p.wanted = digest(object)
			}
		}
		held, _ := c.published.Load(node.Name)
		// The watch may not have echoed the last write yet.
		if recent := time.Since(p.writtenAt) < rewriteAfter; p.wanted == (checksum{}) || recent && p.written == p.wanted || !recent && held == p.wanted {
			continue
		}
		switch err := c.write(ctx, numaTotalsOf(node)); {
		case err == nil:
			p.written = p.wanted
			p.writtenAt = time.Now()
			wrote = true
		case apierrors.IsNotFound(err):
			return wrote, errNoDefinition
		case !apierrors.IsInvalid(err):
			return wrote, err
		default:
			first = cmp.Or(first, err) // One node's object must not hold up the others.
		}
	}
	return wrote, first
}

func (c *Cluster) write(ctx context.Context, object *nrtv1.NodeResourceTopology) error {
	text, _ := json.Marshal(object) // These types always encode.
	return c.rest.Patch(types.ApplyPatchType).AbsPath("/apis", object.APIVersion, numaTotalsResource, object.Name).
		Param("fieldManager", manager).Param("force", "true").Body(text).Timeout(listTimeout).Do(ctx).Error()
}

// numaTotalsOf returns nil unless every amount is known, since the object has no way to say that one is not.
func numaTotalsOf(node *model.Node) *nrtv1.NodeResourceTopology {
	pods, whole := node.Report.Accounted()
	s, _ := node.Report.Snapshot() // NewReport encoded it.
	policy := s.GetKubelet().GetPolicy()
	if !whole || policy == nil || len(s.GetMachine().GetNumaNodes()) == 0 {
		return nil
	}
	object := &nrtv1.NodeResourceTopology{
		TypeMeta: metav1.TypeMeta{APIVersion: nrtv1.SchemeGroupVersion.String(), Kind: "NodeResourceTopology"},
		ObjectMeta: metav1.ObjectMeta{
			Name:   node.Name,
			Labels: map[string]string{managedByLabel: manager},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1",
				Kind:       "Node",
				Name:       node.Name,
				UID:        types.UID(node.UID),
			}},
		},
		Attributes: nrtv1.AttributeList{
			{Name: policyAttribute, Value: policy.GetTopologyManagerPolicy()}, {Name: scopeAttribute, Value: policy.GetTopologyManagerScope()},
			{Name: cpuPolicyAttribute, Value: policy.GetCpuManagerPolicy()}, {Name: memoryPolicyAttribute, Value: policy.GetMemoryManagerPolicy()},
			{Name: podfingerprint.Attribute, Value: model.Fingerprint(pods)}, {Name: podfingerprint.AttributeMethod, Value: podfingerprint.MethodAll},
		},
	}
	numaNodes := s.GetMachine().GetNumaNodes()
	for _, numa := range numaNodes {
		amounts, known := amountsOn(s, numa)
		if !known {
			return nil
		}
		entry := nrtv1.Zone{Name: fmt.Sprint(numaPrefix, numa.GetId()), Type: numaKind, Resources: amounts}
		for i, distance := range numa.GetDistances()[:min(len(numa.GetDistances()), len(numaNodes))] {
			entry.Costs = append(entry.Costs, nrtv1.CostInfo{Name: fmt.Sprint(numaPrefix, numaNodes[i].GetId()), Value: int64(distance)})
		}
		object.Zones = append(object.Zones, entry)
	}
	return object
}

type amounts struct{ capacity, allocatable, available int64 }

func amountsOn(s *headroomv1.NodeSnapshot, numa *headroomv1.NumaNode) (list nrtv1.ResourceInfoList, known bool) {
	parse := func(list string) cpuset.Set {
		set, _ := cpuset.Parse(list) // NewReport has checked it.
		return set
	}
	cpus := parse(numa.GetCpus())
	allocatable := cpus.Minus(parse(s.GetCpus().GetReserved()))
	available := allocatable
	known = true
	if s.GetKubelet().GetPolicy().GetCpuManagerPolicy() == "static" {
		available = allocatable.Intersect(parse(s.GetKubelet().GetGrantableCpus()))
		known = s.GetKubelet().GrantableCpus != nil
	}
	all := map[string]amounts{amount.CPU: {int64(cpus.Len()), int64(allocatable.Len()), int64(available.Len())}}
	for _, m := range s.GetMemory() {
		if m.GetNumaNode() == numa.GetId() {
			all[m.GetResource()] = amounts{m.GetTotalBytes(), m.GetExclusiveBytes() + m.GetSharedBytes(), m.GetSharedBytes()}
			known = known && m.GetUnknownBytes() == 0
		}
	}
	for _, d := range s.GetDevices() {
		for _, slot := range d.GetSlots() {
			if !slices.Contains(slot.GetNumaNodes(), numa.GetId()) {
				continue
			}
			a := all[d.GetResource()]
			a.capacity++
			switch slot.GetState() {
			case headroomv1.DeviceState_DEVICE_STATE_FREE:
				a.allocatable = a.allocatable + 1
				a.available = a.available + 1
			case headroomv1.DeviceState_DEVICE_STATE_UNKNOWN:
				known = false
			case headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
			default:
				a.allocatable++
			}
			all[d.GetResource()] = a
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		quantity := func(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
		a := all[name]
		list = append(list, nrtv1.ResourceInfo{
			Name:        name,
			Capacity:    quantity(a.capacity),
			Allocatable: quantity(a.allocatable),
			Available:   quantity(a.available),
		})
	}
	return list, known
}
