package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
)

func TestDeleteNodeCommand(t *testing.T) {
	server := programs.Serve(t, "--database-url", database.Start(t, "").URL(), "--samples")
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	tell(t, server, synthetic.New(0, 0), 1, 0)
	tell(t, server, synthetic.New(1, 0), 1, 0)

	for _, step := range []struct {
		args string
		code int
		want []string
	}{
		{"delete node node-00000", 0, []string{"Deleted node node-00000. History keeps it.", "comes back with its next report"}},
		{"node node-00000", 2, []string{"no node"}},
		{"delete nodes node-00001 unknown", 2, []string{"Deleted node node-00001", `no node "unknown"`}},
		{"delete node sample-gpu-1", 2, []string{"restart the server without it"}},
		{"delete node n --from " + exporterCapture, 2, []string{"only a server can delete a node"}},
		{"delete nod n", 2, []string{"nor node"}},
	} {
		got := programs.Run(t, nil, "headroom", strings.Fields(step.args)...)
		for _, want := range step.want {
			if got.Code != step.code || !strings.Contains(got.Stdout+got.Stderr, want) {
				t.Errorf("%s: got %+v, want exit %d with %q", step.args, got, step.code, want)
			}
		}
	}
}

func TestForgetAfterFlag(t *testing.T) {
	server := programs.Serve(t, "--database-url", database.Start(t, "").URL(), "--stale-after", "1s", "--forget-after", "2s")
	tell(t, server, synthetic.New(0, 0), 1, 0)
	server.Await(`forgetting a silent node.* node=node-00000`)
	awaitCLI(t, "node node-00000 --server "+server.HTTP, 2, "no node")
}

func TestDoctorNamesTwoExportersWithOneName(t *testing.T) {
	db := database.Start(t, "")
	for i := range 2 {
		server := programs.Serve(t, "--database-url", db.URL())
		t.Setenv("HEADROOM_SERVER", server.HTTP)
		exporter, _ := serveMetrics(t, "--from", exporterCapture, "--node-name", "twin",
			"--resources", fmt.Sprint("licences:", i+1), "--aggregator", server.GRPC)
		exporter.Await("msg=reporting")
	}
	programs.Eventually(t, func() error {
		got := programs.Run(t, nil, "headroom", "doctor")
		if got.Code == 0 || !strings.Contains(got.Stdout, "more than one exporter reports under the node's name") {
			return fmt.Errorf("doctor: %+v", got)
		}
		return nil
	})
	if got := programs.Run(t, nil, "headroom", "advise", "--cpus", "4000", "--memory", "1Gi"); !strings.Contains(got.Stdout, "more than one exporter") {
		t.Errorf("advise: %+v", got)
	}
}
