package replay

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/simulate"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// GPU is the resource name of a node's SharedGPUs.
const GPU = "gpu"

// cluster plays the parts of the exporters and the Kubernetes API for a fleet.
type cluster struct {
	// fleet publishes its changes only when the next pod asks for a snapshot.
	fleet cache.Writer
	// kubelets has the snapshots that have one.
	kubelets map[string]*headroomv1.NodeSnapshot
	usage
}

func newCluster(nodes []Node) (*cluster, error) {
	fleet := cache.New()
	c := &cluster{fleet: fleet.Batch(), kubelets: map[string]*headroomv1.NodeSnapshot{}}
	for _, node := range nodes {
		add := c.addTotals
		if node.Snapshot != nil {
			node.Name = node.Snapshot.GetName()
			add = c.addSnapshot
		}
		err := cache.ErrTaken
		if known := fleet.Sources(node.Name); known.Report == nil && known.NodeObject == nil {
			err = add(node)
		}
		if err != nil {
			return nil, fmt.Errorf("node %.253q: %w", node.Name, err)
		}
	}
	c.usage = newUsage(c.fleet.Publish())
	return c, nil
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
	report, err := model.NewReport(s)
	if err != nil {
		return err
	}
	return c.fleet.SetReport(report, 0, time.Time{})
}

// addTotals offers the GPUs as a DRA driver does devices that take several allocations.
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

// wait keeps a pod that found no place in the mix, and returns what takes it out.
func (c *cluster) wait(index int, spec *headroomv1.PodSpec) (leave func()) {
	key := strconv.Itoa(index)
	c.fleet.SetWaiting(key, workload.NewPod(key, spec))
	return func() { c.fleet.SetWaiting(key, nil) }
}

// start runs a pod where it was placed, and returns what ends it. The fleet
// knows it by its index, since a trace may use a name twice.
func (c *cluster) start(index int, choice *placement.Choice) (leave func()) {
	node := choice.Placement.GetNode()
	name := strconv.Itoa(index)
	pod := &model.Pod{
		Name:         "/" + name,
		UID:          name,
		Requests:     choice.Shape.Requests(),
		HostPorts:    choice.Pod.HostPorts,
		Shape:        choice.Shape,
		ResourceSpec: model.EncodeResources(choice.Pod.Spec),
	}
	undo := []func(){c.use(node, pod.Requests, choice.Allocations), func() { c.fleet.ForgetPod(node, pod) }}
	if kubelet := c.kubelets[node]; kubelet != nil {
		undo = append(undo, c.grant(kubelet, name, choice.Pod.Resolved(choice.Raw)))
	}
	c.fleet.SetPod(node, *pod, time.Time{})
	// A hold keeps the devices that no kubelet would report.
	if devices := choice.Held(); devices != nil {
		plan := model.NewPlan(name, false, []model.Member{{Node: node, Pod: pod, Devices: devices}})
		hold := func(active bool) { c.fleet.SetHolds(model.Changes{Holds: []*model.Hold{{Plan: plan, Active: active}}}) }
		hold(true)
		undo = append(undo, func() { hold(false) })
	}
	return func() {
		for _, step := range undo {
			step()
		}
	}
}

// grant has a kubelet admit a pod, and returns what frees its grants.
func (c *cluster) grant(kubelet *headroomv1.NodeSnapshot, name string, spec *headroomv1.PodSpec) (free func()) {
	spec.Name = name
	if simulate.Start(kubelet, spec) {
		_ = c.report(kubelet) // It was sound without the pod.
	}
	return func() {
		if i := slices.IndexFunc(kubelet.GetPods(), func(p *headroomv1.Pod) bool { return p.GetName() == name }); i >= 0 {
			simulate.Stop(kubelet, i)
			_ = c.report(kubelet) // It was sound with the pod.
		}
	}
}
