package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/synthetic"
)

func licencePool(name string, count int) string {
	return fmt.Sprintf("{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: %s}, spec: {resources: [{name: %[1]s, scalar: %d}]}}", name, count)
}

func applyManifest(t *testing.T, server *programs.Server, manifest string) {
	t.Helper()
	programs.Eventually(t, func() error {
		got := programs.Run(t, strings.NewReader(manifest), "headroom", "apply", "-f", "-", "--server", server.HTTP)
		if got.Code != 0 {
			return fmt.Errorf("apply: %+v", got)
		}
		return nil
	})
}

func runPostgresTool(t *testing.T, name string, args ...string) {
	t.Helper()
	output, err := exec.Command(database.Tool(t, name), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

// restoreInOneTransaction dumps the database. The function that it returns runs a statement and then the dump.
func restoreInOneTransaction(t *testing.T, db *database.Server, first string, dumpFlags ...string) func() {
	dump := filepath.Join(t.TempDir(), "dump.sql")
	runPostgresTool(t, "pg_dump", append(dumpFlags, "--file", dump, db.URL())...)
	return func() {
		// The restore can lose a deadlock with an aggregator, and has then changed nothing.
		programs.Eventually(t, func() error {
			output, err := exec.Command(database.Tool(t, "psql"), "--single-transaction", "--set", "ON_ERROR_STOP=1", "--command", first, "--file", dump, db.URL()).CombinedOutput()
			if err != nil {
				return fmt.Errorf("psql: %w\n%s", err, output)
			}
			return nil
		})
	}
}

// Each of these takes a backup, and returns the function that puts the backup in the database's place.
var waysToLoseCommits = map[string]func(*testing.T, *database.Server) func(){
	"failover": func(_ *testing.T, db *database.Server) func() {
		standby := db.Copy()
		return func() { db.FailOverTo(standby) }
	},
	"database made anew": func(t *testing.T, db *database.Server) func() {
		dump := filepath.Join(t.TempDir(), "headroom.dump")
		runPostgresTool(t, "pg_dump", "--format=custom", "--file", dump, db.URL())
		return func() {
			other := strings.Replace(db.URL(), "/postgres?", "/template1?", 1)
			runPostgresTool(t, "psql", "--command", "DROP DATABASE postgres WITH (FORCE)", "--command", "CREATE DATABASE postgres", other)
			runPostgresTool(t, "pg_restore", "--no-owner", "--single-transaction", "--dbname", db.URL(), dump)
		}
	},
	"tables made anew": func(t *testing.T, db *database.Server) func() {
		return restoreInOneTransaction(t, db, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	},
	"rows put back": func(t *testing.T, db *database.Server) func() {
		return restoreInOneTransaction(t, db, `DO $$ DECLARE name text; BEGIN
			FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP EXECUTE format('LOCK %I; DELETE FROM %1$I', name); END LOOP;
		END $$`, "--data-only")
	},
}

func TestReplicasRecoverFromLostCommits(t *testing.T) {
	for name, backUp := range waysToLoseCommits {
		t.Run(name, func(t *testing.T) {
			db := database.Start(t, "")
			folder := t.TempDir()
			writer := programs.Serve(t, "--database-url", db.URL(), "--config-dir", folder)
			follower := programs.Serve(t, "--database-url", db.URL())
			t.Setenv("HEADROOM_SERVER", writer.HTTP)
			awaitBoth := func(args string, code int, want string) {
				t.Helper()
				awaitCLI(t, args+" --server "+writer.HTTP, code, want)
				awaitCLI(t, args+" --server "+follower.HTTP, code, want)
			}
			kept := synthetic.New(0, 0)
			tell(t, writer, kept, 1, 0)
			applyManifest(t, writer, licencePool("seat", 2))
			awaitCLI(t, "hold --class seat=1 --id revived --ttl 1h", 0, "is active")
			loseCommits := backUp(t, db)

			// All of this is lost.
			added := synthetic.New(1, 0)
			tell(t, writer, added, 1, 0)
			tell(t, writer, synthetic.New(2, 0), 1, 0)
			for sequence := range int64(4) {
				tell(t, writer, kept, 2+sequence, 0)
			}
			applyManifest(t, writer, licencePool("seat", 7))
			applyManifest(t, writer, licencePool("seat", 8))
			applyManifest(t, writer, licencePool("lost", 1))
			awaitCLI(t, "release revived", 0, "revived")
			awaitCLI(t, "hold --class seat=8 --id again --ttl 1h", 0, "is active")
			if err := os.WriteFile(filepath.Join(folder, "filed.yaml"), []byte(licencePool("filed", 1)), 0o600); err != nil {
				t.Fatal(err)
			}
			awaitBoth("classes filed", 0, "filed")
			loseCommits()

			// The replica that acknowledges a change serves it at once.
			kept.Snapshot.Labels["after"] = "the-loss"
			tell(t, writer, kept, 6, 0)
			if got := runCLI(t, "node node-00000 -o json"); !strings.Contains(got.Stdout, "the-loss") {
				t.Errorf("an acknowledged snapshot is not served: %.300s", got.Stdout)
			}
			applyManifest(t, writer, licencePool("seat", 3))
			if got := runCLI(t, "classes seat -o json"); !strings.Contains(got.Stdout, `"total": 3`) {
				t.Fatalf("an applied pool is not served: %.300s", got.Stdout)
			}

			added.Snapshot.Labels["after"] = "the-loss"
			tell(t, writer, added, 2, 0)
			awaitBoth("node node-00000 -o json", 0, "the-loss")
			awaitBoth("node node-00001 -o json", 0, "the-loss")
			awaitBoth("node node-00002", 2, "no node")
			awaitBoth("classes seat -o json", 0, `"total": 3`)
			awaitBoth("classes lost", 2, "no class")
			awaitBoth("classes filed", 0, "filed")

			// The new hold has the id and the serial of the lost one, and holds less.
			awaitCLI(t, "hold --class seat=1 --id again --ttl 1h", 0, "is active")
			awaitBoth("fits --class seat=1", 0, "room for 1")
			awaitCLI(t, "hold --class seat=1 --id last --ttl 1h --server "+follower.HTTP, 0, "is active")
			awaitBoth("hold --class seat=1 --ttl 1h", 3, "")
		})
	}
}
