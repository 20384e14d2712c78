// Package labtest has what the packages of live tests share.
package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// DownloadModules fetches what the programs are built from, since the lab has no network.
func DownloadModules() error {
	cmd := exec.Command("go", "list", "-deps", "./cmd/...")
	cmd.Dir = programs.Root()
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("download the programs' modules: %w", err)
	}
	return nil
}

// NumberFromEnv returns the whole number in an environment variable, or fallback if the variable is not set.
func NumberFromEnv(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s is %q, which is not a whole number", name, text)
	}
	return number
}
