package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/e2e/internal/synthetic"
)

const cannotWrite = "Postgres does not take writes"

func awaitWritable(t *testing.T, server *programs.Server, writable bool) {
	t.Helper()
	want := map[string]float64{"headroom_database_writable": 0}
	if writable {
		want["headroom_database_writable"] = 1
	}
	programs.Eventually(t, func() error {
		response, err := http.Get("http://" + server.HTTP + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		if strings.Contains(string(body), cannotWrite) == writable {
			return fmt.Errorf("/readyz says %q", body)
		}
		return scrape.Get(t, server.HTTP).Check(want)
	})
}

// wantFaultReported checks every place that must tell of the fault, then mends it and checks that they stop.
func wantFaultReported(t *testing.T, server *programs.Server, cause string, mend func()) {
	t.Helper()
	awaitWritable(t, server, false)
	server.Await(`level=ERROR msg="` + cannotWrite + `.*` + cause)
	if got := runCLI(t, "doctor --server "+server.HTTP); got.Code == 0 || !strings.Contains(got.Stdout, cannotWrite) {
		t.Errorf("doctor: got %+v", got)
	}
	awaitCLI(t, "nodes --server "+server.HTTP, 0, cannotWrite)
	mend()
	awaitWritable(t, server, true)
	server.Await(`Postgres takes writes again`)
	tell(t, server, synthetic.New(0, 0), 1, 0)
}

func TestFullDiskIsReported(t *testing.T) {
	t.Parallel()
	db := database.StartWithFaults(t, database.Faults{FullDisk: true})
	server := programs.Serve(t, "--database-url", db.URL())
	db.FillDisk()
	if got := programs.Run(t, strings.NewReader(bigClass), "headroom", "apply", "-f", "-", "--server", server.HTTP); got.Code != 1 {
		t.Fatalf("apply on a full disk: got %+v", got)
	}
	wantFaultReported(t, server, "No space left on device", db.FreeDisk)
}

func TestPostgresThatTakesNoWritesIsReported(t *testing.T) {
	t.Parallel()
	const endSessions = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres' AND pid <> pg_backend_pid()`
	const reload = `SELECT pg_reload_conf()`
	for name, c := range map[string]struct {
		cause, mend []string
		message     string
	}{
		// The sessions that begin meanwhile stay read-only after the setting is gone.
		"read-only": {
			cause:   []string{`ALTER DATABASE postgres SET default_transaction_read_only = on`, endSessions},
			mend:    []string{`BEGIN READ WRITE; ALTER DATABASE postgres RESET default_transaction_read_only; COMMIT`},
			message: "read-only transaction",
		},
		"commits wait for a standby that is gone": {
			cause:   []string{`ALTER SYSTEM SET synchronous_standby_names = 'gone'`, reload},
			mend:    []string{`ALTER SYSTEM RESET synchronous_standby_names`, reload},
			message: "did not finish",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := database.Start(t, "")
			server := programs.Serve(t, "--database-url", db.URL())
			execute := func(statements []string) {
				for _, statement := range statements {
					db.Scan(statement)
				}
			}
			execute(c.cause)
			wantFaultReported(t, server, c.message, func() { execute(c.mend) })
		})
	}
}
