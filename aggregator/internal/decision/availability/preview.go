package availability

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// maxListedDevices is the most devices that a preview lists.
const maxListedDevices = 1000

// Preview is what a class would match if it were defined.
type Preview struct {
	DeviceCount, NodeCount int
	// Devices lists the first devices that match. It is filled only on request.
	Devices  []MatchedDevice
	Warnings []Warning
}

// MatchedDevice is a device that a class matches. Node is empty for a device that several nodes reach.
type MatchedDevice struct {
	Node string
	Item *class.Item
}

// Warning is something about a class that looks like a mistake. Only the four types below implement it.
type Warning interface{ isWarning() }

// UnknownResource is a resource name that no device has. Nearest is a similar name that a device has, or is empty.
type UnknownResource struct{ Name, Nearest string }

// UnknownKey is a selector's key that no device has. Nearest is a similar key that a device has, or is empty.
type UnknownKey struct{ Key, Nearest string }

// SelectorFailure is the first device on which a class's selector fails.
type SelectorFailure struct {
	Class  *class.Class
	Device *class.Device
	Err    error
}

// NoMatch says that a class matches no device, and that no other warning explains why.
type NoMatch struct{}

func (UnknownResource) isWarning() {}
func (UnknownKey) isWarning()      {}
func (SelectorFailure) isWarning() {}
func (NoMatch) isWarning()         {}

// PreviewDefinitions returns a preview for each definition. The preview is empty for a definition that is not a class.
// PreviewDefinitions fails only when ctx ends.
func PreviewDefinitions(ctx context.Context, snapshot cache.Snapshot, list []*model.Definition, listDevices bool) ([]Preview, error) {
	keys := knownKeys(snapshot)
	previews := make([]Preview, len(list))
	for i, definition := range list {
		if definition.Class == nil {
			continue
		}
		preview, err := matchDevices(ctx, snapshot, definition.Class, listDevices)
		if err != nil {
			return nil, err
		}
		preview.Warnings = append(unknownNames(snapshot, definition.Class, keys), preview.Warnings...)
		if preview.DeviceCount == 0 && len(preview.Warnings) == 0 {
			preview.Warnings = []Warning{NoMatch{}}
		}
		previews[i] = preview
	}
	return previews, nil
}

// matchDevices tries a class on every device. The only warning that it gives is a SelectorFailure.
func matchDevices(ctx context.Context, snapshot cache.Snapshot, c *class.Class, listDevices bool) (Preview, error) {
	var preview Preview
	lastNode := ""
	for node, item := range snapshot.Items() {
		if err := ctx.Err(); err != nil {
			return Preview{}, err
		}
		match, err := c.Match(item.Device)
		if err != nil && len(preview.Warnings) == 0 {
			preview.Warnings = []Warning{SelectorFailure{Class: c, Device: item.Device, Err: err}}
		}
		if match != class.Yes {
			continue
		}
		if item.IsCountOnly() {
			preview.DeviceCount += int(min(item.Units, model.MaxPods))
		} else {
			preview.DeviceCount++
		}
		if node != lastNode {
			preview.NodeCount++
			lastNode = node
		}
		if listDevices && len(preview.Devices) < maxListedDevices {
			preview.Devices = append(preview.Devices, MatchedDevice{Node: node, Item: item})
		}
	}
	return preview, nil
}

// deviceKeys has, for every key that any device has, one such device of each resource.
type deviceKeys map[string]map[string]*class.Device

func knownKeys(snapshot cache.Snapshot) deviceKeys {
	keys := deviceKeys{}
	for _, item := range snapshot.Items() {
		for _, key := range item.Keys() {
			if keys[key] == nil {
				keys[key] = map[string]*class.Device{}
			}
			keys[key][item.Resource] = item.Device
		}
	}
	return keys
}

// has reports whether any device has a value for a key.
func (known deviceKeys) has(key class.Key) bool {
	for _, byResource := range known {
		for _, device := range byResource {
			if device.Values(key) != nil {
				return true
			}
		}
	}
	return false
}

// spellings returns the ways to write the known keys. If withDomain is set, a key that has no domain is also written
// with the domain of its device's resource.
func (known deviceKeys) spellings(withDomain bool) (spellings []string) {
	for written, byResource := range known {
		spellings = append(spellings, written, class.ParseKey(written).Name)
		if !withDomain || strings.Contains(written, "/") {
			continue
		}
		for resource := range byResource {
			domain, _, _ := strings.Cut(resource, "/")
			spellings = append(spellings, domain+"/"+written)
		}
	}
	return spellings
}

// unknownNames warns of the resource name and the keys of a class that no device has.
func unknownNames(snapshot cache.Snapshot, c *class.Class, known deviceKeys) (warnings []Warning) {
	resources := snapshot.DeviceCounts.Resources
	if c.Resource != "" && resources[c.Resource] == 0 {
		nearest := spelling.Nearest(c.Resource, slices.Collect(maps.Keys(resources)))
		warnings = append(warnings, UnknownResource{Name: c.Resource, Nearest: nearest})
	}
	for _, key := range c.Keys() {
		if !known.has(key) {
			nearest := spelling.Nearest(key.String(), known.spellings(key.Domain != ""))
			warnings = append(warnings, UnknownKey{Key: key.String(), Nearest: nearest})
		}
	}
	return warnings
}
