package postgres

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// watchdogScript signals its process group once its standard input ends, which
// the kernel sees to however we die. INT asks Postgres for a fast shutdown.
// TERM covers a program that inherited INT ignored and has no handler yet.
const watchdogScript = `trap '' INT TERM; read -r _; kill -s TERM 0; kill -s INT 0`

const (
	fastShutdownWait      = 30 * time.Second
	immediateShutdownWait = 10 * time.Second
	// childrenWait bounds the wait for children that outlive a killed server.
	childrenWait = 10 * time.Second

	keptOutputLines = 10
)

// process is a program that cannot outlive the aggregator. It shares a process group only with
// its watchdog, so Ctrl-C reaches the aggregator alone, which decides the order of shutdown.
type process struct {
	cmd           *exec.Cmd
	watchdogStdin io.Closer
	// exited is closed when the program, its children and the watchdog are
	// gone. err is set by then.
	exited chan struct{}
	err    error
}

func startProcess(cmd *exec.Cmd, log *slog.Logger) (*process, error) {
	// The watchdog starts first, so the program is never unwatched.
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	watchdogStdin, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	endWatchdog := func() {
		watchdogStdin.Close()
		_ = watchdog.Wait() // How it ends says nothing about the program.
	}

	name := filepath.Base(cmd.Path)
	out := &output{log: log.With("program", name)}
	cmd.Stdout = out
	cmd.Stderr = out
	cmd.WaitDelay = childrenWait
	cmd.SysProcAttr.Setpgid = true
	cmd.SysProcAttr.Pgid = watchdog.Process.Pid
	if err := cmd.Start(); err != nil {
		endWatchdog()
		return nil, err
	}
	p := &process{cmd: cmd, watchdogStdin: watchdogStdin, exited: make(chan struct{})}
	go func() {
		if err := cmd.Wait(); err != nil {
			p.err = fmt.Errorf("%s: %w; its last output:\n%s", name, err, strings.Join(out.last, "\n"))
		}
		endWatchdog()
		close(p.exited)
	}()
	return p, nil
}

// stop asks for a fast shutdown, then for an immediate one, and then kills the program. It returns when the program is gone.
func (p *process) stop() {
	p.watchdogStdin.Close()
	if p.signalAndWait(syscall.SIGINT, fastShutdownWait) {
		return
	}
	if p.signalAndWait(syscall.SIGQUIT, immediateShutdownWait) {
		return
	}
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *process) signalAndWait(signal os.Signal, timeout time.Duration) (exited bool) {
	_ = p.cmd.Process.Signal(signal) // This fails only when the program has exited.
	select {
	case <-p.exited:
		return true
	case <-time.After(timeout):
		return false
	}
}

// output logs what a program prints and keeps the last lines for its error.
type output struct {
	log     *slog.Logger
	partial []byte
	last    []string
}

func (o *output) Write(p []byte) (int, error) {
	o.partial = append(o.partial, p...)
	for {
		line, rest, whole := bytes.Cut(o.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		o.partial = rest
		if len(line) > 0 {
			o.add(string(line))
		}
	}
}

func (o *output) add(line string) {
	// An ERROR reaches the client that caused it. A PANIC or a WARNING is seen only in this log.
	if strings.Contains(line, " PANIC: ") || strings.Contains(line, " WARNING: ") {
		o.log.Warn(line)
	} else {
		o.log.Debug(line)
	}
	o.last = append(o.last, line)
	o.last = o.last[max(0, len(o.last)-keptOutputLines):]
}
