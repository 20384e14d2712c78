//go:build bench

package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// madeUpTrace has pods that ask for as many GPUs as its 1,200 nodes have.
func madeUpTrace() (nodes, pods string) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(values ...int) int { return values[random.IntN(len(values))] }
	var nodeRows, podRows strings.Builder
	unasked := 0
	for i := range 1200 {
		gpus := pick(2, 4, 8, 8)
		unasked += 1000 * gpus
		fmt.Fprintf(&nodeRows, "node-%d,%d,%d,%d,model-%d\n", i, pick(64000, 96000, 128000), pick(384, 512)<<10, gpus, pick(1, 1, 2, 3))
	}
	for i := 0; unasked > 0; i++ {
		gpus := pick(0, 1, 1, 1, 1, 1, 1, 1, 1, 2)
		share := 0
		model := ""
		switch gpus {
		case 1:
			share = pick(100, 250, 330, 450, 600, 800, 1000, 1000)
		case 2:
			share = 1000
		}
		if gpus > 0 && random.IntN(5) == 0 {
			model = fmt.Sprint("model-", pick(1, 2, 2))
		}
		unasked -= gpus * share
		fmt.Fprintf(&podRows, "pod-%d,%d,%d,%d,%d,%s\n", i, pick(2000, 4000, 8000, 12000, 16000), pick(8, 16, 48)<<10, gpus, share, model)
	}
	return "sn,cpu_milli,memory_mib,gpu,model\n" + nodeRows.String(), "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n" + podRows.String()
}

func TestReplay(t *testing.T) {
	files := tree{t: t, root: t.TempDir()}
	nodes, pods := madeUpTrace()
	files.write("", map[string]any{"nodes.csv": nodes, "pods.csv": pods})
	programs.Path(t, "headroom") // Builds it before the clock starts.
	idlePercent := func(strategy string) float64 {
		start := time.Now()
		result := programs.Run(t, nil, "headroom", "replay", "--nodes", files.path("nodes.csv"), "--pods", files.path("pods.csv"), "--strategy", strategy, "-o", "json")
		atMost(t, "seconds to replay under "+strategy, time.Since(start).Seconds(), 10)
		var answer headroomv1.Replay
		if err := protojson.Unmarshal([]byte(result.Stdout), &answer); err != nil {
			t.Fatal(err, result.Stderr)
		}
		for _, r := range answer.GetResults()[0].GetResources() {
			if r.GetResource() == "gpu" {
				return math.Round(1000*(100-r.GetPeakPercent())) / 1000
			}
		}
		t.Fatal("no pod got a GPU")
		return 0
	}
	atMost(t, "percent of GPUs left idle, against pack", idlePercent("least-fragmentation"), idlePercent("pack"))
}
