package capacity

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

const gibibyte = 1 << 30

// hourCounter adds up the segments of a Rollup by owner.
type hourCounter struct {
	teamLabels []string
	owners     map[ownerKey]*ownerSum
	// classNames keeps the result of Hardware.Classes, which can be long.
	classNames map[*class.Membership]string
	hardware   map[Hardware]*Hardware
}

type ownerKey struct {
	hardware *Hardware
	Owner
}

type ownerSum struct {
	Use
	held []span
}

func newHourCounter(teamLabels []string) *hourCounter {
	return &hourCounter{
		teamLabels: teamLabels,
		owners:     map[ownerKey]*ownerSum{},
		classNames: map[*class.Membership]string{},
		hardware:   map[Hardware]*Hardware{},
	}
}

// intern returns one pointer for all equal values.
func (c *hourCounter) intern(h Hardware) *Hardware {
	if c.hardware[h] == nil {
		c.hardware[h] = &h
	}
	return c.hardware[h]
}

func (c *hourCounter) hardwareOf(item *class.Item, nodeType string) *Hardware {
	names, known := c.classNames[item.Membership]
	if !known {
		names = strings.Join(figureKey{classes: item.Membership}.resources(), ",")
		c.classNames[item.Membership] = names
	}
	return c.intern(Hardware{NodeType: nodeType, Resource: item.Resource, Model: item.Model(), Classes: names, IsAccelerator: item.IsAccelerator()})
}

// devicesOf returns a segment's devices and their node's type.
func devicesOf(segment history.Segment) (_ class.Inventory, nodeType string) {
	if segment.Node == nil {
		return segment.Fleet.MultiNodeDevices, ""
	}
	return segment.Node.Devices, segment.Node.NodeType()
}

// sizes returns how much a segment's node has of each kind of hardware. Only the ratios within one resource matter.
func (c *hourCounter) sizes(segment history.Segment) map[*Hardware]float64 {
	devices, nodeType := devicesOf(segment)
	sizes := map[*Hardware]float64{}
	for _, resource := range []string{Nodes, amount.CPU, amount.Memory} {
		sizes[c.intern(Hardware{NodeType: nodeType, Resource: resource})] = 1
	}
	for i := range devices {
		sizes[c.hardwareOf(&devices[i], nodeType)] += toDevices(devices[i].Size())
	}
	return sizes
}

func (c *hourCounter) ownerOf(pod *model.Pod, objects *kubeobject.Store) Owner {
	owner := Owner{Namespace: pod.Namespace()}
	var namespaceLabels map[string]string
	if namespace := kubeobject.Get[*kubeobject.Namespace](objects, "", owner.Namespace); namespace != nil {
		namespaceLabels = namespace.Labels
	}
	for _, key := range c.teamLabels {
		if value := cmp.Or(pod.Labels[key], namespaceLabels[key]); value != "" {
			owner.TeamLabels += key + "=" + value + "\n"
		}
	}
	return owner
}

// add adds a use that lasted for a span of time.
func (c *hourCounter) add(key ownerKey, use Use, during span) {
	sum := c.owners[key]
	if sum == nil {
		sum = &ownerSum{}
		c.owners[key] = sum
	}
	sum.Add(use, (during.end-during.start)/time.Hour.Seconds())
	if key.Workload != "" {
		sum.held = mergeSpans(append(sum.held, during))
	}
}

// addPods adds the CPUs and the memory that a node's pods request. usage is nil unless the node measured it.
func (c *hourCounter) addPods(segment history.Segment, during span, usage []Usage) {
	node := segment.Node
	if node.MayHaveMorePods || node.Setting.NoKubelet {
		return
	}
	cpus := c.intern(Hardware{NodeType: node.NodeType(), Resource: amount.CPU})
	memory := c.intern(Hardware{NodeType: node.NodeType(), Resource: amount.Memory})
	idleCPUs := idleCPUsByPod(node, usage)

	for _, pod := range node.Pods {
		if pod.Held {
			continue
		}
		owner := c.ownerOf(pod, segment.Fleet.Objects)
		use := Use{Allocated: toFigureUnits(amount.CPU, pod.Requested(amount.CPU))}
		if usage != nil {
			use.Measured = use.Allocated
			use.Idle = min(use.Allocated, idleCPUs[pod.Name])
		}
		c.add(ownerKey{cpus, owner}, use, during)
		c.add(ownerKey{memory, owner}, Use{Allocated: float64(pod.Requested(amount.Memory)) / gibibyte}, during)
	}
}

