package browser

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// textAt returns the text of the first element that a selector matches, or "".
func (b *browser) textAt(selector string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ''`, selector))
}

// wantAt checks the text of the first element that a selector matches.
func (b *browser) wantAt(selector, want string) {
	b.t.Helper()
	if got := b.textAt(selector); !strings.Contains(got, want) {
		b.t.Errorf("%s: %s has %.500q, want %q", evaluate[string](b, `location.href`), selector, got, want)
	}
}

// wantAbsent checks that the page does not say something.
func (b *browser) wantAbsent(unwanted string) {
	b.t.Helper()
	if strings.Contains(strings.ToLower(b.textAt("main")), strings.ToLower(unwanted)) {
		b.t.Errorf("%s says %q", evaluate[string](b, `location.href`), unwanted)
	}
}

// wantBeside checks the message beside a field of a form.
func (b *browser) wantBeside(field, want string) {
	b.t.Helper()
	b.wantAt(fmt.Sprintf("label:has([name=%s]) .problem", field), want)
}

// subtest runs a part of a test in the same browser.
func (b *browser) subtest(name string, part func(*browser)) {
	whole := b.t
	defer func() { b.t = whole }()
	whole.Run(name, func(t *testing.T) {
		b.t = t
		part(b)
	})
}

// wantOutput checks what a command of the CLI says about the browser's server.
func (b *browser) wantOutput(want string, args ...string) {
	b.t.Helper()
	got := programs.Run(b.t, nil, "headroom", append(args, "--server", b.base)...)
	if !strings.Contains(got.Stdout+got.Stderr, want) {
		b.t.Errorf("%v: got %+v, want %q", args, got, want)
	}
}

const (
	gpuUUID    = "GPU-0a1b2c3d"
	gpuAddress = "0000:3b:00.0"
	// manyTeams is more namespaces than one page has charts.
	manyTeams = 50
)

// reportPast gives a server the history of two nodes:
//
//	hours ago  the node "worker"
//	9          the namespace "gone" has a GPU
//	6          its last report before a gap, in which reports were lost
//	3          "gone" has gone; the namespaces "big" and team-00 and on have come
//	now        it has a new label
//
// The node "unread", whose kubelet's policy is unknown, first reports now.
func reportPast(t *testing.T, server *programs.Server) {
	type state struct {
		hoursAgo, sequence int
		snapshot           *headroomv1.NodeSnapshot
	}
	send := func(states ...state) {
		reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC))}}
		defer reporter.Close()
		for _, s := range states {
			report := &headroomv1.ReportRequest{
				Node:     s.snapshot.Name,
				Position: &headroomv1.Position{Epoch: 1, Sequence: int64(s.sequence)},
				Snapshot: s.snapshot,
				Replayed: s.hoursAgo > 0,
			}
			if _, err := reporter.Tell(t.Context(), report, time.Now().Add(-time.Duration(s.hoursAgo)*time.Hour)); err != nil {
				t.Fatal(err)
			}
		}
	}
	workerWith := func(pods int) *synthetic.Node {
		node := synthetic.New(0, pods)
		node.Snapshot.Name = "worker"
		gpu := node.Snapshot.Devices[0]
		gpu.Id, gpu.Slots[0].Id, gpu.Uuid, gpu.PciAddress = "gpu0", "gpu0", gpuUUID, gpuAddress
		return node
	}

	early := workerWith(0)
	early.Admit("gone", "train", "uid-train")
	early.Snapshot.Devices[0].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	early.Snapshot.Devices[0].Slots[0].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	early.Snapshot.Pods[0].Containers[0].Devices = []*headroomv1.DeviceAllocation{{Resource: synthetic.GPU, Id: "gpu0", Device: "gpu0"}}
	late := workerWith(manyTeams)
	for i, pod := range late.Snapshot.Pods {
		pod.Namespace = fmt.Sprintf("team-%02d", i)
	}
	late.Admit("big", "serve", "uid-serve")
	relabelled := proto.CloneOf(late.Snapshot)
	relabelled.Labels["repaired"] = "yes"
	send(state{9, 1, early.Snapshot}, state{6, 2, workerWith(0).Snapshot}, state{3, 9, late.Snapshot}, state{0, 10, relabelled})

	unread := synthetic.New(1, 0).Snapshot
	unread.Name = "unread"
	unread.Kubelet.Policy = &headroomv1.KubeletPolicy{}
	send(state{0, 1, unread})

	history := headroomv1.NewHistoryServiceClient(programs.Dial(t, server.GRPC))
	programs.Eventually(t, func() error {
		series, err := history.GetSeries(t.Context(), &headroomv1.GetSeriesRequest{Until: "1h ago"})
		if err != nil || len(series.GetSeries()) == 0 || series.GetPendingHours() > 0 {
			return fmt.Errorf("history is not rolled up: %d hours are pending, %w", series.GetPendingHours(), err)
		}
		return nil
	})
}

func TestANewServerAndItsFirstHistory(t *testing.T) {
	server := programs.Serve(t, "--data-dir", t.TempDir(), "--stale-after", "10m")
	b := open(t, "http://"+server.HTTP)
	b.subtest("an empty server gives no all-clear", emptyServerGivesNoAllClear)
	reportPast(t, server)
	b.subtest("nothing is known before history or in a gap", nothingIsKnownBeforeHistoryOrInAGap)
	b.subtest("a device is found by any of its names", deviceIsFoundByAnyOfItsNames)
	b.subtest("series are found by the names that people use", seriesAreFoundByCommonNames)
	b.subtest("periods are compared by all namespaces", periodsAreComparedByAllNamespaces)
	b.subtest("unknown grants are called unknown", unknownGrantsAreCalledUnknown)
	b.subtest("a bad field has a message beside it", badFieldHasAMessageBesideIt)
	b.subtest("links keep the chosen time", linksKeepTheChosenTime)
	b.subtest("every chart can be reached and compared", everyChartCanBeReachedAndCompared)
	b.subtest("a node's changes come before its pods'", nodesChangesComeFirst)
	b.subtest("files say their period", filesSayTheirPeriod)
}

func emptyServerGivesNoAllClear(b *browser) {
	b.visit("/report", 200, "no data yet")
	b.wantAt("main", "headroom-exporter")
	b.wantAbsent("nothing stands out")
	b.wantOutput("No data yet", "report")
	for _, path := range []string{"/history/owners", "/history/changes"} {
		b.visit(path, 200, "nothing is known")
		b.wantAt("main", "no history yet")
	}
}

func nothingIsKnownBeforeHistoryOrInAGap(b *browser) {
	for _, period := range []string{"since=20h&until=12h", "since=5h&until=4h"} {
		b.visit("/history/owners?device=gpu0&"+period, 200, "nothing is known")
		b.wantAbsent("no one had")
		b.visit("/history/changes?"+period, 200, "nothing is known")
		b.wantAbsent("nothing differs")
	}
	b.wantOutput("Nothing is known", "history", "--device", "gpu0", "--at", "5h ago")
	b.wantOutput("Nothing is known", "history", "--at", "20h ago")
	b.wantOutput("Nothing is known", "changes", "--since", "5h ago", "--until", "4h ago")

	b.visit("/history/owners?device=gpu0&since=5h", 200, "history does not cover all")
	b.visit("/history/owners?device=gpu0&since=2h", 200, "no one had that")
	b.visit("/history/changes?since=2h&until=1h", 200, "nothing differs")

	// The page's own period of a day begins before history does.
	b.visit("/history/changes", 200, "gone/train")
	b.wantAt(".notice", "history begins at")
}

func deviceIsFoundByAnyOfItsNames(b *browser) {
	for _, name := range []string{"gpu0", gpuUUID, gpuAddress, "00000000:3B:00.0"} {
		b.visit("/history/owners?device="+url.QueryEscape(name), 200, "gone/train")
	}
	b.wantOutput("gone/train", "history", "--device", gpuUUID)
	b.visit("/history/owners?device=GPU-none", 200, "no device is known by")
	b.wantAbsent("no one had")
}

func seriesAreFoundByCommonNames(b *browser) {
	for query, title := range map[string]string{"CPU": "CPU", "gpu": synthetic.GPU, "pods": "pods", "pods&groupBy=namespace": "pods · big"} {
		b.visit("/history?resource="+query, 200, "latest:")
		b.wantAt("figcaption", title)
	}
	b.visit("/history?resource=tpu", 400, "tpu")
	b.wantBeside("resource", synthetic.GPU)
}

func periodsAreComparedByAllNamespaces(b *browser) {
	b.visit("/report?since=2h&until=1h&compareSince=8h&compareUntil=7h", 200, "compared with")
	b.wantAt(`[aria-label="By namespace"]`, "CPU\tgone\t0\t–\t-2")
	if text := b.textAt(`[aria-label="By namespace"]`); !regexp.MustCompile(`CPU\tbig\t2\t.*\t\+2`).MatchString(text) {
		b.t.Errorf("the namespace that came has no change:\n%s", text)
	}
	b.visit("/report?since=2h&compareSince=30h", 200, "is empty: no node reported")
}

func unknownGrantsAreCalledUnknown(b *browser) {
	const manifest = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: unread,
  containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]}}`
	b.visit("/advice?manifest="+url.QueryEscape(manifest), 200, "unknown which CPUs")
	b.wantAt(`[aria-label=Placements] tbody tr`, "unread")
	b.wantAt(`[aria-label=Placements] tbody td:nth-child(5)`, "unknown")
}

