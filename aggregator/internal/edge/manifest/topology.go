package manifest

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const kueueGroup = "kueue.x-k8s.io"

func (o Object) headroomTopology(d *model.Definition) (any, *Error) {
	spec := &headroomv1.TopologySpec{}
	if bad := o.intoHeadroomKind("spec", spec); bad != nil {
		return nil, bad
	}
	return defineTopology(d, spec, "spec.")
}

// defineTopology builds the definition's topology, and returns the spec to store.
// prefix is the path of the spec's fields in the original object.
func defineTopology(d *model.Definition, spec *headroomv1.TopologySpec, prefix string) (any, *Error) {
	var err error
	d.Topology, err = topologyFromSpec(d.Name, spec)
	if err != nil {
		field, problem, _ := strings.Cut(err.Error(), ": ")
		return nil, badField(prefix+field, "%s", problem)
	}
	return messageTree(spec)
}

// messageTree converts a message into decoded JSON for storing. A tree always encodes to the same text,
// whereas protojson varies its spacing on purpose.
func messageTree(spec proto.Message) (any, *Error) {
	text, err := protojson.Marshal(spec)
	if err != nil {
		return nil, badField("spec", "%v", err)
	}
	return parseTree(text)
}

func (o Object) kueueTopology(d *model.Definition) (any, *Error) {
	var object struct {
		Spec struct {
			Levels []struct {
				NodeLabel string `json:"nodeLabel"`
			} `json:"levels"`
		} `json:"spec"`
	}
	if _, bad := decodeChecked(o.JSON, &object); bad != nil {
		return nil, bad
	}
	levels := object.Spec.Levels
	if len(levels) == 0 {
		return nil, badField("spec.levels", "missing")
	}
	spec := &headroomv1.TopologySpec{}
	uses := map[string]int{network.NodeLevel: 1}
	for i, level := range levels {
		switch {
		case level.NodeLabel != corev1.LabelHostname:
			spec.Levels = append(spec.Levels, &headroomv1.TopologyLevel{NodeLabel: level.NodeLabel})
			uses[lastPart(level.NodeLabel)]++
		case i < len(levels)-1:
			return nil, badField(element("spec.levels", i)+".nodeLabel", "%s can only be the last level", corev1.LabelHostname)
		}
	}
	for i, level := range spec.Levels {
		// Kueue's levels have no names, so two labels may well end alike.
		if uses[lastPart(level.NodeLabel)] > 1 {
			level.Name = fmt.Sprintf("level-%d", len(spec.Levels)-i)
		}
	}
	if len(spec.Levels) == 0 {
		spec.NodeLevel = network.NodeLevel
	}
	return defineTopology(d, spec, "spec.")
}

func lastPart(label string) string { return label[strings.LastIndex(label, "/")+1:] }
