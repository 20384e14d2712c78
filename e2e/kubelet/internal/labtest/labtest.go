// Package labtest has what the packages of live tests share.
package labtest

import (
	"os"
	"strconv"
	"testing"
)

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
