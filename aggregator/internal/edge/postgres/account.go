package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// account is who runs Postgres. The zero value is the current user.
type account struct {
	credential *syscall.Credential
}

func (a account) isOther() bool { return a.credential != nil }

// accountFor picks another account for root, which Postgres refuses to run as.
// Existing data stays with its owner.
func (h host) accountFor(data string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	if info, err := os.Stat(data); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return account{&syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}, nil
		}
	}
	for _, name := range h.accounts {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		// Signed, because nobody is -2 on macOS.
		uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
		if err := errors.Join(uidErr, gidErr); err != nil {
			return account{}, fmt.Errorf("account %s: %w", name, err)
		}
		return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, nil
	}
	return account{}, fmt.Errorf("it cannot run as root, and there is no account named %s: "+
		"run as another user, or pass --database-url", strings.Join(h.accounts, " or "))
}

// own makes the account the owner of a file or a tree, unless it is the owner already.
// Root owns the data after copying it from a backup, for example.
func (a account) own(root string) error {
	if !a.isOther() {
		return nil
	}
	info, err := os.Stat(root)
	if err != nil || info.Sys().(*syscall.Stat_t).Uid == a.credential.Uid {
		return err
	}
	var paths []string
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	if err != nil {
		return err
	}
	// The top folder is changed last, so that the next start repeats an interrupted change.
	for _, path := range slices.Backward(paths) {
		if err := os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid)); err != nil {
			return err
		}
	}
	return nil
}

// command runs a program as the account, from a folder that anyone may enter,
// and without our environment's secrets and PG* settings.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}
