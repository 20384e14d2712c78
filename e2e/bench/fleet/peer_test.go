//go:build bench

// Package fleet compares advice on whole fleets with other programs' answers to the same questions.
package fleet

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return text
}

// buildPeer builds one of the modules under peers/.
func buildPeer(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", path, ".")
	cmd.Dir = filepath.Join(programs.Root(), "e2e", "bench", "peers", name)
	cmd.Stderr = os.Stderr
	check(t, cmd.Run())
	return path
}

// runPeer gives a peer a fixture in a file, and decodes what it prints.
func runPeer(t *testing.T, peer string, fixture, result any, args ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fixture.json")
	check(t, os.WriteFile(path, encode(t, fixture), 0o600))
	cmd := exec.CommandContext(t.Context(), peer, append([]string{path}, args...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	check(t, err)
	check(t, json.Unmarshal(output, result))
}

// timings is in seconds.
type timings []float64

func (ts timings) quantile(q float64) time.Duration {
	sorted := slices.Sorted(slices.Values(ts))
	return time.Duration(sorted[int(q*float64(len(sorted)-1)+0.5)] * float64(time.Second)).Round(time.Microsecond)
}

func (ts timings) median() time.Duration { return ts.quantile(0.5) }

func measure(runs int, work func()) (ts timings) {
	for range runs {
		start := time.Now()
		work()
		ts = append(ts, time.Since(start).Seconds())
	}
	return ts
}

func atLeastTimesFaster(t *testing.T, ours timings, theirs timings, target float64) {
	t.Helper()
	ratio := float64(theirs.median()) / float64(ours.median())
	t.Logf("median %v, p99 %v; the peer's median %v, p99 %v: %.0f times faster, for a target of %.0f",
		ours.median(), ours.quantile(0.99), theirs.median(), theirs.quantile(0.99), ratio, target)
	if ratio < target {
		t.Error("the target is missed")
	}
}
