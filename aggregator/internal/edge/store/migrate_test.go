package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
)

func dial(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, url, statements string) {
	t.Helper()
	if _, err := dial(t, url).Exec(t.Context(), statements); err != nil {
		t.Fatal(err)
	}
}

// dump is every table's columns and rows.
func dump(t *testing.T, url string) (text string) {
	t.Helper()
	if err := dial(t, url).QueryRow(t.Context(), `SELECT string_agg(query_to_xml(format('SELECT to_jsonb(t) FROM %I AS t', table_name), true, false, '') || table_name || column_name, '' ORDER BY table_name, column_name)
		FROM information_schema.columns WHERE table_schema = 'public'`).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func shipped(t *testing.T) fstest.MapFS {
	t.Helper()
	entries, err := embedded.ReadDir("migrations")
	if err != nil {
		t.Fatal(err)
	}
	files := fstest.MapFS{}
	for _, entry := range entries {
		data, err := fs.ReadFile(embedded, "migrations/"+entry.Name())
		if err != nil {
			t.Fatal(err)
		}
		files[entry.Name()] = &fstest.MapFile{Data: data}
	}
	return files
}

// nextRelease has one more migration, whose number replaces NUMBER in sql.
func nextRelease(t *testing.T, sql string) fs.FS {
	t.Helper()
	files := shipped(t)
	number := fmt.Sprintf("%05d", len(files)+1)
	files[number+"_next.sql"] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + strings.ReplaceAll(sql, "NUMBER", number))}
	return files
}

func upgrade(t *testing.T, url string, migrations fs.FS) error {
	s, err := open(t.Context(), url, migrations, quiet)
	if err == nil {
		s.Close()
	}
	return err
}

func databaseWithANode(t *testing.T) string {
	t.Helper()
	url := pgtest.URL(t)
	s := openStore(t, url)
	save(t, s, state(1, 1, "a", 0, 0))
	s.Close()
	return url
}

func TestRollbackAfterAnAdditiveMigration(t *testing.T) {
	url := databaseWithANode(t)
	next := nextRelease(t, `ALTER TABLE nodes ADD COLUMN extra text;`)
	if err := upgrade(t, url, next); err != nil {
		t.Fatal(err)
	}
	old := openStore(t, url)
	if got := load(t, old)["n"].Label; got != "a" || save(t, old, state(1, 2, "b", 0, 0)).Generation != 2 {
		t.Errorf("the old release read %q, or could not write", got)
	}
	if err := upgrade(t, url, next); err != nil {
		t.Errorf("upgrading again: %v", err)
	}
}

func TestRollbackAfterABreakingMigrationIsRefused(t *testing.T) {
	url := databaseWithANode(t)
	next := nextRelease(t, "ALTER TABLE nodes RENAME whole_snapshot TO state;\nUPDATE schema_compatibility SET oldest_program = NUMBER;")
	if err := upgrade(t, url, next); err != nil {
		t.Fatal(err)
	}
	before := dump(t, url)
	if _, err := Open(t.Context(), url, quiet); !errors.Is(err, ErrSchemaTooNew) {
		t.Errorf("got %v", err)
	}
	if after := dump(t, url); after != before || !strings.Contains(after, "nodesstate") {
		t.Errorf("the data was\n%s\nand is\n%s", before, after)
	}
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	url := databaseWithANode(t)
	before := dump(t, url)
	if err := upgrade(t, url, nextRelease(t, "DELETE FROM nodes;\nSELECT 1/0;")); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("got %v", err)
	}
	if dump(t, url) != before {
		t.Error("the data changed")
	}
	openStore(t, url) // It would wait if the lock had been kept.
}

func TestConcurrentStartsMigrateOnce(t *testing.T) {
	url := pgtest.URL(t)
	next := nextRelease(t, "CREATE TABLE once ();\nSELECT pg_sleep(0.2);")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := upgrade(t, url, next); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	var rows, versions int
	err := dial(t, url).QueryRow(t.Context(), `SELECT count(*), count(DISTINCT version_id) FROM headroom_migrations WHERE version_id > 0`).Scan(&rows, &versions)
	if want := len(shipped(t)) + 1; err != nil || rows != want || versions != want {
		t.Errorf("%d records of %d migrations, %v; want %d", rows, versions, err, want)
	}
}

func TestOneConnectionIsEnough(t *testing.T) {
	if !save(t, openStore(t, pgtest.URL(t)+"&pool_max_conns=1"), state(1, 1, "a", 0, 0)).Current {
		t.Error("the snapshot was not stored")
	}
}

func TestMissingPrivilegeIsExplained(t *testing.T) {
	admin := pgtest.URL(t)
	u, err := url.Parse(admin)
	if err != nil {
		t.Fatal(err)
	}
	role := strings.TrimPrefix(u.Path, "/") + "_guest"
	execute(t, admin, "CREATE ROLE "+role+" LOGIN PASSWORD 'guest'")
	u.User = url.UserPassword(role, "guest")
	if _, err := Open(t.Context(), u.String(), quiet); err == nil || !strings.Contains(err.Error(), "own the database") {
		t.Errorf("got %v", err)
	}
	execute(t, admin, "GRANT CREATE ON SCHEMA public TO "+role)
	openStore(t, u.String())
}

// A migration's name says whether older releases can still use the schema, and its text must agree.
func TestMigrationsDeclareTheirCompatibility(t *testing.T) {
	name := regexp.MustCompile(`^0*(\d+)_\w+\.(additive|breaking)\.sql$`)
	destructive := regexp.MustCompile(`(?i)\b(DROP|RENAME|TRUNCATE|ALTER\s+COLUMN|DELETE\s+FROM|schema_compatibility)\b`)
	for file, content := range shipped(t) {
		parts := name.FindStringSubmatch(file)
		switch {
		case parts == nil:
			t.Errorf("%s is not NUMBER_NAME.additive.sql or NUMBER_NAME.breaking.sql", file)
		case parts[2] == "additive" && destructive.Match(content.Data):
			t.Errorf("%s is named additive but has %s", file, destructive.Find(content.Data))
		case parts[2] == "breaking" && !regexp.MustCompile(`oldest_program( = |\) VALUES \()`+parts[1]+`\b`).Match(content.Data):
			t.Errorf("%s must set oldest_program = %s", file, parts[1])
		}
	}
}
