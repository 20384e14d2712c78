package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// reportedDevices returns the devices and declared resources of a snapshot.
func reportedDevices(s *headroomv1.NodeSnapshot) (class.Inventory, error) {
	type deviceName struct{ resource, pool, id string }
	stock := make(class.Inventory, 0, len(s.GetDevices()))
	places := map[deviceName]int{}
	for _, d := range s.GetDevices() {
		// Beside a kubelet, hardware that nothing offers is no pod's to have, and may be a DRA driver's.
		if len(d.GetSlots()) > 0 || d.GetPool() != "" || s.GetKubelet() == nil {
			places[deviceName{d.GetResource(), d.GetPool(), d.GetId()}] = len(stock)
			stock = append(stock, reportedItem(d))
		}
	}
	for _, pod := range s.GetPods() {
		counted := map[deviceName]bool{} // An init container passes its devices on, and containers share claims.
		for _, c := range pod.GetContainers() {
			for _, a := range c.GetDevices() {
				slot := deviceName{a.GetResource(), a.GetPool(), a.GetId()}
				if i, known := places[deviceName{a.GetResource(), a.GetPool(), cmp.Or(a.GetDevice(), a.GetId())}]; known && !counted[slot] {
					counted[slot] = true
					stock[i].Holdings = append(stock[i].Holdings, class.Holding{Namespace: pod.GetNamespace(), Pods: []string{podName(pod)}, Use: class.Use{Units: 1}})
				}
			}
		}
	}
	for resource, count := range s.GetKubelet().GetHiddenDevices() {
		if count > 0 {
			stock = append(stock, class.Item{Device: opaque(resource, int64(count)), Status: class.Unhealthy})
		}
	}
	declared, err := DeclaredDevices(s.GetDeclaredResources())
	return append(stock, declared...), err
}

type description struct {
	attributes  map[string]string
	memoryBytes int64
}

var descriptions internTable[description]

func reportedItem(d *headroomv1.Device) class.Item {
	own, _ := descriptions.of(d.GetAttributes(), func(attributes map[string]string) (description, error) { // It cannot fail.
		return description{attributes, class.Bytes(attributes["memory"])}, nil
	})
	it := class.Item{Device: &class.Device{
		Resource:    d.GetResource(),
		Pool:        d.GetPool(),
		ID:          d.GetId(),
		Units:       int64(max(1, len(d.GetSlots()))),
		Attributes:  own.attributes,
		NUMA:        d.GetNumaNodes(),
		Root:        own.attributes["pcieRoot"],
		UUID:        d.GetUuid(),
		Address:     d.GetPciAddress(),
		Family:      cmp.Or(d.GetParent(), d.GetPciAddress()),
		MemoryBytes: own.memoryBytes,
	}}
	if it.Family == "" {
		it.Family = it.Resource + " " + it.ID
	}
	switch d.GetState() {
	case headroomv1.DeviceState_DEVICE_STATE_UNHEALTHY:
		it.Status = class.Unhealthy
	case headroomv1.DeviceState_DEVICE_STATE_FREE, headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE, headroomv1.DeviceState_DEVICE_STATE_SHARED, 0:
	default: // A later release may have more states.
		it.Status = class.Unknown
	}
	switch {
	case d.GetPool() != "": // A kubelet lists only the DRA devices in use.
		it.Origin = class.DRA
		it.Opaque = true
		it.Used.Units = 1
	case len(d.GetSlots()) == 0:
		it.Origin = class.Declared
	case len(it.NUMA) == 0:
		it.NUMA = d.GetSlots()[0].GetNumaNodes()
	}
	for _, slot := range d.GetSlots() {
		if state := slot.GetState(); state == headroomv1.DeviceState_DEVICE_STATE_FREE || state == headroomv1.DeviceState_DEVICE_STATE_UNKNOWN {
			it.Slots = append(it.Slots, slot.GetId())
		} else {
			it.Used.Units++
		}
	}
	return it
}

func opaque(resource string, units int64) *class.Device {
	return &class.Device{
		Resource: resource,
		Form:     class.Many,
		Units:    min(units, class.MaxAmount/class.One),
		Opaque:   true,
	}
}

