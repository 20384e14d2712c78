package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// cluster is initialised data with the programs and the account that run it.
type cluster struct {
	folder       *folder
	installation installation
	account      account
	password     string
	log          *slog.Logger
}

// openCluster creates the data if there is none. Data that it refuses is left
// as it was.
func (h host) openCluster(ctx context.Context, f *folder, log *slog.Logger) (*cluster, error) {
	dataMajor, err := readDataMajor(f.path(dataFolder))
	if err != nil {
		return nil, err
	}
	c := &cluster{folder: f, log: log}
	c.account, err = h.accountFor(f.path(dataFolder))
	if err != nil {
		return nil, err
	}
	c.installation, err = h.findInstallation(ctx, dataMajor, c.account, log)
	if err != nil {
		return nil, err
	}
	if c.account.isOther() {
		// The account may pass through our subfolder, but not list or change it.
		if err := f.handle.Chmod(0o711); err != nil {
			return nil, err
		}
	}
	if dataMajor == noData {
		return c, c.create(ctx)
	}
	password, err := os.ReadFile(f.path(passwordFile))
	if err != nil {
		return nil, fmt.Errorf("read the password of the existing data: %w (restore that file; the data is untouched)", err)
	}
	c.password = strings.TrimSpace(string(password))
	// A restore from a backup, or a volume's fsGroup, can leave permissions that Postgres refuses.
	return c, errors.Join(
		c.account.own(f.path(dataFolder)),
		os.Chmod(f.path(dataFolder), 0o700),
		os.Chmod(f.path(passwordFile), 0o600),
	)
}

// noData stands for the major version of data that does not exist yet.
const noData = 0

func readDataMajor(data string) (int, error) {
	if _, err := os.Lstat(data); errors.Is(err, fs.ErrNotExist) {
		return noData, nil
	}
	const advice = "move the folder away, or choose another --data-dir"
	content, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("%s is not Postgres data that can be read: %w (%s)", data, err, advice)
	}
	var major int
	if _, err := fmt.Sscanf(string(content), "%d", &major); err != nil || major <= 0 {
		return 0, fmt.Errorf("PG_VERSION in %s holds no version (%s)", data, advice)
	}
	return major, nil
}

// create runs initdb beside the data folder and renames the result, so the
// data folder is either whole or absent.
func (c *cluster) create(ctx context.Context) error {
	staging := c.folder.path(stagingFolder)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	c.password = rand.Text()
	if err := writeSecret(c.folder.path(passwordFile), c.password); err != nil {
		return err
	}
	if err := errors.Join(c.account.own(staging), c.account.own(c.folder.path(passwordFile))); err != nil {
		return err
	}

	initdb, err := c.run("initdb", "--pgdata", c.pathForPostgres(stagingFolder),
		"--username", superuser, "--pwfile", c.pathForPostgres(passwordFile), "--auth", "scram-sha-256",
		"--encoding", "UTF8", "--locale", "C", "--data-checksums")
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		initdb.stop()
		return ctx.Err()
	case <-initdb.exited:
	}
	if initdb.err != nil {
		return initdb.err
	}
	if err := os.Rename(staging, c.folder.path(dataFolder)); err != nil {
		return err
	}
	return c.folder.handle.Sync()
}

func writeSecret(path, secret string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(secret + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}

// run starts one of the installation's programs, with the folder as descriptor 3.
func (c *cluster) run(program string, args ...string) (*process, error) {
	cmd := c.account.command(context.Background(), filepath.Join(c.installation.bin, program), args...)
	cmd.ExtraFiles = []*os.File{c.folder.handle}
	return startProcess(cmd, c.log)
}

// pathForPostgres names a file of the folder for a program started by run.
// Going through the descriptor skips the parent folders, which another account
// may not be allowed to enter.
func (c *cluster) pathForPostgres(name string) string {
	if c.account.isOther() && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return c.folder.path(name)
}
