package synthetic

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/nodeparts"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Changes works out the changes between one node's snapshots, as an exporter does. The zero value is ready.
type Changes struct{ last nodeparts.Node }

// Next returns the change from the snapshot of the last call. The first call returns nil.
func (c *Changes) Next(s *headroomv1.NodeSnapshot) *headroomv1.NodeChange {
	before := c.last
	c.last, _ = nodeparts.Split(proto.CloneOf(s))
	if before.Parts == nil {
		return nil
	}
	return nodeparts.Change(before, c.last)
}

// TellChange sends a report with its change. If the report has none, or the aggregator asks for the snapshot, it sends what whole returns.
func (r *Reporter) TellChange(
	ctx context.Context, report *headroomv1.ReportRequest, whole func() *headroomv1.NodeSnapshot,
) (*headroomv1.ReportResponse, error) {
	since := time.Now()
	if report.GetChange() != nil {
		reply, err := r.Tell(ctx, report, since)
		if reply.GetOutcome() != headroomv1.ReportOutcome_REPORT_OUTCOME_SNAPSHOT_NEEDED {
			return reply, err
		}
	}
	return r.Tell(ctx, &headroomv1.ReportRequest{Node: report.GetNode(), Position: report.GetPosition(), Snapshot: whole()}, since)
}
