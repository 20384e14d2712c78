package aggregator_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestSeriesOfAnUnknownNameIsAnErrorThatNamesWhatExists(t *testing.T) {
	s := serve(t, quiet(), aggregator.ServeConfig{DatabaseURL: pgtest.URL(t)})
	s.expect(exchange{"GET /v1/series?resources=cpu", "", 200, `"series":[]`})

	const instanceType = "node.kubernetes.io/instance-type"
	labels := map[string]string{instanceType: "large"}
	now := sample.Machine{Cores: 8, MemoryGiB: 32, GPUs: 1, GPUModel: "H100", GPUMemory: "80Gi", Labels: labels}.Snapshot("n")
	earlier := proto.CloneOf(now)
	sample.Start(earlier, sample.Pod{Namespace: "retired", Name: "p", CPUs: 1, MemoryGiB: 1})
	sample.Start(now, sample.Pod{Namespace: "running", Name: "p", CPUs: 1, MemoryGiB: 1})
	s.tell(past{time.Now(), 2, now}, false)
	s.tell(past{time.Now().Add(-3 * time.Hour), 1, earlier}, true)
	s.series(&headroomv1.GetSeriesRequest{})
	s.expect(exchange{"POST /v1/objects", above("just-defined", "1G"), 200, ""})

	const longAgo = "GET /v1/series?since=2020-01-01T00:00:00Z&until=2020-01-02T00:00:00Z"
	s.expect([]exchange{
		{"GET /v1/series?resources=memroy", "", 400, "which have: memory, class.headroom.dev/just-defined, cpu, nodes, nvidia.com/gpu, pods"},
		{"GET /v1/series?resources=cpu&resources=nvidia.com/gpus", "", 400, "nvidia.com/gpus"},
		{"GET /v1/series?groupBy=namespace&groups=runing", "", 400, "running, retired"},
		{"GET /v1/series?groupBy=" + instanceType + "&groups=larg", "", 400, "large"},
		{"GET /v1/series?groups=running", "", 400, "needs groupBy"},

		// A name that exists is no error, although it has nothing in the period.
		{longAgo + "&resources=" + sample.GPU, "", 200, `"series":[]`},
		{longAgo + "&resources=just-defined", "", 200, `"series":[]`},
		{longAgo + "&groupBy=namespace&groups=retired&groups=running", "", 200, `"series":[]`},
		{"GET /v1/series?groupBy=namespace&groups=retired&resources=" + sample.GPU, "", 200, `"series":[]`},
	}...)
}
