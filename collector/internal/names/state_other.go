//go:build !linux

package names

import "encoding/json"

// decodeState decodes a state.json from a capture. runc's own type builds only on Linux.
func decodeState(data []byte) (runcState, error) {
	var state runcState
	err := json.Unmarshal(data, &state)
	return state, err
}
