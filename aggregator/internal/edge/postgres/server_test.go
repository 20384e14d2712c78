package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var quiet = slog.New(slog.DiscardHandler)

// ownerVariable makes the test program a plain owner of a Postgres in that
// folder. It prints the URL, and stops when its input ends.
const ownerVariable = "POSTGRES_TEST_OWNER_OF"

func TestMain(m *testing.M) {
	dir := os.Getenv(ownerVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	server, err := Start(context.Background(), dir, quiet)
	if err == nil {
		fmt.Println(server.URL())
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = server.Stop()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func startIn(t *testing.T, dir string) *Server {
	t.Helper()
	server := must(Start(t.Context(), dir, quiet))(t)
	t.Cleanup(func() { _ = server.Stop() })
	return server
}

// session stays open until the test ends, as an aggregator's would.
func session(t *testing.T, address string) *pgx.Conn {
	t.Helper()
	conn := must(pgx.Connect(t.Context(), address))(t)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func remember(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	must(conn.Exec(t.Context(), `CREATE TABLE kept AS SELECT 42 AS answer`))(t)
}

func wantRemembered(t *testing.T, address string) {
	t.Helper()
	var answer int
	if err := session(t, address).QueryRow(t.Context(), `SELECT answer FROM kept`).Scan(&answer); err != nil || answer != 42 {
		t.Fatalf("got %d, %v; want what was committed", answer, err)
	}
}

// processes returns the server first, then its children.
func processes(t *testing.T, dir string, conn *pgx.Conn) []int {
	t.Helper()
	first, _, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(dir, subfolder, pidFile)))(t)), "\n")
	rows := must(conn.Query(t.Context(), `SELECT pid FROM pg_stat_activity`))(t)
	return append([]int{must(strconv.Atoi(first))(t)}, must(pgx.CollectRows(rows, pgx.RowTo[int]))(t)...)
}

// isRunning takes a zombie for gone: a container's first process may never collect it.
func isRunning(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprint("process ", pid, " is gone"), func() bool { return !isRunning(pid) })
	}
}

// The steps share one folder, since creating the data takes most of the time.
func TestLifeOfOneFolder(t *testing.T) {
	t.Parallel()
	// A private parent, as root's home is, and a name that needs quoting everywhere.
	dir := filepath.Join(t.TempDir(), `it's "a" $dir`)
	check(t, os.Mkdir(dir, 0o700))
	var logged strings.Builder
	server := must(Start(t.Context(), dir, slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))))(t)
	defer server.Stop() //nolint:errcheck // Only for a failed test; a step below checks it.
	conn := session(t, server.URL())
	remember(t, conn)
	address := must(url.Parse(server.URL()))(t)
	password, _ := address.User.Password()
	data := filepath.Join(dir, subfolder, dataFolder)

	t.Run("the password is needed and private", func(t *testing.T) {
		address.User = url.UserPassword(superuser, "postgres")
		_, err := pgx.Connect(t.Context(), address.String())
		wantError(t, err, "password authentication failed")
		if mode := must(os.Stat(filepath.Join(dir, subfolder, passwordFile)))(t).Mode(); mode != 0o600 {
			t.Errorf("the password file's mode is %v", mode)
		}
	})
	t.Run("a second server is refused and the first goes on", func(t *testing.T) {
		_, err := Start(t.Context(), dir, quiet)
		wantError(t, err, "another headroom is using this folder", dir)
		wantRemembered(t, server.URL())
	})
	t.Run("Stop ends every process, though a session is open", func(t *testing.T) {
		pids := processes(t, dir, conn)
		check(t, errors.Join(server.Stop(), server.Stop()))
		for _, pid := range pids {
			if isRunning(pid) {
				t.Errorf("process %d is left", pid)
			}
		}
		if log := logged.String(); strings.Contains(log, password) || !strings.Contains(log, "started Postgres") {
			t.Errorf("the log has the password or lacks the start:\n%s", log)
		}
	})
	t.Run("a crash is reported, and survived even if the process id is reused", func(t *testing.T) {
		server := startIn(t, dir)
		wantRemembered(t, server.URL())
		pids := processes(t, dir, session(t, server.URL()))
		check(t, syscall.Kill(pids[0], syscall.SIGKILL))
		<-server.Done()
		wantError(t, server.Stop(), "killed", "its last output")
		awaitGone(t, pids...)

		// Postgres minds only a process of its own account.
		bystander := must(thisHost().accountFor(data))(t).command(t.Context(), "sleep", "600")
		check(t, bystander.Start())
		t.Cleanup(func() { _ = bystander.Wait() })
		for _, name := range []string{pidFile, lockFile} {
			path := filepath.Join(dir, subfolder, name)
			text := strings.Replace(string(must(os.ReadFile(path))(t)), strconv.Itoa(pids[0]), strconv.Itoa(bystander.Process.Pid), 1)
			check(t, os.WriteFile(path, []byte(text), 0o600))
		}
		wantRemembered(t, startIn(t, dir).URL())
	})
	t.Run("a copy that was restored from a backup starts", func(t *testing.T) {
		restored := t.TempDir()
		check(t, os.CopyFS(restored, os.DirFS(dir))) // With our owner, and modes that are too open.
		wantRemembered(t, startIn(t, restored).URL())
		if mode := must(os.Stat(filepath.Join(restored, subfolder, passwordFile)))(t).Mode(); mode != 0o600 {
			t.Errorf("the password file's mode is %v", mode)
		}
	})
	t.Run("a lost password leaves the data alone", func(t *testing.T) {
		path := filepath.Join(dir, subfolder, passwordFile)
		check(t, os.Rename(path, path+".lost"))
		_, err := Start(t.Context(), dir, quiet)
		wantError(t, err, "restore that file")
		check(t, os.Rename(path+".lost", path))
		wantRemembered(t, startIn(t, dir).URL())
	})
	t.Run("a server that cannot start says why", func(t *testing.T) {
		check(t, os.WriteFile(filepath.Join(data, "postgresql.auto.conf"), []byte("max_connections = plenty\n"), 0o600))
		_, err := Start(t.Context(), dir, quiet)
		wantError(t, err, "exited before it was ready", "plenty")
	})
}

