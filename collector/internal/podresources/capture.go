package podresources

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector/internal/source"
)

// Captured returns the reply as a capture keeps it.
func (l *List) Captured(rename source.Rename) (json.RawMessage, error) {
	reply := proto.CloneOf(l.reply)
	for _, pod := range reply.PodResources {
		pod.Namespace, pod.Name = rename("namespace", pod.Namespace), rename("pod", pod.Name)
		for _, container := range pod.Containers {
			container.Name = rename("container", container.Name)
			for _, claim := range container.DynamicResources {
				claim.ClaimNamespace, claim.ClaimName = rename("namespace", claim.ClaimNamespace), rename("claim", claim.ClaimName)
				for _, device := range claim.ClaimResources {
					// A pool is usually named after its node.
					device.PoolName, device.CdiDevices = rename("node", device.PoolName), nil
				}
			}
		}
	}
	return protojson.Marshal(reply)
}

// Captured returns the reply as a capture keeps it.
func (a *Allocatable) Captured() (json.RawMessage, error) { return protojson.Marshal(a.reply) }
