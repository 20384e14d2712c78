package browser

import (
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// serveNodes starts a server with some more flags, and reports each snapshot to it once.
func serveNodes(t *testing.T, snapshots []*headroomv1.NodeSnapshot, flags ...string) *programs.Server {
	t.Helper()
	server := programs.Serve(t, append([]string{"--data-dir", t.TempDir(), "--stale-after", "1h"}, flags...)...)
	client := headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC))
	for _, snapshot := range snapshots {
		reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{client}}
		position := &headroomv1.Position{Epoch: 1, Sequence: 1}
		report := &headroomv1.ReportRequest{Node: snapshot.GetName(), Position: position, Snapshot: snapshot}
		if _, err := reporter.Tell(t.Context(), report, time.Now()); err != nil {
			t.Fatal(err)
		}
		reporter.Close()
	}
	return server
}

// texts returns the visible text of each element that matches a selector, with single spaces between its words.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "[...document.querySelectorAll(`"+selector+"`)].map(e => e.innerText.trim().replace(/\\s+/g, ' '))")
}

// expectTexts checks that the elements that match a selector have each of some texts.
func (b *browser) expectTexts(selector string, wanted ...string) {
	b.t.Helper()
	got := strings.Join(b.texts(selector), "\n")
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			b.t.Errorf("%s lacks %q:\n%.2000s", selector, want, got)
		}
	}
}

// expectCount checks how many elements match a selector.
func (b *browser) expectCount(selector string, want int) {
	b.t.Helper()
	if got := len(b.texts(selector)); got != want {
		b.t.Errorf("%d elements match %s, want %d", got, selector, want)
	}
}
