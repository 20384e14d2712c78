package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
	"github.com/headroom/headroom/internal/testcert"
	"github.com/headroom/headroom/internal/tlsfiles"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const bigClass = "{apiVersion: headroom.dev/v1, kind: ResourceClass, metadata: {name: big}, spec: {resourceSelector: [{matchExpressions: [{key: memory, operator: Gt, values: [40G]}]}]}}"

func awaitCLI(t *testing.T, args string, code int, want string) {
	t.Helper()
	programs.Eventually(t, func() error {
		if got := programs.Run(t, strings.NewReader(bigClass), "headroom", strings.Fields(args)...); got.Code != code || !strings.Contains(got.Stdout+got.Stderr, want) {
			return fmt.Errorf("%s: got %+v, want exit %d with %q", args, got, code, want)
		}
		return nil
	})
}

func tell(t *testing.T, server *programs.Server, node *synthetic.Node, sequence int64, ago time.Duration) {
	t.Helper()
	reporter := &synthetic.Reporter{Clients: []headroomv1.IngestServiceClient{headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC))}}
	defer reporter.Close()
	node.Step(5)
	report := &headroomv1.ReportRequest{Node: node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: sequence}, Snapshot: node.Snapshot, Replayed: ago > 0}
	if _, err := reporter.Tell(t.Context(), report, time.Now().Add(-ago)); err != nil {
		t.Fatal(err)
	}
}

func TestReadsGoOnWhilePostgresIsAway(t *testing.T) {
	db := database.Start(t, "")
	server := programs.Serve(t, "--database-url", db.URL())
	node := synthetic.New(0, 0)
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	tell(t, server, node, 1, 0)
	db.Stop(syscall.SIGINT)
	for _, args := range []string{"advise --cpus 2 --memory 1Gi", "nodes", "node node-00000", "classes", "topology"} {
		awaitCLI(t, args, 0, "Postgres is away: answers come from memory")
	}
	for _, args := range []string{"hold --cpus 2 --memory 1Gi", "release h", "apply -f -"} {
		awaitCLI(t, args, 1, "this cannot be done while Postgres is away; try again")
	}
	for route, want := range map[string]int{"/readyz": 200, "/": 200, "/v1/holds": 503} {
		response, err := http.Get("http://" + server.HTTP + route)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want || response.Header.Get("Headroom-Warning") == "" || (response.Header.Get("Retry-After") != "") != (want == 503) {
			t.Errorf("%s: got %d, %v", route, response.StatusCode, response.Header)
		}
	}
	db.Restart()
	tell(t, server, node, 2, 0)
	awaitCLI(t, "hold --cpus 2 --memory 1Gi", 0, "is active")
}

func TestPostgresThatLacksTheLastCommitsIsFollowed(t *testing.T) {
	db := database.Start(t, "")
	node := synthetic.New(0, 0)
	server := programs.Serve(t, "--database-url", db.URL())
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	for sequence := range int64(4) {
		tell(t, server, node, 1+sequence, 0)
	}
	db.Scan(`UPDATE nodes SET generation = 1`)
	db.Stop(syscall.SIGINT)
	db.Restart()
	node.Snapshot.Labels["after"] = "the-failover"
	tell(t, server, node, 5, 0)
	awaitCLI(t, "node node-00000 -o json", 0, "the-failover")
}

