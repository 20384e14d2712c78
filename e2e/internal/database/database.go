// Package database runs a Postgres that tests can look into, stop and kill.
package database

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// Server listens on loopback, and is stopped when the test ends.
type Server struct {
	*programs.Process
	t        testing.TB
	dir      string
	settings []string
	Address  string
	// disk is the mount point of the server's own tmpfs, or empty if it has none.
	disk string
	// clockFile is the file from which libfaketime reads the server's clock offset, or empty without libfaketime.
	clockFile string
}

// Tool returns the path of one of Postgres's programs.
func Tool(t testing.TB, name string) string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); found != nil {
		return found[len(found)-1]
	}
	return programs.Tool(t, name, "postgresql")
}

// Start uses the data in dir, and makes it if there is none. An empty dir is one that lasts for the test. Settings are NAME=VALUE.
func Start(t testing.TB, dir string, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, dir: dir, settings: settings, Address: programs.FreeAddress(t)}
	if dir == "" {
		// The test's own folders are closed to the account that Postgres runs as.
		s.dir = filepath.Join(os.TempDir(), fmt.Sprintf("headroom-e2e-%d-%s", os.Getpid(), s.Address))
		t.Cleanup(func() { os.RemoveAll(s.dir) })
	}
	if _, err := os.Stat(s.dir); err != nil {
		s.initialize()
	}
	s.Restart()
	return s
}

func (s *Server) initialize() {
	s.t.Helper()
	run(s.t, s.command("initdb", "-D", s.dir, "-U", "headroom", "-A", "trust", "-E", "UTF8", "--locale", "C", "--no-sync"))
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	return Command(Tool(s.t, name), args...)
}

// Command returns a command that does not run as root, since Postgres refuses to.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		account, _ := user.Lookup("postgres") // Without it, 65534 is nobody.
		id, _ := strconv.Atoi(cmp.Or(account, &user.User{Uid: "65534"}).Uid)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
	}
	return cmd
}

// Restart starts a server that has been stopped, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	_, port, _ := net.SplitHostPort(s.Address)
	args := []string{"-D", s.dir, "-h", "127.0.0.1", "-p", port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	programs.Eventually(s.t, func() error {
		// It refuses to start while a killed server's backends live on.
		if s.Process == nil || !s.Running() {
			cmd := s.command("postgres", args...)
			cmd.Env = append(os.Environ(), s.clockEnvironment()...)
			process := programs.StartCommand(s.t, cmd)
			s.Process = process
			s.t.Cleanup(func() { process.Stop(syscall.SIGINT) })
		}
		conn, err := pgx.Connect(context.Background(), s.URL())
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
}

// URL is that of its one database.
func (s *Server) URL() string {
	return "postgres://headroom@" + s.Address + "/postgres?sslmode=disable"
}

// Scan runs a query of one row.
func (s *Server) Scan(query string, into ...any) {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL())
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close(context.Background())
	if into == nil {
		_, err = conn.Exec(context.Background(), query)
	} else {
		err = conn.QueryRow(context.Background(), query).Scan(into...)
	}
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
}
