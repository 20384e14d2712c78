package programs

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

func (p *Process) proc(t testing.TB) procfs.Proc {
	t.Helper()
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		t.Fatal(err)
	}
	return proc
}

// CPUTime returns how much CPU time the program has used since it started.
func (p *Process) CPUTime(t testing.TB) time.Duration {
	t.Helper()
	stat, err := p.proc(t).Stat()
	if err != nil {
		t.Fatal(err)
	}
	return time.Duration(stat.CPUTime() * float64(time.Second)).Round(time.Millisecond)
}

// PeakMiB returns the most resident memory that the program has had.
func (p *Process) PeakMiB(t testing.TB) int {
	t.Helper()
	status, err := p.proc(t).NewStatus()
	if err != nil {
		t.Fatal(err)
	}
	return int(status.VmHWM >> 20)
}
