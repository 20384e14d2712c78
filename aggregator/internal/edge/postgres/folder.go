package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// The subfolder of the user's data folder, and what it holds.
const (
	subfolder     = "postgres"
	lockFile      = "lock"
	passwordFile  = "password"
	dataFolder    = "data"
	stagingFolder = "data.new"
	pidFile       = "data/postmaster.pid"
)

const (
	// ownerGrace is the time that the kernel may need to release the lock of an aggregator that was just killed.
	ownerGrace = time.Second
	// leftoverWait is the time that a killed aggregator's Postgres may need to shut down.
	leftoverWait = time.Minute
)

var errLocked = errors.New("locked")

// folder is the locked subfolder. It has two locks, which tell a running aggregator from
// a dead aggregator's Postgres that is still shutting down.
type folder struct {
	// owner is the lock file, locked by this process alone. It holds the
	// process id of the last server that was started here.
	owner *os.File
	// handle is the folder itself. Every Postgres process inherits it, so its
	// lock lasts until the last of them is gone.
	handle *os.File
}

func lockFolder(ctx context.Context, dir string, log *slog.Logger) (*folder, error) {
	path, err := filepath.Abs(filepath.Join(dir, subfolder))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	owner, err := openLocked(ctx, filepath.Join(path, lockFile), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, ownerGrace)
	if errors.Is(err, errLocked) {
		return nil, errors.New("another headroom is using this folder: stop it, or choose another --data-dir")
	}
	if err != nil {
		return nil, err
	}
	handle, err := openLocked(ctx, path, os.O_RDONLY, 0)
	if errors.Is(err, errLocked) {
		log.Info("waiting for the previous Postgres to shut down", "folder", path)
		handle, err = openLocked(ctx, path, os.O_RDONLY, leftoverWait)
	}
	if errors.Is(err, errLocked) {
		err = fmt.Errorf("the previous Postgres still runs: stop the process named in %s", filepath.Join(path, pidFile))
	}
	if err != nil {
		owner.Close()
		return nil, err
	}
	return &folder{owner: owner, handle: handle}, nil
}

// openLocked opens and locks a file. It returns errLocked if another process holds the lock for longer than timeout.
func openLocked(ctx context.Context, path string, flag int, timeout time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	tryLock := func() (struct{}, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return struct{}{}, errLocked
		}
		return struct{}{}, backoff.Permanent(err)
	}
	tries := 1 + uint(timeout/pollInterval)
	_, err = backoff.Retry(ctx, tryLock, backoff.WithBackOff(backoff.NewConstantBackOff(pollInterval)), backoff.WithMaxTries(tries))
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, cmp.Or(ctx.Err(), err))
	}
	return file, nil
}

func (f *folder) unlock() {
	f.handle.Close()
	f.owner.Close()
}

func (f *folder) path(name string) string {
	return filepath.Join(f.handle.Name(), name)
}

// serverStatus reads Postgres's own PID file, as pg_ctl does.
func (f *folder) serverStatus() (pid string, ready bool) {
	const statusLine = 7
	content, err := os.ReadFile(f.path(pidFile))
	if err != nil {
		return "", false
	}
	lines := strings.Split(string(content), "\n")
	return lines[0], len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready"
}

func (f *folder) recordServer(pid string) error {
	if err := f.owner.Truncate(0); err != nil {
		return err
	}
	_, err := f.owner.WriteAt([]byte(pid), 0)
	return err
}

// removeStalePIDFile clears up after a server of ours that crashed. Postgres
// would refuse to start if its process id had been reused, while our lock
// proves it gone. The file of a server that was started by hand stays.
func (f *folder) removeStalePIDFile() error {
	ours, err := os.ReadFile(f.path(lockFile))
	if err != nil {
		return err
	}
	if pid, _ := f.serverStatus(); pid == "" || pid != string(ours) {
		return nil
	}
	return os.Remove(f.path(pidFile))
}
