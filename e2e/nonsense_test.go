package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestNodeThatReportsNonsenseIsNamed(t *testing.T) {
	server := programs.Serve(t, "--data-dir", t.TempDir())
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	good := synthetic.New(1, 2)
	bad := synthetic.New(2, 2)
	for range 20 {
		good.Step(4)
	}
	bad.Snapshot.Pods[0].Containers[0].Cpus.Exclusive = "8000"
	reporter := synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC))}}
	defer reporter.Close()
	for _, s := range []*headroomv1.NodeSnapshot{good.Snapshot, bad.Snapshot} {
		if _, err := reporter.Tell(t.Context(), &headroomv1.ReportRequest{Node: s.Name, Position: &headroomv1.Position{Epoch: 1}, Snapshot: s}, time.Now()); err != nil {
			t.Fatal(err)
		}
	}

	const fault = "CPUs 8000 are not online"
	if got := runCLI(t, "doctor"); !strings.Contains(got.Stdout, fault) || !strings.Contains(got.Stdout, bad.Snapshot.Name) || strings.Contains(got.Stdout, good.Snapshot.Name) {
		t.Errorf("got %+v", got)
	}
	for route, want := range map[string]string{
		"/": fault, "/nodes/" + bad.Snapshot.Name: fault, "/nodes/" + good.Snapshot.Name: good.Snapshot.Pods[2].Name,
		"/classes": synthetic.GPU, "/history/owners": good.Snapshot.Pods[2].Name, "/report": synthetic.GPU,
	} {
		response, err := http.Get("http://" + server.HTTP + route)
		if err != nil {
			t.Fatal(err)
		}
		page, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != http.StatusOK || !strings.Contains(string(page), want) {
			t.Errorf("%s: got %s, %v without %q", route, response.Status, err, want)
		}
	}
}
