package checkpoint

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/headroom/headroom/collector/internal/grant"
	"github.com/headroom/headroom/internal/vgpu"
)

// Devices is the Device Manager's state.
type Devices struct {
	// Registered has, for each resource, the device ids that were healthy when the file was written.
	Registered map[string]IDList
	Entries    map[Owner][]grant.Device
	// Cards has the UUIDs of the GPUs that the plugin of HAMi or Volcano really gave a container. That plugin ignores
	// the ids that the kubelet picked.
	Cards map[Owner][]string
	file  deviceFile
}

type deviceFile struct {
	Data *deviceData
}

type deviceData struct {
	PodDeviceEntries  []deviceEntry
	RegisteredDevices map[string]IDList
}

type deviceEntry struct {
	PodUID, ContainerName, ResourceName string
	DeviceIDs                           map[string]IDList
	// AllocResp is the plugin's answer, which can hold a container's environment. ParseDevices clears it, and keeps only
	// the GPUs that it names, in Cards. So only captures have Cards.
	AllocResp string   `json:",omitempty"`
	Cards     []string `json:",omitempty"`
}

// IDList is device ids in order. Ids for the units of a card are folded while they are decoded.
type IDList []string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (list *IDList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != '[' {
		return errors.New("not a list of device ids")
	}
	var counter grant.IDCounter
	var id []byte
	for decoder.PeekKind() != ']' {
		quoted, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		id, err = jsontext.AppendUnquote(id[:0], quoted)
		if err != nil {
			return err
		}
		if err := counter.Add(nil, nil, id); err != nil {
			return err
		}
	}
	for _, group := range counter.Groups() {
		*list = append(*list, group.IDs...)
	}
	slices.Sort(*list)
	_, err = decoder.ReadToken()
	return err
}

// ParseDevices reads DeviceFile as a stream, since the file can have hundreds of thousands of ids.
func ParseDevices(file io.Reader) (*Devices, error) {
	state := &Devices{Entries: map[Owner][]grant.Device{}, Cards: map[Owner][]string{}}
	if err := json.UnmarshalRead(file, &state.file); err != nil {
		return nil, err
	}
	if state.file.Data == nil {
		return nil, errLayout
	}
	state.Registered = state.file.Data.RegisteredDevices
	for i := range state.file.Data.PodDeviceEntries {
		if err := state.addEntry(&state.file.Data.PodDeviceEntries[i]); err != nil {
			return nil, fmt.Errorf("Data.PodDeviceEntries[%d].%w", i, err)
		}
	}
	for owner, devices := range state.Entries {
		state.Entries[owner] = grant.MergeDevices(devices)
	}
	return state, nil
}

func (s *Devices) addEntry(entry *deviceEntry) error {
	owner := Owner{entry.PodUID, entry.ContainerName}
	hasVGPUSlots := false
	for key, ids := range entry.DeviceIDs {
		node, errKey := strconv.ParseInt(key, 10, 64)
		nodes, errNode := grant.Nodes([]int64{node})
		if errKey != nil || errNode != nil {
			return fmt.Errorf("DeviceIDs: %.40q is not a NUMA node", key)
		}
		for _, id := range ids {
			slot := grant.Slot{Resource: entry.ResourceName, ID: id}
			s.Entries[owner] = append(s.Entries[owner], grant.Device{Slot: slot, Nodes: nodes})
			hasVGPUSlots = hasVGPUSlots || vgpu.CardOfSlot(id) != ""
		}
	}
	if hasVGPUSlots && entry.AllocResp != "" {
		entry.Cards = visibleGPUs(entry.AllocResp)
	}
	entry.AllocResp = ""
	if entry.Cards != nil {
		s.Cards[owner] = entry.Cards
	}
	return nil
}

// visibleGPUs returns the GPUs that a plugin's answer tells NVIDIA's runtime to show a container, or nil.
func visibleGPUs(base64Answer string) []string {
	answer, err := base64.StdEncoding.DecodeString(base64Answer)
	if err != nil {
		return nil
	}

	response := &deviceplugin.ContainerAllocateResponse{}
	if proto.Unmarshal(answer, response) != nil {
		return nil
	}
	gpus := strings.Split(response.GetEnvs()["NVIDIA_VISIBLE_DEVICES"], ",")
	if slices.ContainsFunc(gpus, func(gpu string) bool { return !vgpu.IsCardUUID(gpu) }) {
		return nil
	}
	return gpus
}
