package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// slice converts a ResourceSlice. Its errors begin with the field.
func slice(object *resourcev1.ResourceSlice) (*model.Slice, error) {
	spec := &object.Spec
	switch {
	case spec.Driver == "":
		return nil, errors.New("spec.driver: missing")
	case spec.Pool.Name == "":
		return nil, errors.New("spec.pool.name: missing")
	}
	s := &model.Slice{
		Pool:       model.PoolName{Driver: spec.Driver, Name: spec.Pool.Name},
		Generation: spec.Pool.Generation,
		Count:      spec.Pool.ResourceSliceCount,
	}
	for _, set := range spec.SharedCounters {
		for name, counter := range set.Counters {
			if s.Counters == nil {
				s.Counters = map[class.Counter]int64{}
			}
			s.Counters[class.Counter{Set: set.Name, Name: name}] = class.Thousandths(counter.Value)
		}
	}
	sliceSelector, err := parseNodeSelector(spec.NodeSelector)
	if err != nil {
		return nil, fmt.Errorf("spec.nodeSelector: %w", err)
	}
	for i := range spec.Devices {
		d := &spec.Devices[i]
		converted := model.SliceDevice{Device: device(s.Pool, &spec.Devices[i])}
		converted.NodeSelector, err = parseNodeSelector(d.NodeSelector)
		if err != nil {
			return nil, fmt.Errorf("spec.devices[%d].nodeSelector: %w", i, err)
		}
		converted.NodeSelector = cmp.Or(converted.NodeSelector, sliceSelector)
		converted.Node = ptr.Deref(cmp.Or(d.NodeName, spec.NodeName), "")
		allNodes := ptr.Deref(cmp.Or(d.AllNodes, spec.AllNodes), false)
		switch {
		case d.Name == "":
			return nil, fmt.Errorf("spec.devices[%d].name: missing", i)
		case converted.Node == "" && converted.NodeSelector == nil && !allNodes:
			return nil, fmt.Errorf("spec.devices[%d]: neither it nor its slice has nodeName, nodeSelector or allNodes", i)
		case converted.Node != "" && (d.NodeName != nil || d.ConsumesCounters != nil):
			// The device's pool may turn out to span nodes, and the device then needs a selector for its own node.
			converted.NodeSelector, _ = parseNodeSelector(selectorForNode(converted.Node))
		}
		s.Devices = append(s.Devices, converted)
	}
	return s, nil
}

func selectorForNode(node string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
}

func parseNodeSelector(selector *corev1.NodeSelector) (*nodeaffinity.NodeSelector, error) {
	if selector == nil {
		return nil, nil
	}
	return nodeaffinity.NewNodeSelector(selector)
}

func device(pool model.PoolName, spec *resourcev1.Device) *class.Device {
	d := &class.Device{
		Resource: pool.Driver,
		Pool:     pool.Name,
		ID:       spec.Name,
		Origin:   class.DRA,
		Units:    1,
		Spec:     spec,
	}
	smallestValue := func(name string) string {
		var texts []string
		for _, v := range d.Values(class.Key{Name: name}) {
			texts = append(texts, v.Text)
		}
		if len(texts) == 0 {
			return ""
		}
		return slices.Min(texts)
	}
	d.Root = smallestValue("pcieRoot")
	d.UUID = smallestValue("uuid")
	d.Address = smallestValue("pciBusID")
	d.MemoryBytes = class.Bytes(smallestValue("memory"))
	for _, v := range d.AttributeValues(d.NUMAKey()) {
		if id, err := strconv.ParseInt(v.Text, 10, 32); err == nil && id >= 0 {
			d.NUMA = append(d.NUMA, int32(id))
		}
	}
	slices.Sort(d.NUMA)
	counterSet := ""
	for _, consumption := range spec.ConsumesCounters {
		counterSet = cmp.Or(counterSet, consumption.CounterSet)
		for _, name := range slices.Sorted(maps.Keys(consumption.Counters)) {
			counter := class.Counter{Set: consumption.CounterSet, Name: name}
			d.Draws = append(d.Draws, class.Draw{Counter: counter, Amount: class.Thousandths(consumption.Counters[name].Value)})
		}
		if len(consumption.CompatibilityGroups) > 0 {
			d.Unmodelled = "the compatibility groups"
		}
	}
	if len(spec.NodeAllocatableResources) > 0 {
		d.Unmodelled = "the node resources that come with the devices"
	}
	physicalDevice := cmp.Or(counterSet, smallestValue(class.ParentKey.Name), d.UUID, d.ID)
	d.Family = strings.Join([]string{pool.Driver, pool.Name, physicalDevice}, " ")
	if spec.AllowMultipleAllocations != nil && *spec.AllowMultipleAllocations {
		d.Form = class.Consumable
		for _, name := range slices.Sorted(maps.Keys(spec.Capacity)) {
			c := spec.Capacity[name]
			d.Capacities = append(d.Capacities, class.Capacity{Name: string(name), Total: class.Thousandths(c.Value), Policy: c.RequestPolicy})
		}
	}
	hasRules := d.Capacities != nil || d.Draws != nil || spec.Taints != nil
	if hasRules {
		rules, _ := json.Marshal([]any{d.Capacities, d.Draws, spec.Taints}) // These types always encode.
		d.Rules = string(rules)
	}
	return d
}

// claim converts a ResourceClaim. Its errors begin with the field.
func claim(object *resourcev1.ResourceClaim) (*model.Claim, error) {
	c := &model.Claim{Spec: podspec.ParseClaim(manifest.ResourceClaim(object.ObjectMeta, object.Spec.Devices, false))}
	allocation := object.Status.Allocation
	if allocation == nil {
		return c, nil
	}
	var err error
	c.NodeSelector, err = parseNodeSelector(allocation.NodeSelector)
	if err != nil {
		return nil, fmt.Errorf("status.allocation.nodeSelector: %w", err)
	}
	c.Allocated = true
	for _, user := range object.Status.ReservedFor {
		c.Pods = append(c.Pods, cmp.Or(object.Namespace, "default")+"/"+user.Name)
	}
	for _, r := range allocation.Devices.Results {
		if r.AdminAccess != nil && *r.AdminAccess {
			continue
		}
		request, _, _ := strings.Cut(r.Request, "/")
		result := model.Allocation{
			Request: request,
			Pool:    model.PoolName{Driver: r.Driver, Name: r.Pool},
			Device:  r.Device,
			Shared:  r.ShareID != nil || r.ConsumedCapacity != nil,
		}
		for name, amount := range r.ConsumedCapacity {
			if result.Capacity == nil {
				result.Capacity = map[string]int64{}
			}
			result.Capacity[string(name)] = class.Thousandths(amount)
		}
		c.Results = append(c.Results, result)
	}
	return c, nil
}
