package manifest

import headroomv1 "github.com/headroom/headroom/proto/headroom/v1"

// Check holds a request that came as a message to the rules for one read from a file.
func Check(request *headroomv1.PlacementRequest) error {
	return checkRequest(request, "").at("request")
}
