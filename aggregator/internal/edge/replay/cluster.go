package replay

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// GPU is the resource name of a node's SharedGPUs.
const GPU = "gpu"

// cluster stands in for the exporters and the Kubernetes API of a simulated fleet.
type cluster struct {
	// fleet publishes its changes only when the next pod asks for a snapshot.
	fleet cache.Writer
	// kubelets has the snapshot of each node that has a kubelet, by name.
	kubelets map[string]*headroomv1.NodeSnapshot
	usage
}

func newCluster(nodes []Node) (*cluster, error) {
	fleet := cache.New()
	c := &cluster{fleet: fleet.Batch(), kubelets: map[string]*headroomv1.NodeSnapshot{}}
	for _, node := range nodes {
		if node.Snapshot != nil {
			node.Name = node.Snapshot.GetName()
		}
		if err := c.addNode(node, fleet.Sources(node.Name)); err != nil {
			return nil, fmt.Errorf("node %.253q: %w", node.Name, err)
		}
	}
	c.usage = newUsage(c.fleet.Publish())
	return c, nil
}

// addNode adds a node. known is what the fleet has under the node's name already.
func (c *cluster) addNode(node Node, known model.Sources) error {
	switch {
	case known.Report != nil || known.NodeObject != nil:
		return cache.ErrTaken
	case node.Snapshot != nil:
		return c.addSnapshot(node)
	default:
		return c.addTotals(node)
	}
}

func (c *cluster) addSnapshot(node Node) error {
	s := proto.CloneOf(node.Snapshot)
	simulate.Empty(s)
	if s.GetKubelet() != nil {
		c.kubelets[node.Name] = s
	}
	return c.report(s)
}

func (c *cluster) report(s *headroomv1.NodeSnapshot) error {
	report, err := nodereport.New(s)
	if err != nil {
		return err
	}
	return c.fleet.SetReport(report, 0, time.Time{})
}

// addTotals adds a node of which only the totals are known. Its GPUs become DRA devices that allow multiple allocations.
func (c *cluster) addTotals(node Node) error {
	if err := model.CheckName(node.Name); err != nil {
		return err
	}
	allocatable, err := amount.Parse(node.Allocatable)
	if err != nil {
		return fmt.Errorf("allocatable.%w", err)
	}
	if _, limited := allocatable[amount.Pods]; !limited {
		allocatable[amount.Pods] = model.MaxPods
	}
	if node.SharedGPUs < 0 || node.SharedGPUs > model.MaxDevices {
		return fmt.Errorf("%d GPUs are not between 0 and the limit of %d", node.SharedGPUs, model.MaxDevices)
	}
	slice := &model.Slice{Pool: model.PoolName{Driver: GPU, Name: node.Name}}
	for i := range node.SharedGPUs {
		slice.Devices = append(slice.Devices, model.SliceDevice{Node: node.Name, Device: &class.Device{
			Resource:   GPU,
			Pool:       node.Name,
			ID:         strconv.Itoa(i),
			Origin:     class.DRA,
			Form:       class.Consumable,
			Units:      1,
			Capacities: []class.Capacity{{Name: "share", Total: class.One}},
		}})
	}
	if node.SharedGPUs > 0 {
		c.fleet.SetSlice(node.Name, slice)
	}
	return c.fleet.SetObject(node.Name, &model.Object{Labels: node.Labels, Allocatable: allocatable, Watched: true})
}

// addWaiting records a pod that found no place, so that the least-fragmentation strategy still counts its shape.
// It returns a function that removes the pod again.
func (c *cluster) addWaiting(index int, spec *model.PodSpec) (leave func()) {
	key := strconv.Itoa(index)
	c.fleet.SetWaiting(key, workload.NewPod(key, spec))
	return func() { c.fleet.SetWaiting(key, nil) }
}

// start runs a pod where it was placed, and returns a function that ends the pod.
// The fleet knows the pod by its index, since a trace may use a name twice.
func (c *cluster) start(index int, placed *placement.Placement) (leave func()) {
	node := placed.Node.Name
	name := strconv.Itoa(index)
	pod := &model.Pod{
		Name:       "/" + name,
		UID:        name,
		Requests:   placed.Shape.Requests(),
		HostPorts:  placed.Pod.HostPorts,
		Shape:      placed.Shape,
		LabelRules: model.LabelRulesOf(placed.Pod.Spec),
	}
	release := c.use(node, pod.Requests, placed.Allocations)
	undo := []func(){release, func() { c.fleet.ForgetPod(node, pod) }}
	if snapshot := c.kubelets[node]; snapshot != nil {
		undo = append(undo, c.admit(snapshot, name, placed.Pod.Resolved(placed.Raw)))
	}
	c.fleet.SetPod(node, *pod, time.Time{})
	// A hold keeps the devices that no kubelet would report.
	if devices := heldDevices(placed); devices != nil {
		plan := model.NewPlan(name, false, []model.Member{{Node: node, Pod: pod, Devices: devices}})
		setActive := func(active bool) {
			c.fleet.SetHolds(model.Changes{Holds: []*model.Hold{{Plan: plan, Active: active}}})
		}
		setActive(true)
		undo = append(undo, func() { setActive(false) })
	}
	return func() {
		for _, step := range undo {
			step()
		}
	}
}

// admit starts a pod on a node's snapshot as the kubelet would. It returns a function that frees the pod's grants.
func (c *cluster) admit(snapshot *headroomv1.NodeSnapshot, name string, spec *model.PodSpec) (free func()) {
	spec.Name = name
	if simulate.Start(snapshot, spec) {
		_ = c.report(snapshot) // The snapshot was valid without the pod, so this cannot fail.
	}
	return func() {
		i := slices.IndexFunc(snapshot.GetPods(), func(p *headroomv1.Pod) bool { return p.GetName() == name })
		if i >= 0 {
			simulate.Stop(snapshot, i)
			_ = c.report(snapshot) // The snapshot was valid with the pod, so this cannot fail.
		}
	}
}

// heldDevices returns the devices of a placement that no kubelet would report.
func heldDevices(placed *placement.Placement) []model.HeldDevice {
	var devices []model.HeldDevice
	for _, allocation := range placed.Allocations {
		if allocation.Choice != nil && allocation.Item.Origin != class.Plugin {
			devices = append(devices, allocation.Held())
		}
	}
	return devices
}
