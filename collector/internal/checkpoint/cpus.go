package checkpoint

import (
	"fmt"

	"github.com/headroom/headroom/internal/cpuset"
)

// CPUs is the CPU Manager's state.
type CPUs struct {
	Policy string
	// Default is the shared pool, less what dead pods have not yet given back.
	Default cpuset.Set
	Entries map[Owner]cpuset.Set
	file    cpuFile
}

type cpuFile struct {
	PolicyName    string                       `json:"policyName"`
	DefaultCPUSet *string                      `json:"defaultCpuSet"`
	Entries       map[string]map[string]string `json:"entries,omitempty"`
	// PodEntries is written under the feature gate PodLevelResourceManagers.
	PodEntries map[string]podCPUs `json:"podEntries,omitempty"`
}

type podCPUs struct {
	CPUSet string `json:"cpuSet"`
}

// ParseCPUs reads CPUFile.
func ParseCPUs(data []byte) (*CPUs, error) {
	state := &CPUs{Entries: map[Owner]cpuset.Set{}}
	err := decode(data, &state.file)
	if err != nil {
		return nil, err
	}
	state.Policy = state.file.PolicyName
	knownPolicy := state.Policy == "none" || state.Policy == "static"
	if !knownPolicy || state.file.DefaultCPUSet == nil {
		return nil, errLayout
	}
	state.Default, err = cpuset.Parse(*state.file.DefaultCPUSet)
	if err != nil {
		return nil, fmt.Errorf("defaultCpuSet: %w", err)
	}
	for uid, containers := range state.file.Entries {
		for name, list := range containers {
			state.Entries[Owner{uid, name}], err = cpuset.Parse(list)
			if err != nil {
				return nil, fmt.Errorf("entries.%s.%s: %w", uid, name, err)
			}
		}
	}
	for uid, pod := range state.file.PodEntries {
		state.Entries[Owner{UID: uid}], err = cpuset.Parse(pod.CPUSet)
		if err != nil {
			return nil, fmt.Errorf("podEntries.%s: %w", uid, err)
		}
	}
	return state, nil
}
