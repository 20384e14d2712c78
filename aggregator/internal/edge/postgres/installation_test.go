package postgres

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
)

// publicFolder can be entered by the account that runs Postgres for root.
func publicFolder(t *testing.T) string {
	t.Helper()
	dir := must(os.MkdirTemp("", "headroom-bin-"))(t)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	return dir
}

// pretend installs programs that can only tell their version.
func pretend(t *testing.T, bin, version string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(bin, mode))
	for _, name := range []string{"postgres", "initdb"} {
		check(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), mode))
	}
	return bin
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no network")
}

func hostWith(t *testing.T, versions ...string) host {
	t.Helper()
	h := host{accounts: thisHost().accounts, cache: filepath.Join(publicFolder(t), "cache")}
	h.download = embeddedpostgres.DownloadProvider{CacheDir: h.cache, Client: &http.Client{Transport: offline{}}}
	for _, version := range versions {
		h.binFolders = append(h.binFolders, pretend(t, publicFolder(t), version, 0o755))
	}
	return h
}

func TestChoiceOfInstallation(t *testing.T) {
	h := hostWith(t, "14.9", "16.2 (Debian 16.2-1)", "18beta1", "15.1")
	for dataMajor, want := range map[int]int{noData: 18, 15: 15, 16: 16} {
		if found, err := h.findInstallation(t.Context(), dataMajor, account{}, quiet); err != nil || found.major != want {
			t.Errorf("for data of version %d: got %v, %v; want version %d", dataMajor, found, err, want)
		}
	}
}

func TestMissingPostgresIsExplained(t *testing.T) {
	_, err := hostWith(t, "14.9").start(t.Context(), t.TempDir(), quiet)
	wantError(t, err, "no network", "Install Postgres 15 or later", "--database-url", "is version 14")
}

func TestDataThatCannotBeUsedIsLeftAlone(t *testing.T) {
	for version, want := range map[string]string{
		"17\n":  "the data is from Postgres 17, which is not installed",
		"9.6\n": "convert it with pg_upgrade",
		"":      "holds no version",
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, subfolder, dataFolder, "PG_VERSION")
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(version), 0o600))
		_, err := hostWith(t, "16.2").start(t.Context(), dir, quiet)
		wantError(t, err, want)
		if left := must(os.ReadDir(filepath.Dir(path)))(t); len(left) != 1 || string(must(os.ReadFile(path))(t)) != version {
			t.Errorf("the data of version %q was changed", version)
		}
	}
}

// unpacker stands for a download, which only its owner may read at first.
type unpacker struct {
	t     *testing.T
	cache string
}

func (u unpacker) Acquire(context.Context, embeddedpostgres.BinaryRequest) (*embeddedpostgres.Installation, error) {
	dir := filepath.Join(u.cache, "release")
	pretend(u.t, filepath.Join(dir, "bin"), "15.1", 0o700)
	return &embeddedpostgres.Installation{Dir: dir, Release: func() error { return nil }}, nil
}

func TestDownloadCanBeRunByTheAccount(t *testing.T) {
	h := hostWith(t)
	h.download = unpacker{t, h.cache}
	found, err := h.findInstallation(t.Context(), noData, must(h.accountFor(""))(t), quiet)
	if want := (installation{bin: filepath.Join(h.cache, "release", "bin"), major: 15}); err != nil || found != want {
		t.Errorf("got %v, %v; want %v", found, err, want)
	}
}

func TestRootNeedsAnAccount(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root needs another account")
	}
	_, err := host{accounts: []string{"no-such-account"}}.start(t.Context(), t.TempDir(), quiet)
	wantError(t, err, "cannot run as root", "no-such-account", "--database-url")
}
