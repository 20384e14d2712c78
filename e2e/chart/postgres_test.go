package chart

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/e2e/internal/database"
	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestPostgresTakesANewPasswordForItsOldData(t *testing.T) {
	// The test's own folders are closed to the account that Postgres runs as.
	dir, err := os.MkdirTemp("", "headroom-chart")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o777))
	text, err := os.ReadFile(filepath.Join(chartDir, "files/start-postgres.sh"))
	check(t, err)
	// The test has no certificate, so the server also takes connections without TLS.
	script := strings.NewReplacer("=/data/", "="+dir+"/", "=/etc/headroom/postgres", "="+dir, "hostssl", "host").Replace(string(text))

	execute := func(password, statement string) {
		check(t, os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
		address := programs.FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		cmd := database.Command("/bin/sh", "-c", script, "start-postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "ssl=off")
		cmd.Env = []string{"PATH=" + filepath.Dir(database.Tool(t, "initdb")) + ":" + os.Getenv("PATH")}
		server := programs.StartCommand(t, cmd)
		defer server.Stop(syscall.SIGINT)

		target := url.URL{Scheme: "postgres", User: url.UserPassword("headroom", password), Host: address, Path: "postgres"}
		programs.Eventually(t, func() error {
			conn, err := pgx.Connect(t.Context(), target.String())
			if err != nil {
				return err
			}
			defer conn.Close(t.Context())
			_, err = conn.Exec(t.Context(), statement)
			return err
		})
	}
	execute("first", "CREATE TABLE kept ()")
	execute("it's $new", "SELECT FROM kept")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
