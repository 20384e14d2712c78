package kube

import (
	"encoding/json"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// kueueTopologyObject is one of Kueue's Topologies, which flavors name. Package manifest reads its spec, as it does in a file.
type kueueTopologyObject = objectkind.CustomObject[json.RawMessage, struct{}]

func (a *applier) kueueTopology(object *kueueTopologyObject) (func(), error) {
	text, _ := json.Marshal(object) // An object that was just decoded always encodes.
	return a.define("Topologies", manifest.Object{
		APIVersion: objectkind.KueueVersions[0].String(),
		Kind:       model.Topology,
		Name:       object.Name,
		Place:      model.Topology,
		JSON:       text,
	})
}
