package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/state/history"
	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// FailedSourceBytes returns bytes that every stored inventory with a failed source contains. Few other inventories do.
func FailedSourceBytes() []byte {
	// A failed source has a message, so the tag of that field follows its state. The message's length and text are cut off.
	encoded := nodeparts.Encode(&headroomv1.Source{State: headroomv1.SourceState_SOURCE_STATE_FAILED, Message: "x"})
	return encoded[:len(encoded)-2]
}

// HasFailedSource reports whether the exporter could not read one of the sources of a stored inventory.
func HasFailedSource(inventory *history.Interval) (bool, error) {
	snapshot := &headroomv1.NodeSnapshot{}
	if err := proto.Unmarshal(inventory.Body, snapshot); err != nil {
		return false, err
	}
	hasFailed := func(source *headroomv1.Source) bool {
		return source.GetState() == headroomv1.SourceState_SOURCE_STATE_FAILED
	}
	return slices.ContainsFunc(snapshot.GetSources(), hasFailed), nil
}