// idleCPUsByPod divides each namespace's idle exclusive CPUs among its pods, by how many exclusive CPUs each has.
func idleCPUsByPod(node *model.Node, usage []Usage) map[string]float64 {
	if usage == nil || node.Report == nil {
		return nil
	}
	byPod := map[string]float64{}
	byNamespace := map[string]float64{}
	for _, pod := range node.Report.Pods {
		for _, container := range pod.Grants.ByContainer() {
			byPod[pod.Name] += float64(container.OwnCPUs)
			byNamespace[pod.Namespace()] += float64(container.OwnCPUs)
		}
	}

	idle := map[string]float64{}
	for _, u := range usage {
		idle[u.Namespace] += u.IdleExclusive
	}
	for pod, exclusive := range byPod {
		namespace := namespaceOf(pod)
		byPod[pod] = exclusive * min(1, idle[namespace]/max(1, byNamespace[namespace]))
	}
	return byPod
}

// addDevices gives each owner the part that it has of each device. Pods that share one claim get equal parts of that.
func (c *hourCounter) addDevices(segment history.Segment, during span, periods []DevicePeriod) {
	devices, nodeType := devicesOf(segment)
	for i := range devices {
		item := &devices[i]
		if item.Status == class.Unknown || len(item.Holdings) == 0 {
			continue
		}
		hardware := c.hardwareOf(item, nodeType)
		measured := useOf(item, periods, segment)
		whole := Use{
			Allocated:      1,
			Measured:       measured.measured,
			Idle:           measured.idle,
			Busy:           measured.utilization,
			MemoryMeasured: measured.memoryMeasured,
			ByteHours:      measured.memoryBytes,
		}

		for _, h := range item.Holdings {
			if h.Held {
				continue
			}
			owners := c.ownersOf(h, segment)
			var part Use
			part.Add(whole, toDevices(item.Share(h.Use))/float64(len(owners)))
			for _, owner := range owners {
				c.add(ownerKey{hardware, owner}, part, during)
			}
		}
	}
}

// ownersOf returns an owner for each pod of a holding, or only the namespace for a holding without pods.
func (c *hourCounter) ownersOf(h class.Holding, segment history.Segment) (owners []Owner) {
	if len(h.Pods) == 0 {
		return []Owner{c.ownerOf(&model.Pod{Name: h.Namespace + "/"}, segment.Fleet.Objects)}
	}

	for _, name := range h.Pods {
		pod := &model.Pod{Name: name}
		if segment.Node != nil {
			if i := slices.IndexFunc(segment.Node.Pods, func(p *model.Pod) bool { return p.Name == name }); i >= 0 {
				pod = segment.Node.Pods[i]
			}
		}
		owner := c.ownerOf(pod, segment.Fleet.Objects)
		owner.Workload = pod.TopOwner()
		owners = append(owners, owner)
	}
	return owners
}

// Hours returns the rollup's hours by hardware and by owner. Call it after Rows, and only if TeamLabels is set.
func (r *Rollup) Hours() Hours {
	var hours Hours
	if r.counter == nil {
		return hours
	}

	byHardware := map[*Hardware]*Figures{}
	for _, name := range slices.Sorted(maps.Keys(r.periods)) {
		for _, period := range r.periods[name] {
			period.addHoursTo(byHardware)
		}
	}
	for hardware, figures := range byHardware {
		hours.ByHardware = append(hours.ByHardware, HardwareHours{Hardware: *hardware, Figures: *figures})
	}
	for key, sum := range r.counter.owners {
		row := OwnerHours{Hardware: *key.hardware, Owner: key.Owner, Use: sum.Use, LastHour: r.Start}
		row.HoursWithDevices = seconds(sum.held) / time.Hour.Seconds()
		hours.ByOwner = append(hours.ByOwner, row)
	}
	return hours
}

// addHoursTo divides the figures of each of the node's resources among the node's kinds of hardware of that resource.
func (s *nodePeriod) addHoursTo(byHardware map[*Hardware]*Figures) {
	totals := map[string]float64{}
	for hardware, size := range s.hardware {
		totals[hardware.Resource] += size
	}

	for hardware, size := range s.hardware {
		sum := s.sums[figureKey{resource: hardware.Resource}]
		if sum == nil || size == 0 {
			continue
		}
		factor := size / totals[hardware.Resource] / time.Hour.Seconds()
		if hardware.Resource == amount.Memory {
			factor /= gibibyte
		}
		if byHardware[hardware] == nil {
			byHardware[hardware] = &Figures{}
		}
		byHardware[hardware].add(&sum.Figures, factor)
		byHardware[hardware].add(&sum.sampled, factor*seconds(s.reported))
	}
}

// SizesOf returns the capacity of one node for one hour.
func SizesOf(node *model.Node) (sizes []HardwareHours) {
	for hardware, size := range newHourCounter(nil).sizes(history.Segment{Node: node}) {
		switch hardware.Resource {
		case amount.CPU:
			size = toFigureUnits(amount.CPU, node.Allocatable[amount.CPU])
		case amount.Memory:
			size = float64(node.Allocatable[amount.Memory]) / gibibyte
		}
		sizes = append(sizes, HardwareHours{Hardware: *hardware, Figures: Figures{Capacity: size}})
	}
	return sizes
}