// The commands are those of docs/setup/operations.md.
func TestBackupIsRestoredIntoAnotherPostgres(t *testing.T) {
	first := database.Start(t, "")
	second := database.Start(t, "")
	node := synthetic.New(0, 0)
	server := programs.Serve(t, "--database-url", first.URL())
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	tell(t, server, node, 1, 30*time.Hour)
	tell(t, server, node, 2, 0)
	awaitCLI(t, "apply -f -", 0, "big")
	awaitCLI(t, "hold --class big=1 --id kept --ttl 1h", 0, "is active")
	programs.Eventually(t, func() error {
		var due int
		first.Scan(`SELECT (SELECT count(*) FROM due_hours) + (SELECT count(*) FROM corrections)`, &due)
		if due > 0 {
			return errors.New("history has not been rolled up")
		}
		return nil
	})
	questions := []string{"node node-00000", "node node-00000 --at 20h", "history", "classes", "holds", "get classes", "series cpu --until 2h"}
	var answers []string
	for _, args := range questions {
		answers = append(answers, runCLI(t, args+" -o json").Stdout)
	}
	backup := filepath.Join(t.TempDir(), "headroom.dump")
	for _, command := range [][]string{
		{"pg_dump", "--format=custom", "--file=" + backup, first.URL()},
		{"pg_restore", "--no-owner", "--single-transaction", "--dbname=" + second.URL(), backup},
	} {
		if output, err := exec.Command(database.Tool(t, command[0]), command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}

	restored := programs.Serve(t, "--database-url", second.URL())
	follower := programs.Serve(t, "--database-url", second.URL())
	t.Setenv("HEADROOM_SERVER", follower.HTTP)
	// A hold gets its whole TTL again on another Postgres, so its expiry moves.
	movingTimes := regexp.MustCompile(`"(lastSeen|expiresAt)": .*`)
	withoutTimes := func(text string) string { return movingTimes.ReplaceAllString(text, "") }
	for i, args := range questions {
		if got := runCLI(t, args+" -o json").Stdout; len(got) < 100 || withoutTimes(got) != withoutTimes(answers[i]) {
			t.Errorf("%s: got %s, want %s", args, got, answers[i])
		}
	}
	tell(t, restored, node, 3, 0)
	awaitCLI(t, "node node-00000", 0, node.Snapshot.Pods[2].Name)
	awaitCLI(t, "delete class big --server "+restored.HTTP, 0, "big")
	awaitCLI(t, "classes big", 2, "no class")
}

func TestExporterOfAnotherReleaseKeepsReporting(t *testing.T) {
	server := programs.Serve(t, "--data-dir", t.TempDir())
	node := synthetic.New(0, 0)
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	node.Step(5)
	// A newer one has fields and values that this release lacks. An older one sends no age, usage or time.
	report := &headroomv1.ReportRequest{Node: node.Snapshot.Name, Position: &headroomv1.Position{Epoch: 1, Sequence: 1}, Snapshot: node.Snapshot}
	future := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "new")
	report.ProtoReflect().SetUnknown(future)
	node.Snapshot.ProtoReflect().SetUnknown(future)
	node.Snapshot.Pods[0].ProtoReflect().SetUnknown(future)
	node.Snapshot.Devices[7].State, node.Snapshot.Devices[7].Slots[0].State, node.Snapshot.Sources[0].State = 99, 99, 99
	stream, err := headroomv1.NewIngestServiceClient(programs.Dial(t, server.GRPC)).Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_ = stream.Send(report)
		if reply, err := stream.Recv(); err != nil || reply.Outcome != headroomv1.ReportOutcome_REPORT_OUTCOME_CURRENT {
			t.Fatal(reply, err)
		}
		report.Snapshot = nil
	}
	awaitCLI(t, "node node-00000 --at now", 0, node.Snapshot.Pods[0].Name)
	awaitCLI(t, "classes -o json", 0, `"unknown": 1`)
}

func TestCertificates(t *testing.T) {
	authority := testcert.Issue(t, nil, "authority")
	own := testcert.Issue(t, authority, "server")
	server := programs.Serve(t, "--data-dir", t.TempDir(), "--tls-cert-file", own.CertFile, "--tls-key-file", own.KeyFile, "--tls-client-ca-file", authority.CertFile)
	t.Setenv("HEADROOM_SERVER", server.HTTP)
	as := func(p *testcert.Pair) string {
		return fmt.Sprintf(" --ca-file %s --cert-file %s --key-file %s", authority.CertFile, p.CertFile, p.KeyFile)
	}
	node := testcert.Issue(t, authority, "n1", "headroom:node")
	reader := as(testcert.Issue(t, authority, "ann", "headroom:reader"))
	exporter := func(name string) *programs.Process {
		return programs.Start(t, "headroom-exporter", "--from", filepath.Join(programs.Root(), "e2e", "testdata", "cgroupv2-systemd.tar.gz"), "--node-name", name,
			"--aggregator", server.GRPC, "--web.listen-address", "127.0.0.1:0", "--state-dir", t.TempDir(),
			"--aggregator-ca-file", authority.CertFile, "--aggregator-cert-file", node.CertFile, "--aggregator-key-file", node.KeyFile)
	}
	exporter("n1").Await("msg=reporting")
	exporter("n2").Await("the credential of n1 cannot report the node")
	awaitCLI(t, "nodes"+reader, 0, "n1")
	awaitCLI(t, "apply -f -"+reader, 1, "this needs the role admin, and ann has the role reader")
	awaitCLI(t, "nodes"+as(testcert.Issue(t, authority, "no-role")), 1, "headroom:ROLE")
	awaitCLI(t, "nodes"+as(testcert.Issue(t, testcert.Issue(t, nil, "authority"), "ann", "headroom:admin")), 1, "no answer")
	awaitCLI(t, "nodes --ca-file "+authority.CertFile, 1, "not signed in")
	awaitCLI(t, "nodes", 1, "begin --server with https://")
	awaitCLI(t, "nodes --server https://"+server.HTTP, 1, "--ca-file names the CA")

	next := testcert.Issue(t, authority, "rotated")
	if err := errors.Join(os.Rename(next.CertFile, own.CertFile), os.Rename(next.KeyFile, own.KeyFile)); err != nil {
		t.Fatal(err)
	}
	config, _ := tlsfiles.Client(authority.CertFile, "", "")
	for _, address := range []string{server.HTTP, server.GRPC} {
		programs.Eventually(t, func() error {
			conn, err := tls.Dial("tcp", address, config)
			if err != nil {
				return err
			}
			defer conn.Close()
			if conn.ConnectionState().PeerCertificates[0].Subject.CommonName != "rotated" {
				return errors.New("the old certificate is still served")
			}
			return nil
		})
	}
}