// DeclaredDevices returns an item for each amount, member and list of ranges, at any depth.
func DeclaredDevices(resources []*headroomv1.DeclaredResource) (stock class.Inventory, _ error) {
	var add func(resources []*headroomv1.DeclaredResource, parent *class.Device) error
	add = func(resources []*headroomv1.DeclaredResource, parent *class.Device) error {
		for _, r := range resources {
			items, err := declaredItems(r, parent)
			if err != nil {
				return fmt.Errorf("declared resource %.60q: %w", r.GetName(), err)
			}
			if len(stock)+len(items) > MaxDevices {
				return fmt.Errorf("declared resources are past the limit of %d", MaxDevices)
			}
			for _, it := range items {
				it.Family = fmt.Sprint(it.Resource, " ", len(stock))
				if parent != nil {
					it.Family = parent.Family
				}
				stock = append(stock, it)
			}
			if len(items) > 0 {
				if err := add(r.GetChildren(), items[0].Device); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := add(resources, nil)
	return stock, err
}

func declaredItems(r *headroomv1.DeclaredResource, parent *class.Device) (items class.Inventory, _ error) {
	device := func(id string, form class.Form, units int64) *class.Device {
		d := &class.Device{
			Resource:    r.GetName(),
			ID:          id,
			Origin:      class.Declared,
			Form:        form,
			Units:       units,
			Parent:      parent,
			Attributes:  r.GetAttributes(),
			Root:        r.GetAttributes()["pcieRoot"],
			MemoryBytes: class.Bytes(r.GetAttributes()["memory"]),
		}
		if r.NumaNode != nil {
			d.NUMA = []int32{r.GetNumaNode()}
		}
		if parent != nil {
			d.Pool = strings.TrimPrefix(parent.Pool+"/"+parent.Resource+"/"+parent.ID, "/")
			d.Root = cmp.Or(d.Root, parent.Root)
			if d.NUMA == nil {
				d.NUMA = parent.NUMA
			}
		}
		return d
	}
	for _, member := range r.GetMembers() {
		items = append(items, class.Item{Device: device(member, class.Whole, 1)})
	}
	if text := r.GetScalar(); text != "" {
		scalar, _, ok := class.ParseNumber(text)
		if !ok {
			return nil, fmt.Errorf("%.60q is not an amount", text)
		}
		items = append(items, class.Item{Device: device(r.GetName(), class.Amount, class.Thousandths(scalar))})
	}
	var numbers []class.Span
	var count int64
	for _, span := range r.GetRanges() {
		const most = class.MaxAmount / class.One
		if span.GetFirst() < 0 || span.GetLast() < span.GetFirst() || span.GetLast() >= most || count >= most {
			return nil, fmt.Errorf("the range %d-%d is backwards or too large", span.GetFirst(), span.GetLast())
		}
		numbers = append(numbers, class.Span{First: span.GetFirst(), Last: span.GetLast()})
		count = count + span.GetLast() - span.GetFirst() + 1
	}
	if numbers != nil {
		items = append(items, class.Item{Device: device(r.GetName(), class.Many, count), Numbers: numbers})
	}
	return items, nil
}

// deviceInventory is a node's devices before its pods in flight and its holds are counted.
type deviceInventory struct {
	unreserved class.Inventory
	catalog    *class.Catalog
}

// mergeDevices merges a node's devices from its slices and its report.
func mergeDevices(pooled, reported class.Inventory, catalog *class.Catalog, knows func(PoolName) bool) deviceInventory {
	stock := slices.Grow(slices.Clone(pooled), len(reported))
	for _, it := range reported {
		if it.Origin != class.DRA || !knows(PoolName{it.Resource, it.Pool}) {
			stock = append(stock, it)
			continue
		}
		// The kubelet may be the only one to tell of a claim.
		i := slices.IndexFunc(stock, func(own class.Item) bool {
			return own.ID == it.ID && own.Pool == it.Pool && own.Resource == it.Resource
		})
		switch {
		case i < 0 || stock[i].Used.Units > 0:
		case stock[i].Form == class.Consumable:
			stock[i].Status = class.Unknown
		default:
			stock[i].Used = it.Used
			stock[i].Holdings = it.Holdings
		}
	}
	return deviceInventory{Classify(stock, catalog), catalog}
}

func (c *podCounter) setDevices(s Sources) {
	stock := slices.Clip(c.unreserved)
	own, far := c.keptDevices(s)
	c.MultiNodeKept = far
	if len(own)+len(c.arrivals)+len(c.departures) > 0 {
		stock = slices.Clone(stock)
		c.markDepartures(stock)
		TakeKept(stock, own)
		c.markDue(stock, own)
	}
	for _, total := range c.Setting.Totals {
		described := func(it class.Item) bool {
			return it.Resource == total.Resource && it.Origin == class.Plugin && !it.Opaque
		}
		if amount.IsExtended(total.Resource) && total.Allocatable > 0 && !slices.ContainsFunc(stock, described) {
			stock = append(stock, Classify(class.Inventory{c.countedItem(total.Resource)}, c.catalog)...)
		}
	}
	c.Devices = stock
	c.Levels = stock.Levels()
	c.DeviceSignature = unique.Make(stock.Signature(c.Kubelet != nil))
}

// markDepartures leaves claims alone, since they outlast their pods.
func (c *podCounter) markDepartures(stock class.Inventory) {
	for at, when := range c.departures {
		isIt := func(name string) bool { return name == c.report.pods[at].Name }
		for i := range stock {
			it := &stock[i]
			switch {
			case it.Origin != class.Plugin || !slices.ContainsFunc(it.Holdings, func(h class.Holding) bool { return slices.ContainsFunc(h.Pods, isIt) }):
			case when == kubelet.AnyTime:
				it.Leaving = true
			case when != kubelet.OnStart && int64(len(it.Holdings)) <= it.Used.Units:
				*it = stock[i : i+1].Without(isIt)[0]
			}
		}
	}
}

// countedItem stands for an extended resource that only the totals tell of.
func (f *Facts) countedItem(resource string) class.Item {
	total, _ := f.Setting.Totals.Find(resource)
	it := class.Item{Device: opaque(resource, total.Allocatable)}
	if total.Most != total.Least {
		it.Status = class.Unknown
	}
	for _, pod := range f.Pods {
		for _, ask := range pod.Requests {
			if units := min(ask.Amount, it.Units-it.Used.Units); ask.Resource == resource && units > 0 {
				namespace, _, _ := strings.Cut(pod.Name, "/")
				addHolding(&it, class.Holding{
					Namespace: namespace,
					Pods:      []string{pod.Name},
					Use:       class.Use{Units: units},
					Held:      pod.Held,
				})
			}
		}
	}
	return it
}

// Classify sets the classes of each item in place, and returns the same inventory.
func Classify(stock class.Inventory, catalog *class.Catalog) class.Inventory {
	for i := range stock {
		stock[i].Membership = catalog.Classify(stock[i].Device)
	}
	return stock
}
