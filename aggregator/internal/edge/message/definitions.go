package message

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var applyOutcomes = map[definitions.Outcome]headroomv1.ApplyOutcome{
	definitions.Created:   headroomv1.ApplyOutcome_APPLY_OUTCOME_CREATED,
	definitions.Changed:   headroomv1.ApplyOutcome_APPLY_OUTCOME_CHANGED,
	definitions.Unchanged: headroomv1.ApplyOutcome_APPLY_OUTCOME_UNCHANGED,
}

// DefinitionObject converts one revision of a definition. A revision that deletes its object has no manifest.
func DefinitionObject(d *model.Definition) *headroomv1.Object {
	object := &headroomv1.Object{Kind: d.Kind, Name: d.Name, Revision: d.Revision, Source: d.Source}
	if !d.Created.IsZero() {
		object.CreatedAt = timestamppb.New(d.Created)
	}
	manifest := &structpb.Struct{}
	if err := manifest.UnmarshalJSON(d.Manifest); err == nil {
		object.Manifest = manifest
	}
	return object
}

// DefinitionObjects converts several definitions.
func DefinitionObjects(list []*model.Definition) (objects []*headroomv1.Object) {
	for _, d := range list {
		objects = append(objects, DefinitionObject(d))
	}
	return objects
}

// AppliedDefinitions converts the results of applying definitions. The warnings about hidden definitions come last.
func AppliedDefinitions(results []definitions.Result) *headroomv1.ApplyResponse {
	response := &headroomv1.ApplyResponse{}
	var hidden []string
	for _, result := range results {
		response.Results = append(response.Results, appliedDefinition(result))
		for _, warning := range result.Preview.Warnings {
			response.Warnings = append(response.Warnings, fmt.Sprintf("%s: %s", result.Ref, classWarning(warning)))
		}
		if result.HiddenBy != nil {
			hidden = append(hidden, fmt.Sprintf("%s: hidden by another of this name, whose source is %s", result.Ref, result.HiddenBy.Source))
		}
	}
	response.Warnings = append(response.Warnings, hidden...)
	return response
}

func appliedDefinition(result definitions.Result) *headroomv1.ApplyResult {
	m := &headroomv1.ApplyResult{
		Object:      DefinitionObject(result.Definition),
		Outcome:     applyOutcomes[result.Outcome],
		DeviceCount: int32(result.Preview.DeviceCount),
		NodeCount:   int32(result.Preview.NodeCount),
	}
	for _, device := range result.Preview.Devices {
		m.Devices = append(m.Devices, deviceMatchedByClass(device, result.Class))
	}
	return m
}

// deviceMatchedByClass describes a device, with its values for the keys that the class's selector reads.
func deviceMatchedByClass(device availability.MatchedDevice, c *class.Class) *headroomv1.MatchedDevice {
	m := &headroomv1.MatchedDevice{
		Node:       device.Node,
		Resource:   device.Item.Resource,
		Pool:       device.Item.Pool,
		Id:         device.Item.ID,
		Attributes: map[string]string{},
	}
	for _, key := range c.Keys() {
		var texts []string
		for _, value := range device.Item.Values(key) {
			texts = append(texts, value.Text)
		}
		slices.Sort(texts)
		if texts != nil {
			m.Attributes[key.String()] = strings.Join(texts, ",")
		}
	}
	return m
}

// classWarning words a warning about a class. The caller puts the class's kind and name before the text.
func classWarning(warning availability.Warning) (text string) {
	var nearest string
	switch warning := warning.(type) {
	case availability.UnknownResource:
		text = fmt.Sprintf("no device has the resource name %.253q", warning.Name)
		nearest = warning.Nearest
	case availability.UnknownKey:
		text = fmt.Sprintf("no device has the key %.253q", warning.Key)
		nearest = warning.Nearest
	case availability.SelectorFailure:
		text = fmt.Sprintf("its selector fails on %s of %s: %v", warning.Device.ID, warning.Device.Resource, warning.Err)
	case availability.NoMatch:
		text = "matches no device"
	}
	if nearest != "" {
		text += fmt.Sprintf("; the nearest is %q", nearest)
	}
	return text
}

func classRef(c *class.Class) *headroomv1.ClassRef {
	return &headroomv1.ClassRef{Kind: c.Kind, Name: c.Name, Revision: c.Revision}
}
