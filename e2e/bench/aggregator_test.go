//go:build bench

package bench

import (
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// aggregator is the built program with its own Postgres.
type aggregator struct {
	address string
	fleet   headroomv1.FleetServiceClient
}

func startAggregator(t *testing.T) aggregator {
	process := programs.Start(t, "headroom", "serve", "--data-dir", t.TempDir(), "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0", "--in-cluster=false")
	address := process.Await(`msg=serving .*grpc=(\S+)`)[0]
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return aggregator{address, headroomv1.NewFleetServiceClient(conn)}
}

// await returns how long after start the aggregator was seen to serve a
// snapshot that passes check. It polls, so that is a little late.
func (a aggregator) await(t *testing.T, start time.Time, check func(*headroomv1.NodeSnapshot) error) time.Duration {
	t.Helper()
	programs.Eventually(t, func() error {
		node, err := a.fleet.GetNode(t.Context(), &headroomv1.GetNodeRequest{Name: nodeName})
		if err != nil {
			return err
		}
		return check(node.Snapshot)
	})
	return time.Since(start)
}
