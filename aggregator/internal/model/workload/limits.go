package workload

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
)

// addLimits adds the device requests for each resource in the containers' limits that stands for a class.
func (p *PodSet) addLimits() error {
	for _, name := range p.Resources() {
		found, native, err := p.classFor(name)
		if err != nil {
			return err
		}
		if found != nil {
			p.addLimit(name, found, native)
		}
	}
	return nil
}

// addLimit adds the device requests for one resource in the containers' limits.
func (p *PodSet) addLimit(name string, deviceClass *class.Class, native bool) {
	// The amount of a class is in thousandths already, and that of an extended resource is in whole devices.
	scale := int64(1)
	if !amount.IsClass(name) {
		scale = class.One
		p.PluginOrClass = append(p.PluginOrClass, name)
	}
	add := func(thousandths int64, lends bool, containers ...int) {
		p.Requests = append(p.Requests, Request{
			Name:       name,
			Native:     native,
			Choices:    []allot.DeviceRequest{{Class: deviceClass, Amount: thousandths}},
			Containers: containers,
			Lends:      lends,
		})
	}
	// This limit keeps the sum over all containers within class.MaxAmount.
	limit := class.MaxAmount / scale / int64(len(p.Containers))
	var appTotal, largestInit int64
	for i, c := range p.Containers {
		thousandths := min(p.Requested(i, name), limit) * scale
		if thousandths == 0 {
			continue
		}
		switch {
		case i >= len(p.Spec.InitContainers):
			add(thousandths, true, i)
			appTotal += thousandths
		case isSidecar(c):
			add(thousandths, false, i)
		default:
			p.Loans = append(p.Loans, Loan{Container: i, Name: name, Amount: thousandths})
			largestInit = max(largestInit, thousandths)
		}
	}
	if largestInit%class.One == 0 {
		// A part of a device is of no use to an init container that needs whole devices.
		appTotal -= appTotal % class.One
	}
	if largestInit > appTotal {
		add(largestInit-appTotal, true)
	}
}

// classFor returns the class that a resource stands for, or nil if the resource is not a class on any node.
// native is set when the scheduler will choose the devices.
func (p *PodSet) classFor(resource string) (_ *class.Class, native bool, _ error) {
	if name, hasPrefix := strings.CutPrefix(resource, amount.ClassPrefix); hasPrefix {
		found, err := p.names.find(name, class.ResourceClass, class.DeviceClass, class.Resource)
		return found, false, err
	}
	if !amount.IsExtended(resource) {
		return nil, false, nil
	}
	var matching []*class.Class
	for _, c := range p.names.Fleet.DeviceSummary().Catalog.All() {
		hasName := c.ExtendedResource == resource || resourcev1.ResourceDeviceClassPrefix+c.Name == resource
		if c.Kind == class.DeviceClass && hasName {
			matching = append(matching, c)
		}
	}
	if len(matching) > 1 {
		return nil, false, fmt.Errorf("%s is the extendedResourceName of both DeviceClass %s and %s; ask for one by its name",
			resource, matching[0].Name, matching[1].Name)
	}
	if len(matching) == 1 {
		return matching[0], true, nil
	}
	// The scheduler knows nothing of declared resources.
	if p.names.Fleet.DeviceSummary().DeviceCounts.WithoutPlugin[resource] > 0 && !p.Spec.NeedsKubelet {
		return class.Implicit(resource), false, nil
	}
	return nil, false, nil
}

// withClassPrefixes returns a copy of a spec in which the name of every class has amount.ClassPrefix.
func withClassPrefixes(spec *model.PodSpec) (*model.PodSpec, error) {
	var failure error
	rename := func(amounts corev1.ResourceList) corev1.ResourceList {
		renamed := make(corev1.ResourceList, len(amounts))
		for name, quantity := range amounts {
			if amount.IsClass(string(name)) {
				name = corev1.ResourceName(amount.ClassPrefix + strings.TrimPrefix(string(name), amount.ClassPrefix))
			}
			if _, twice := renamed[name]; twice {
				failure = cmp.Or(failure, fmt.Errorf("%.253s is asked for twice, with and without its prefix", name))
			}
			renamed[name] = quantity
		}
		return renamed
	}
	spec = spec.WithContainers(func(_ int, c model.ContainerSpec) model.ContainerSpec {
		c.Requests = rename(c.Requests)
		c.Limits = rename(c.Limits)
		return c
	})
	return spec, failure
}
