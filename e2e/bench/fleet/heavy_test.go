//go:build bench

package fleet

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// These are the targets on 5,000 nodes. The times are the server's CPU time.
const (
	loadTarget        = 8 * time.Second
	questionTarget    = 2 * time.Second
	manyClassesTarget = 5 * time.Second
	peakTargetMiB     = 600
)

func serveDump(t *testing.T, fill func(add func(object any))) *programs.Server {
	t.Helper()
	return programs.Serve(t, "--from", writeDump(t, fill), "--data-dir", t.TempDir())
}

func atMost(t *testing.T, what string, took, target time.Duration) {
	t.Helper()
	t.Logf("%s: %v of CPU, for a target of %v", what, took, target)
	if took > target {
		t.Errorf("%s: the target is missed", what)
	}
}

func TestHeavyQuestions(t *testing.T) {
	server := serveDump(t, func(add func(object any)) {
		addCluster(5000, add)
		addLikeClasses(100, add)
	})
	atMost(t, "loading", server.CPUTime(t), loadTarget)

	const wholeNodes = " --cpus 8 --memory 32Gi --device " + dumpGPU + "=8"
	for _, question := range []struct{ name, command, want string }{
		{"101 classes", "classes", `"class-99"`},
		{"the report", "report", `"findings"`},
		{"losing a zone", "what-if --remove-selector topology.kubernetes.io/zone=zone-0", `"VERDICT_FITS"`},
		{"buying", "what-if --count 100 --buy" + wholeNodes, `"like"`},
		{"making room for a gang", "make-room --count 3 --require-level block" + wholeNodes, `"from"`},
		{"draining a zone", "drain-check -l topology.kubernetes.io/zone=zone-0", `"VERDICT_FITS"`},
		{"batches for a pool", "drain-check -l node.kubernetes.io/instance-type=type-0 --max-batch-size 250", `"waitsFor"`},
		{"idle devices", "waste", `"teams"`},
		{"a plan", "plan --by 90d --growth 5%", `"verdict"`},
		{"a plan that survives a node", "plan --by 90d --growth 5% --survive node", `"verdict"`},
		{"a plan that survives a zone", "plan --by 90d --growth 5% --survive zone", `"verdict"`},
		{"emptying nodes", "consolidate", `"from"`},
		{"emptying racks", "consolidate --level block --max-moves 1000", `"from"`},
	} {
		before := server.CPUTime(t)
		args := append(strings.Fields(question.command), "--server", server.HTTP, "-o", "json")
		result := programs.Run(t, nil, "headroom", args...)
		if !strings.Contains(result.Stdout, question.want) {
			t.Fatalf("%s: the answer lacks %s: %.300s %s", question.name, question.want, result.Stdout, result.Stderr)
		}
		atMost(t, question.name, server.CPUTime(t)-before, questionTarget)
	}

	peak := server.PeakMiB(t)
	t.Logf("at most %d MiB resident, for a target of %d", peak, peakTargetMiB)
	if peak > peakTargetMiB {
		t.Error("the target for memory is missed")
	}
}

func TestThousandClasses(t *testing.T) {
	for name, fill := range map[string]func(add func(object any)){
		"alike": func(add func(object any)) {
			addCluster(5000, add)
			addLikeClasses(1000, add)
		},
		"all different": func(add func(object any)) { addUnlikeClasses(5000, add) },
	} {
		t.Run(name, func(t *testing.T) {
			server := serveDump(t, fill)
			loaded := server.CPUTime(t)
			start := time.Now()
			response, err := http.Get("http://" + server.HTTP + "/v1/classes")
			check(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			check(t, err)
			t.Logf("loading took %v of CPU; the answer has %d MiB, and came after %v", loaded, len(body)>>20, time.Since(start))
			atMost(t, "listing the classes", server.CPUTime(t)-loaded, manyClassesTarget)

			// The resource that the devices have is a class too, and has all of them.
			if classes := bytes.Count(body, []byte(`"availability"`)); classes != 1001 || !bytes.Contains(body, []byte(`"total":40000`)) {
				t.Errorf("got %d classes, want 1,001 with 40,000 devices: %.300s", classes, body)
			}
		})
	}
}
