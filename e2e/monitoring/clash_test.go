package monitoring

import (
	"fmt"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// newClash returns a function that has one of two exporters with one name take the node from the other.
func newClash(t *testing.T, address string) (takeOver func()) {
	const node = "twin"
	client := headroomv1.NewIngestServiceClient(programs.Dial(t, address))
	reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{client}}
	t.Cleanup(reporter.Close)
	var epoch int64
	return func() {
		epoch++
		snapshot := &headroomv1.NodeSnapshot{Name: node, Labels: map[string]string{"machine": fmt.Sprint(epoch % 2)}}
		takeover := &headroomv1.ReportRequest{Node: node, Position: &headroomv1.Position{Epoch: epoch, Sequence: 1}, Snapshot: snapshot}
		losersHeartbeat := &headroomv1.ReportRequest{Node: node, Position: &headroomv1.Position{Epoch: epoch - 1, Sequence: 1}}
		for _, report := range []*headroomv1.ReportRequest{takeover, losersHeartbeat} {
			if _, err := reporter.Tell(t.Context(), report, time.Now()); err != nil {
				t.Fatal(err)
			}
		}
	}
}
