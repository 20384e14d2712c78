package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestSystemdAcceptsTheUnits(t *testing.T) {
	analyze := programs.Tool(t, "systemd-analyze", "systemd")
	for _, name := range []string{"headroom", "headroom-exporter"} {
		text, err := os.ReadFile(filepath.Join(programs.Root(), "deploy", "systemd", name+".service"))
		if err != nil {
			t.Fatal(err)
		}
		// systemd looks for the program, too.
		unit := filepath.Join(t.TempDir(), name+".service")
		if err := os.WriteFile(unit, []byte(strings.ReplaceAll(string(text), "/usr/local/bin/"+name, programs.Path(t, name))), 0o644); err != nil {
			t.Fatal(err)
		}
		// An unknown setting is only a warning, and others may be about the host's own units.
		output, err := exec.Command(analyze, "verify", unit).CombinedOutput()
		if err != nil || strings.Contains(string(output), name+".service") {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}
