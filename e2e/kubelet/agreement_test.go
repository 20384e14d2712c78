//go:build kubelet

package kubelet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/headroom/headroom/e2e/kubelet/internal/labtest"
	"github.com/headroom/headroom/e2e/lab"
	"github.com/headroom/headroom/e2e/lab/recording"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podsPerNode is about the fewest that crowd a node.
const podsPerNode = 15

func TestAdviceAgreesWithLiveKubelets(t *testing.T) {
	f := startFleet(t)
	scenarios := lab.Scenarios()
	seed := labtest.NumberFromEnv(t, "HEADROOM_LAB_SEED", rand.Uint64N(1e9))
	pods := int(labtest.NumberFromEnv(t, "HEADROOM_LAB_PODS", uint64(podsPerNode*len(scenarios))))
	if pods <= 0 {
		t.Fatal("HEADROOM_LAB_PODS must be at least 1")
	}
	t.Logf("HEADROOM_LAB_SEED=%d HEADROOM_LAB_PODS=%d", seed, pods)
	nodes := min(max(1, pods/podsPerNode), len(scenarios))

	var tally recording.Tally
	t.Cleanup(func() {
		t.Log(&tally)
		if err := tally.TooVague(); err != nil {
			t.Error(err)
		}
	})
	for i, pick := range rand.New(rand.NewPCG(seed, 0)).Perm(len(scenarios))[:nodes] {
		t.Run(scenarios[pick].Name, func(t *testing.T) {
			t.Parallel()
			f.drive(t, scenarios[pick], seed, (pods+i)/nodes, &tally)
		})
	}
}

// drive asks for advice on each random pod, and then gives the pod to the kubelet.
func (f *fleet) drive(t *testing.T, scenario lab.Scenario, seed uint64, pods int, tally *recording.Tally) {
	node := f.startNode(t, scenario.Name, scenario.Shape, scenario.Policy)
	exporter := f.startExporter(t, node, clusterAccess(node)...)
	f.awaitCaughtUp(t, node, exporter)
	workload := lab.NewWorkload(node, scenario.Mix, seed)
	for range pods {
		spec, err := workload.Next(t.Context())
		check(t, err)
		seen := f.awaitCaughtUp(t, node, exporter)
		advice, err := f.advise(t.Context(), node, spec)
		check(t, err)
		decision, err := node.Decide(t.Context(), spec)
		check(t, err)
		if disagreements := tally.Add(decision, advice); len(disagreements) > 0 {
			t.Errorf("decision %d: %s\nevidence: %s*", decision.Seq, strings.Join(disagreements, "\n"), keepEvidence(t, node, decision.Seq, seen))
		} else if advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL {
			t.Logf("decision %d: MAY_FAIL, admitted %t: %v", decision.Seq, decision.Admitted, advice.Placements[0].Doubts)
		}
	}
}

// keepEvidence writes the node's recording and the view that advice was given on, and returns their common prefix.
func keepEvidence(t *testing.T, node *lab.Node, seq int, seen *headroomv1.Node) string {
	t.Helper()
	prefix := filepath.Join(lab.LogDir(), node.Name)
	run := node.Recording()
	check(t, run.Write(prefix+".jsonl.gz"))
	check(t, os.WriteFile(fmt.Sprintf("%s.before-%d.json", prefix, seq), []byte(protojson.Format(seen)), 0o600))
	return prefix
}
