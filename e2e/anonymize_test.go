package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/e2e/internal/programs"
)

func TestAdviceOnAnAnonymizedCaptureIsTheSame(t *testing.T) {
	anonymized := filepath.Join(t.TempDir(), "shared.tar.gz")
	archive := runExporter(t, "capture", "--from", exporterCapture, "--anonymize").Stdout
	if err := os.WriteFile(anonymized, []byte(archive), 0o600); err != nil {
		t.Fatal(err)
	}
	// The capture's node is named "lab", and that word also begins the names of its resources.
	nodeName := regexp.MustCompile(`\b(?:lab|node-1)([^.]|\. )`)
	exitCodes := map[int]bool{}
	for _, question := range []string{
		"advise --cpus 1 --memory 64Mi",
		"advise --cpus 1 --memory 64Mi --device lab.example/gpu=1 --device lab.example/vf=1",
		"advise --cpus 1 --memory 64Mi --device lab.example/vf=5",
		"advise --cpus 200 --memory 1Gi",
		"fits --cpus 1 --memory 64Mi",
	} {
		ask := func(capture string) programs.Result {
			result := runCLI(t, question+" -o json --from "+capture)
			result.Stdout = nodeName.ReplaceAllString(result.Stdout, "NODE$1")
			return result
		}
		original := ask(exporterCapture)
		if !strings.HasPrefix(original.Stdout, "{") {
			t.Fatalf("%s: %+v", question, original)
		}
		exitCodes[original.Code] = true
		if diff := cmp.Diff(original, ask(anonymized)); diff != "" {
			t.Errorf("%s: -original +anonymized:\n%s", question, diff)
		}
	}
	if len(exitCodes) < 2 {
		t.Errorf("every question had the same verdict: %v", exitCodes)
	}
}
