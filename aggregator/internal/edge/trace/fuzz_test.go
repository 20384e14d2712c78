package trace

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/seeded"
)

func wantPlace(t *testing.T, err error) {
	t.Helper()
	if !strings.HasPrefix(err.Error(), "f: ") {
		t.Fatalf("%q does not name the file", err)
	}
}

func FuzzNodes(f *testing.F) {
	examples := []string{nodeHeader + "a,64000,262144,8,V100\nb,32000,1024,0,\ntotal,96000,0,0,\n", "Nodes\nsn;cpu_milli;memory_mib;gpu\n\"a b\";1000;1;2\n"}
	seeded.Fuzz(f, 300, examples, func(t *testing.T, text string) {
		nodes, err := new(Reader).Nodes(strings.NewReader(text), "f")
		if err != nil {
			wantPlace(t, err)
			return
		}
		seen := map[string]bool{}
		for _, n := range nodes {
			if _, err := amount.Parse(n.Allocatable); err != nil || seen[n.Name] || model.CheckName(n.Name) != nil || n.SharedGPUs < 0 || n.SharedGPUs > model.MaxDevices {
				t.Fatalf("got %+v, %v", n, err)
			}
			seen[n.Name] = true
		}
	})
}

func FuzzPods(f *testing.F) {
	seeded.Fuzz(f, 300, []string{cleanPods, strings.ReplaceAll(cleanPods, ",", "\t")}, func(t *testing.T, text string) {
		pods, err := new(Reader).Pods(strings.NewReader(text), "f")
		if err != nil {
			wantPlace(t, err)
			return
		}
		for _, p := range pods {
			if err := manifest.CheckPod(p.Spec); err != nil || !utf8.ValidString(p.Spec.Name) || !p.Leaves.IsZero() && p.Leaves.Before(p.Arrives) {
				t.Fatalf("got %+v, %v", p, err)
			}
		}
	})
}