func badFieldHasAMessageBesideIt(b *browser) {
	for _, c := range []struct{ path, field, want string }{
		{"/advice?cpus=2&class=nvidia.com/gpu&devices=", "devices", "say how many"},
		{"/advice?cpus=2&class=&devices=2", "class", "choose a device"},
		{"/advice?cpus=2&memory=32", "memory", "give a unit"},
		{"/advice?manifest=kind", "manifest", "is not an object"},
		{"/make-room?cpus=2&class=nvidia.com/gpu&devices=0", "devices", "say how many"},
		{"/make-room?level=shelf", "level", "shelf"},
		{"/history?days=week", "days", "from 1 to 3650"},
		{"/history?days=0", "days", "from 1 to 3650"},
		{"/history/owners?cpu=first", "cpu", "not a CPU's number"},
		{"/history/changes?since=1h&until=2h", "since", "is after until"},
		{"/report?groupBy=colour", "groupBy", "colour"},
		{"/drain?nodes=", "nodes", "give some nodes"},
		{"/drain?unit=shelf", "unit", "shelf"},
		{"/waste?month=2999-01", "month", "not a month that has begun"},
		{"/plan?by=someday", "by", "someday"},
	} {
		b.visit(c.path, 400, c.want)
		b.wantBeside(c.field, c.want)
	}
}
