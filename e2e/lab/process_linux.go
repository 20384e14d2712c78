package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// patience is long because a busy CI machine can starve a kubelet for many seconds.
const patience = 90 * time.Second

// Process is a program that runs in the lab.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	ended   chan struct{}
}

// Start starts cmd, and appends its output to NAME.log in LogDir.
func Start(name string, cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, logPath: filepath.Join(LogDir(), name+".log"), ended: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait() // Await reports the exit status.
		close(p.ended)
	}()
	return p, nil
}

// Stop asks the program to end, kills it if it lingers, and waits for it.
func (p *Process) Stop() {
	// Signalling fails only if the program has already ended.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	kill := time.AfterFunc(10*time.Second, func() { _ = p.cmd.Process.Kill() })
	defer kill.Stop()
	<-p.ended
}

// ExitCode returns the program's exit code, if it has ended.
func (p *Process) ExitCode() (code int, hasEnded bool) {
	select {
	case <-p.ended:
		return p.cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Await polls until check returns nil. It gives up, with check's last error, if the program ends or takes too long.
func (p *Process) Await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-p.ended:
			return fmt.Errorf("waiting for %s: the program ended with %s; see %s", what, p.cmd.ProcessState, p.logPath)
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w; see %s", what, last, p.logPath)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
