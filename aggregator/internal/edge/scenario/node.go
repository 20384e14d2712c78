// Package scenario builds nodes, pods and fleets for tests. Each builder has defaults, so that a test states only what it is about.
package scenario

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// Now is the time at which every scenario's exporters were last heard, unless a node is stale.
var Now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// StaleBefore is the time before which a scenario's node is stale.
var StaleBefore = Now.Add(-time.Minute)

// NodeBuilder describes one node. Each method returns a changed copy.
type NodeBuilder struct {
	name          string
	object        model.Object
	withoutObject bool
	// machine is nil for a node without an exporter.
	machine   *sample.Machine
	linuxHost bool
	stale     bool
	running   []PodBuilder
}

// Node describes a ready node with a Node object, no exporter, 16 CPUs and 64 GiB of memory.
func Node(name string) NodeBuilder {
	return NodeBuilder{name: name, object: model.Object{
		Labels:      map[string]string{corev1.LabelHostname: name},
		Allocatable: amount.Map{amount.Pods: 110, amount.CPU: 16 * amount.PerCPU, amount.Memory: 64 << 30},
	}}
}

// Label sets a label.
func (b NodeBuilder) Label(key, value string) NodeBuilder {
	b.object.Labels = maps.Clone(b.object.Labels)
	b.object.Labels[key] = value
	return b
}

// GPUs sets how many GPUs the Node object has.
func (b NodeBuilder) GPUs(count int64) NodeBuilder {
	b.object.Allocatable = maps.Clone(b.object.Allocatable)
	b.object.Allocatable[sample.GPU] = count
	return b
}

// Taint adds a taint without a value.
func (b NodeBuilder) Taint(key string, effect corev1.TaintEffect) NodeBuilder {
	b.object.Taints = append(slices.Clip(b.object.Taints), corev1.Taint{Key: key, Effect: effect})
	return b
}

// Cordoned marks the node as unschedulable.
func (b NodeBuilder) Cordoned() NodeBuilder {
	b.object.Cordoned = true
	return b
}

// NotReady marks the node as not ready.
func (b NodeBuilder) NotReady() NodeBuilder {
	b.object.NotReady = true
	return b
}

// Watched makes the Node object come from a watch.
func (b NodeBuilder) Watched() NodeBuilder {
	b.object.Watched = true
	return b
}

// Exporter gives the node an exporter that reports a machine. The machine then decides the node's size.
func (b NodeBuilder) Exporter(machine sample.Machine) NodeBuilder {
	b.machine = &machine
	b.object.Allocatable = nil
	return b
}

// OnlyReported leaves the node with an exporter and no Node object.
func (b NodeBuilder) OnlyReported() NodeBuilder {
	b = b.withExporter()
	b.withoutObject = true
	return b
}

// LinuxHost makes the node a host that runs no kubelet.
func (b NodeBuilder) LinuxHost() NodeBuilder {
	b = b.OnlyReported()
	b.linuxHost = true
	return b
}

// Stale gives the node an exporter that has been silent for an hour.
func (b NodeBuilder) Stale() NodeBuilder {
	b = b.withExporter()
	b.stale = true
	return b
}

func (b NodeBuilder) withExporter() NodeBuilder {
	if b.machine != nil {
		return b
	}
	return b.Exporter(sample.Machine{Cores: 4, MemoryGiB: 32})
}

// Running adds pods that the Kubernetes API has bound to the node. The node's exporter does not report them.
func (b NodeBuilder) Running(pods ...PodBuilder) NodeBuilder {
	b.running = slices.Concat(b.running, pods)
	return b
}

// AddTo adds the node to a cache, or replaces the node of the same name.
func (b NodeBuilder) AddTo(w cache.Writer) {
	if !b.withoutObject {
		check(w.SetObject(b.name, &b.object))
	}
	if b.machine != nil {
		b.addReport(w)
	}
	for _, pod := range b.running {
		w.SetPod(b.name, *pod.Bound(), time.Time{})
	}
}

func (b NodeBuilder) addReport(w cache.Writer) {
	snapshot := b.machine.Snapshot(b.name)
	snapshot.Scheduling = nil
	if b.linuxHost {
		snapshot.Kubelet = nil
	}
	report, err := nodereport.New(snapshot)
	check(err)
	seen := Now
	if b.stale {
		seen = Now.Add(-time.Hour)
	}
	check(w.SetReport(report, 1, seen))
}

// Fleet returns a cache with some nodes.
func Fleet(nodes ...NodeBuilder) *cache.Cache {
	fleet := cache.New()
	batch := fleet.Batch()
	for _, node := range nodes {
		node.AddTo(batch)
	}
	batch.Publish()
	return fleet
}

// check panics on an error, which can only be a mistake in the test that describes the scenario.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
