package names

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/opencontainers/runc/libcontainer"
)

// decodeState decodes a state.json with runc's own type.
func decodeState(data []byte) (runcState, error) {
	var state libcontainer.State
	err := json.Unmarshal(data, &state)
	if err != nil && !onlyUnusedFieldDiffers(err, &state) {
		return runcState{}, err
	}
	used := runcState{ID: state.ID, CgroupPaths: state.CgroupPaths}
	used.Config.Labels = state.Config.Labels
	return used, nil
}

// onlyUnusedFieldDiffers reports whether err is about the type of a field that Headroom does not use.
// The node's runc may be older or newer than the one that Headroom was built with, and encoding/json
// decodes the other fields all the same.
func onlyUnusedFieldDiffers(err error, state *libcontainer.State) bool {
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if !isMismatch || strings.HasSuffix(mismatch.Field, "config.labels") {
		return false
	}
	return state.ID != "" && len(state.CgroupPaths) > 0
}
