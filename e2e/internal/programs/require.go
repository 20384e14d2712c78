package programs

import (
	"os"
	"os/exec"
	"testing"
)

// Skip skips a test for something that this machine lacks. With
// HEADROOM_TEST_STRICT=1, as in CI, it fails the test.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("HEADROOM_TEST_STRICT") == "1" {
		t.Fatalf("%s, and HEADROOM_TEST_STRICT=1 forbids skipping", reason)
	}
	t.Skip(reason)
}

// Tool returns the path of another project's program, or else calls Skip.
func Tool(t testing.TB, name, packageName string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name+" is not installed (its package is "+packageName+")")
	}
	return path
}
