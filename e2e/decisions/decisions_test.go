// Package decisions holds advice against what real kubelets decided.
package decisions

import (
	"bytes"
	"flag"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/e2e/lab/recording"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var folder = flag.String("recordings", "testdata", "`folder` of recordings to replay, with its subfolders")

// A route is one way for a node's state to reach the aggregator.
type route func(t *testing.T, fleet *aggregator.Aggregator, name string, capture, objects fstest.MapFS)

func exporterReadsObjects(t *testing.T, fleet *aggregator.Aggregator, name string, capture, objects fstest.MapFS) {
	maps.Copy(capture, objects)
	addCapture(t, fleet, name, capture)
}

func aggregatorReadsObjects(t *testing.T, fleet *aggregator.Aggregator, name string, capture, objects fstest.MapFS) {
	addCapture(t, fleet, name, capture)
	for source, file := range objects {
		_, err := fleet.AddObjects(bytes.NewReader(file.Data), source)
		check(t, err)
	}
}

func addCapture(t *testing.T, fleet *aggregator.Aggregator, name string, capture fstest.MapFS) {
	t.Helper()
	node, err := collector.OpenCaptureFS(capture, name, collector.Options{NodeName: name})
	check(t, err)
	defer node.Close()
	check(t, fleet.AddSnapshot(node.Read(t.Context()).Snapshot))
}

func TestAdviceWhenTheExporterReadsTheAPI(t *testing.T) { replayAll(t, exporterReadsObjects) }

func TestAdviceWhenTheAggregatorReadsTheAPI(t *testing.T) { replayAll(t, aggregatorReadsObjects) }

func replayAll(t *testing.T, feed route) {
	const ending = ".jsonl.gz"
	var tally recording.Tally
	t.Cleanup(func() {
		t.Log(&tally)
		if err := tally.TooVague(); err != nil {
			t.Error(err)
		}
	})
	found := false
	err := fs.WalkDir(os.DirFS(*folder), ".", func(path string, _ fs.DirEntry, err error) error {
		if name, ok := strings.CutSuffix(path, ending); ok {
			found = true
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				replay(t, filepath.Join(*folder, path), feed, &tally)
			})
		}
		return err
	})
	if err != nil {
		t.Fatalf("-recordings %s: %v", *folder, err)
	}
	if !found {
		t.Fatalf("-recordings %s: no file ends in %s", *folder, ending)
	}
}

func replay(t *testing.T, path string, feed route, tally *recording.Tally) {
	run, err := recording.Read(path)
	check(t, err)
	if len(run.Decisions) == 0 {
		t.Fatalf("%s has no decisions", path)
	}
	hardware := hardwareFiles(run)
	for _, decision := range run.Decisions {
		fleet := aggregator.New(aggregator.Options{Log: slog.New(slog.DiscardHandler)})
		feed(t, fleet, run.Name, captureOf(t, hardware, run, decision.Before), objectsOf(t, run, decision.Before))
		advice := advise(t, fleet, decision.Pod)
		mayFail := advice.Verdict == headroomv1.Verdict_VERDICT_MAY_FAIL
		if run.WentBothWays(decision) {
			if !mayFail {
				t.Errorf("seq %d: the kubelet both admitted and rejected this pod, and advice says %s", decision.Seq, advice.Verdict)
			}
			continue
		}
		if disagreements := tally.Add(decision, advice); len(disagreements) > 0 {
			t.Errorf("seq %d: %s", decision.Seq, strings.Join(disagreements, "\n"))
		} else if mayFail {
			t.Logf("seq %d: MAY_FAIL, admitted %t: %v", decision.Seq, decision.Admitted, advice.Placements[0].Doubts)
		}
	}
}

func advise(t *testing.T, fleet *aggregator.Aggregator, pod corev1.Pod) *headroomv1.Advice {
	t.Helper()
	pod.TypeMeta = podType
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{}
	// The UID says that the API server has accepted the pod. The lab's API server lets a pod state its own overhead.
	pod.UID = "next"
	request, _, err := aggregator.ParseRequest(encode(t, pod), pod.Name)
	check(t, err)
	advice, err := fleet.Advice().Advise(t.Context(), request)
	check(t, err)
	return advice
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
