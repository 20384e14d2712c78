// Package checkpoint reads the state files of the kubelet's resource managers.
// They show what PodResources hides, and they keep dead pods until the next
// admission. Their checksums depend on the kubelet's build and are ignored.
package checkpoint

import (
	"encoding/json"
	"errors"
)

// The files, below the kubelet's folder. DeviceFile is below the default folder, even for a kubelet with another --root-dir.
const (
	CPUFile       = "cpu_manager_state"
	MemoryFile    = "memory_manager_state"
	DeviceFile    = "device-plugins/kubelet_internal_checkpoint"
	AllocatedFile = "allocated_pods_state"
)

var errLayout = errors.New("the layout is not one that this version of Headroom knows")

// Owner identifies a container by its pod's UID and its name. Container is empty for what a pod was granted as a whole.
type Owner struct{ UID, Container string }

// decode also reads the newer layout, which wraps the state as a string in "data".
func decode(data []byte, into any) error {
	var wrapper struct {
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(data, &wrapper); err != nil {
		return err
	}
	var inner string
	if json.Unmarshal(wrapper.Data, &inner) == nil && inner != "" {
		data = []byte(inner)
	}
	return json.Unmarshal(data, into)
}
