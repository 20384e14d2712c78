package e2e

import (
	"encoding/csv"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestHistoryOfARealNode(t *testing.T) {
	capture := filepath.Join(programs.Root(), "e2e", "testdata", "cgroupv2-systemd.tar.gz")
	server := programs.Serve(t, "--data-dir", t.TempDir())
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	programs.Start(t, "headroom-exporter", "--from", capture, "--node-name", "n", "--aggregator", server.GRPC, "--web.listen-address", "127.0.0.1:0", "--state-dir", t.TempDir())
	programs.Eventually(t, func() error {
		if got := runCLI(t, "series cpu"); !strings.Contains(got.Stdout, "CPU ") {
			return errors.New(got.Stdout + got.Stderr)
		}
		return nil
	})

	var nodes [2]headroomv1.Node
	for i, args := range []string{"node n -o json", "node n -o json --at now"} {
		if got := runCLI(t, args); protojson.Unmarshal([]byte(got.Stdout), &nodes[i]) != nil {
			t.Fatalf("%s: %+v", args, got)
		}
	}
	if diff := cmp.Diff(nodes[0].Snapshot, nodes[1].Snapshot, protocmp.Transform(), protocmp.SortRepeatedFields(nodes[0].Snapshot, "pods", "containers")); diff != "" {
		t.Errorf("history has lost something: %s", diff)
	}

	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"history --device 0000:42:00.0", 0, "default/besteffort-lab"},
		{"history --node n --cpu 1 --at now", 0, "still has it"},
		{"history --limit 1", 0, "There are more"},
		{"history --cpu 1", 2, "needs a node"},
		{"changes --since now", 0, "0 changes"},
		{"nodes --at 2h", 2, "history begins at"},
		{"nodes --at soon", 2, `"soon" is not a time`},
		{"nodes --at now --from " + capture, 2, "only a server keeps history"},
		{"classes --at now", 0, "lab.example/gpu"},
		{"topology --at now --cpus 1", 0, "As of"},
		{"fits --cpus 1 --memory 100Mi --at now", 0, "room for"},
		{"series --group-by namespace --step 1d", 0, "default"},
		{"report", 0, "too little history"},
		{"report -o html", 0, "<h2>What is free</h2>"},
		{"report --from " + capture, 0, "One moment"},
		{"report --since 7d --from " + capture, 2, "only a server keeps history"},
		{"what-if --remove n --buy", 3, "like n ("},
		{"what-if --add n=2 --cpus 2 --memory 1Gi --count 4", 0, "goes from 1 node to 3"},
		{"what-if --policy speed=high", 2, "--policy"},
		{"what-if", 2, "give something to try"},
		{"make-room --cpus 4 --memory 1Gi", 3, "have no Pod object"},
		{"replay --since 1d", 0, "least-fragmentation"},
	} {
		if got := runCLI(t, c.args); got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("%s: got %+v, want exit %d with %q", c.args, got, c.code, c.want)
		}
	}
	if records, err := csv.NewReader(strings.NewReader(runCLI(t, "report -o csv").Stdout)).ReadAll(); err != nil || len(records) < 5 || records[1][0] != "fleet" {
		t.Errorf("got %v, %v", records, err)
	}
}
