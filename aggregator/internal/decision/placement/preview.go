package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxListedDevices = 1000

// Preview gives a result for each definition, with what a class would match,
// and warns of what looks like a slip. It fails only when ctx ends.
func Preview(ctx context.Context, v cache.Snapshot, list []*model.Definition, listDevices bool) (*headroomv1.ApplyResponse, error) {
	response := &headroomv1.ApplyResponse{}
	keys := knownKeys(v)
	for _, d := range list {
		result := &headroomv1.ApplyResult{}
		response.Results = append(response.Results, result)
		if d.Class == nil {
			continue
		}
		warnings := slips(v, d.Class, keys)
		var failure error
		lastNode := ""
		for node, it := range v.Items() {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			match, err := d.Class.Match(it.Device)
			if failure == nil && err != nil {
				failure = fmt.Errorf("its selector fails on %s of %s: %w", it.ID, it.Resource, err)
			}
			if match != class.Yes {
				continue
			}
			result.DeviceCount++
			if node != lastNode {
				result.NodeCount = result.GetNodeCount() + 1
				lastNode = node
			}
			if it.Opaque {
				result.DeviceCount += int32(min(it.Units, model.MaxPods) - 1)
			}
			if listDevices && len(result.GetDevices()) < maxListedDevices {
				result.Devices = append(result.Devices, matched(node, it, d.Class))
			}
		}
		if failure != nil {
			warnings = append(warnings, failure.Error())
		} else if result.GetDeviceCount() == 0 && warnings == nil {
			warnings = []string{"matches no device"}
		}
		for _, warning := range warnings {
			response.Warnings = append(response.Warnings, fmt.Sprint(d.Ref, ": ", warning))
		}
	}
	return response, nil
}

// knownKeys returns, for every key that any device has, such a device of each resource.
func knownKeys(v cache.Snapshot) map[string]map[string]*class.Device {
	keys := map[string]map[string]*class.Device{}
	for _, it := range v.Items() {
		for _, key := range it.Keys() {
			if keys[key] == nil {
				keys[key] = map[string]*class.Device{}
			}
			keys[key][it.Resource] = it.Device
		}
	}
	return keys
}

func slips(v cache.Snapshot, c *class.Class, keys map[string]map[string]*class.Device) (warnings []string) {
	warn := func(what, name string, known []string) {
		text := fmt.Sprintf("no device has the %s %.253q", what, name)
		if nearest := spelling.Nearest(name, known); nearest != "" {
			text += fmt.Sprintf("; the nearest is %q", nearest)
		}
		warnings = append(warnings, text)
	}
	if c.Resource != "" && v.DeviceCounts.Resources[c.Resource] == 0 {
		warn("resource name", c.Resource, slices.Collect(maps.Keys(v.DeviceCounts.Resources)))
	}
	for _, key := range c.Keys() {
		var spellings []string
		had := false
		for written, holders := range keys {
			spellings = append(spellings, written, class.ParseKey(written).Name)
			for resource, d := range holders {
				domain, _, _ := strings.Cut(resource, "/")
				had = had || d.Values(key) != nil
				if key.Domain != "" && !strings.Contains(written, "/") {
					spellings = append(spellings, domain+"/"+written)
				}
			}
		}
		if !had {
			warn("key", key.String(), spellings)
		}
	}
	return warnings
}

func matched(node string, it *class.Item, c *class.Class) *headroomv1.MatchedDevice {
	m := &headroomv1.MatchedDevice{
		Node:       node,
		Resource:   it.Resource,
		Pool:       it.Pool,
		Id:         it.ID,
		Attributes: map[string]string{},
	}
	for _, key := range c.Keys() {
		var texts []string
		for _, value := range it.Values(key) {
			texts = append(texts, value.Text)
		}
		slices.Sort(texts)
		if texts != nil {
			m.Attributes[key.String()] = strings.Join(texts, ",")
		}
	}
	return m
}

// InventoryWarnings says which devices the classes' figures leave out.
func InventoryWarnings(v cache.Snapshot) (warnings []string) {
	if v.Strays > 0 {
		warnings = append(warnings, fmt.Sprintf("the ResourceSlices of %d nodes are left out, since the fleet lacks their Nodes", v.Strays))
	}
	said := map[*class.Class]bool{}
	for _, it := range v.Items() {
		for _, member := range it.Classes {
			if member.Match == class.Failed && !said[member.Class] {
				_, err := member.Class.Match(it.Device)
				said[member.Class] = true
				warnings = append(warnings, fmt.Sprintf("%s %s: its selector fails on %s of %s: %v", member.Kind, member.Name, it.ID, it.Resource, err))
			}
		}
	}
	return warnings
}

// ExportDeviceClass writes a class as a DeviceClass, and tries that on the fleet's devices.
func ExportDeviceClass(v cache.Snapshot, c *class.Class) *headroomv1.ExportDeviceClassResponse {
	response := &headroomv1.ExportDeviceClassResponse{Manifest: nodefit.DeviceClassManifest(c)}
	warn := func(format string, args ...any) {
		response.Warnings = append(response.Warnings, fmt.Sprintf(format, args...))
	}
	exported, err := class.NewSelector("", nil, c.Expressions())
	if err == nil && len(c.Expressions()) > resourcev1.DeviceSelectorsMaxSize {
		err = fmt.Errorf("it has more than %d selectors", resourcev1.DeviceSelectorsMaxSize)
	}
	if err != nil {
		warn("Kubernetes will refuse it: %v", err)
		return response
	}
	var beyond, differing int
	for _, it := range v.Items() {
		if it.Origin != class.DRA && it.In(c) == class.Yes {
			beyond++
		} else if it.Origin == class.DRA && !it.Opaque {
			if match, _ := exported.Match(it.Device); match != it.In(c) {
				differing++
			}
		}
	}
	if strings.Contains(c.Resource, "/") {
		warn("%s is no DRA driver, so the DeviceClass selects nothing; pods ask for that resource by its own name", c.Resource)
	} else if beyond > 0 {
		warn("%d of the class's devices are no DRA driver's, so the DeviceClass leaves them out", beyond)
	}
	if differing > 0 {
		warn("it differs from the class on %d devices, whose values CEL reads otherwise", differing)
	}
	return response
}
