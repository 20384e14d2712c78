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

	lastWordsLines = 10
)

// process is a program that cannot outlive us. It shares a process group with
// a watchdog only, so Ctrl-C reaches us and leaves us the order of shutdown.
type process struct {
	cmd      *exec.Cmd
	lifeline io.Closer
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
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	endWatchdog := func() {
		lifeline.Close()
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
	p := &process{cmd: cmd, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		if err := cmd.Wait(); err != nil {
			p.err = fmt.Errorf("%s: %w; its last output:\n%s", name, err, strings.Join(out.last, "\n"))
		}
		endWatchdog()
		close(p.exited)
	}()
	return p, nil
}

// stop asks ever more firmly until the program is gone.
func (p *process) stop() {
	p.lifeline.Close()
	for _, step := range []struct {
		signal os.Signal
		wait   time.Duration
	}{{syscall.SIGINT, fastShutdownWait}, {syscall.SIGQUIT, immediateShutdownWait}} {
		_ = p.cmd.Process.Signal(step.signal) // Fails only when it has exited.
		select {
		case <-p.exited:
			return
		case <-time.After(step.wait):
		}
	}
	_ = p.cmd.Process.Kill()
	<-p.exited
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
	// Errors reach the client that caused them. These have no other way out.
	if strings.Contains(line, " PANIC: ") || strings.Contains(line, " WARNING: ") {
		o.log.Warn(line)
	} else {
		o.log.Debug(line)
	}
	o.last = append(o.last, line)
	o.last = o.last[max(0, len(o.last)-lastWordsLines):]
}
