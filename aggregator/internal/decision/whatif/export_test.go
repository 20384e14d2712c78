package whatif

import (
	"context"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
)

// MakeRoomWithoutBounds is MakeRoom that tries every node of every domain.
func MakeRoomWithoutBounds(ctx context.Context, fleet placement.Fleet, query placement.Query, limit int) (*MovePlan, error) {
	return makeRoom(ctx, fleet, query, limit, nil, false)
}