type owner struct {
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

func startOwner(t *testing.T, program, dir string, user *syscall.Credential) owner {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), ownerVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	o := owner{cmd, must(cmd.StdinPipe())(t), bufio.NewReader(must(cmd.StdoutPipe())(t))}
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return o
}

func (o owner) url(t *testing.T) string {
	t.Helper()
	line, _ := o.output.ReadString('\n')
	if !strings.HasPrefix(line, "postgres://") {
		t.Fatalf("the owner did not start: %s%s", line, must(io.ReadAll(o.output))(t))
	}
	return strings.TrimSpace(line)
}

func TestPostgresDiesWithItsOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	self := must(os.Executable())(t)

	// Once while the data is being created, which must leave nothing half made.
	early := startOwner(t, self, dir, nil)
	eventually(t, "initdb has begun", func() bool {
		found, _ := filepath.Glob(filepath.Join(dir, subfolder, "data*", "PG_VERSION"))
		return len(found) > 0
	})
	check(t, early.cmd.Process.Kill())

	late := startOwner(t, self, dir, nil)
	conn := session(t, late.url(t))
	remember(t, conn)
	pids := processes(t, dir, conn)
	check(t, late.cmd.Process.Kill())
	awaitGone(t, pids...)

	// Once more, with a restart at once, as a service manager would do.
	again := startOwner(t, self, dir, nil)
	session(t, again.url(t))
	check(t, again.cmd.Process.Kill())
	wantRemembered(t, startIn(t, dir).URL())
}

// For anyone but root, every other test is this one.
func TestOrdinaryUserAndThenRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can change user")
	}
	// The test program and t.TempDir lie in folders that only root may enter.
	dir := must(os.MkdirTemp("", "headroom-user-"))(t)
	t.Cleanup(func() { os.RemoveAll(dir) })
	user := must(host{accounts: []string{"nobody"}}.accountFor(""))(t).credential
	check(t, os.Chown(dir, int(user.Uid), int(user.Gid)))
	program := filepath.Join(dir, "owner")
	check(t, exec.Command("cp", must(os.Executable())(t), program).Run())

	first := startOwner(t, program, dir, user)
	remember(t, session(t, first.url(t)))
	first.input.Close()
	check(t, first.cmd.Wait())

	asRoot := startIn(t, dir)
	wantRemembered(t, asRoot.URL())
	check(t, asRoot.Stop())

	last := startOwner(t, program, dir, user)
	wantRemembered(t, last.url(t))
	last.input.Close()
	check(t, last.cmd.Wait())
}

func TestCancelledStartFreesTheFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failure := make(chan error)
	go func() {
		_, err := Start(ctx, dir, quiet)
		failure <- err
	}()
	eventually(t, "initdb has begun", func() bool {
		_, err := os.Stat(filepath.Join(dir, subfolder, stagingFolder, "PG_VERSION"))
		return err == nil
	})
	cancel()
	if err := <-failure; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	must(lockFolder(t.Context(), dir, quiet))(t).unlock()
}
