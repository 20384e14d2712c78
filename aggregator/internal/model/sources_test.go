package model_test

import (
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestEndedPodIsKeptUntilAReportAccountsForIt(t *testing.T) {
	var sources model.Sources
	sources.SetReport(reportOf(t, machineRunning(t, "reported")), 1, scenario.Now)
	for _, name := range []string{"reported", "brief"} {
		sources.SetPod(*gpuPod(name, model.Active), scenario.Now)
		sources.SetPod(*gpuPod(name, model.Ended), scenario.Now)
	}

	sources.Heartbeat(scenario.Now.Add(time.Second))
	expect(t, "while a report may still be due", namesOf(sources.BoundPods), []string{"reported", "brief"})
	sources.Heartbeat(scenario.Now.Add(time.Minute))
	expect(t, "once no report is due", namesOf(sources.BoundPods), []string{"reported"})
	sources.SetReport(reportOf(t, machineRunning(t)), 2, scenario.Now.Add(time.Minute))
	expect(t, "once the report lacks the pod", namesOf(sources.BoundPods), nil)
	sources.DropReport()
	expect(t, "empty without the report", sources.IsEmpty(), true)
}

func TestNodeNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"gpu-1.example.com":      true,
		strings.Repeat("n", 253): true,
		strings.Repeat("n", 254): false,
		"":                       false,
		"rack/1":                 false,
		"a\nb":                   false,
	} {
		expect(t, name, model.CheckName(name) == nil, valid)
	}
}

func TestNameClashLeavesTheNodesSizeUnknown(t *testing.T) {
	report := &model.Report{FailedSources: []model.FailedSource{{Name: model.SourceNameClash}}}
	node := nodeFrom(model.Sources{Report: report, NodeObject: &model.Object{Allocatable: amount.Map{amount.CPU: 8000}}})
	expect(t, "valid", report.IsValid(), false)
	expect(t, "totals", node.Setting.Totals, nil)
	expect(t, "doubts", node.Setting.StateDoubts, []reason.Doubt{reason.NameClash{}})
}

func TestFingerprintSaysWhichPodsTheNUMATotalsInclude(t *testing.T) {
	starting := gpuPod("starting", model.Active)
	starting.Pending = true
	for name, test := range map[string]struct {
		fingerprint string
		wantArrival bool
		wantDoubts  []reason.Doubt
	}{
		"both pods":            {fingerprint: model.Fingerprint([]string{"default/starting", "default/running"})},
		"only the running pod": {fingerprint: model.Fingerprint([]string{"default/running"}), wantArrival: true},
		"an unknown pod": {
			fingerprint: model.Fingerprint([]string{"default/other"}),
			wantDoubts:  []reason.Doubt{reason.FingerprintMismatch{}},
		},
		"no fingerprint": {wantDoubts: []reason.Doubt{reason.FingerprintMissing{}}},
	} {
		node := nodeFrom(model.Sources{
			NUMATotals: &model.NUMATotals{
				Report:      reportOf(t, machineRunning(t)),
				Fingerprint: model.PodFingerprint{Value: test.fingerprint},
			},
			BoundPods: []*model.Pod{starting, gpuPod("running", model.Active)},
		})
		expect(t, name+": a pod is yet to be counted", node.Kubelet.HasPendingChanges(), test.wantArrival)
		expect(t, name+": doubts", node.Setting.StateDoubts, test.wantDoubts)
	}
}
