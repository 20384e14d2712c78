// Package programs builds and runs Headroom's programs for tests.
package programs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Deadline bounds every wait for a program. It is generous because a wait
// ends as soon as its condition holds.
const Deadline = 90 * time.Second

var builds sync.Map

// Root returns the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Path returns the built "headroom" or "headroom-exporter".
func Path(t testing.TB, name string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) { return build(name) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build locks its folder, since the tests of several packages run at once.
func build(name string) (string, error) {
	dir := filepath.Join(Root(), ".cache", "e2e")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	// The exporter's memory depends on the Makefile's build tag. The other program goes without the tag, so that it shares
	// its compiled packages with the tests.
	tags := ""
	if name == "headroom-exporter" {
		tags = "grpcnotrace"
	}
	cmd := exec.Command("go", "build", "-tags", tags, "-o", path, "./cmd/"+name)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return path, nil
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a program to its end. stdin may be nil.
func Run(t testing.TB, stdin io.Reader, name string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Path(t, name), args...)
	cmd.Stdin = stdin
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Process is a running program. It is stopped when the test ends.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs a program in the background.
func Start(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	return StartCommand(t, exec.Command(Path(t, name), args...))
}

// StartCommand runs any command in the background, and shows its output if
// the test fails.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Stop reports the exit code.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop(syscall.SIGTERM)
		if t.Failed() {
			t.Logf("output of %s:\n%s", filepath.Base(cmd.Path), p.Log())
		}
	})
	return p
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the program has written so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(log)
}

// Await waits until the output matches pattern, and returns the submatches.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	Eventually(p.t, func() error {
		running := p.Running()
		match = re.FindStringSubmatch(p.Log())
		if match != nil {
			return nil
		}
		if !running {
			p.t.Fatalf("exited without printing %q", pattern)
		}
		return fmt.Errorf("has not printed %q", pattern)
	})
	return match[1:]
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Stop sends a signal, waits for the program to end and returns its exit code.
func (p *Process) Stop(signal os.Signal) int {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(Deadline):
		p.t.Errorf("%s outlived %v", filepath.Base(p.cmd.Path), signal)
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}

// Eventually retries check until it passes, and fails with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > Deadline {
			t.Fatal(err)
		}
	}
}

// DownloadModules fetches what the programs are built from, since the lab has no network.
func DownloadModules() error {
	cmd := exec.Command("go", "list", "-deps", "./cmd/...")
	cmd.Dir = Root()
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("download the programs' modules: %w", err)
	}
	return nil
}
