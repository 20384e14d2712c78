package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/headroom/headroom/e2e/internal/programs"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// look is a window in which pages are checked. Contrast depends on the theme, and scrolling on the width.
type look struct {
	scheme string
	width  int64
	// runsAxe is set for two looks that have both themes and both widths between them, since axe-core is slow.
	runsAxe bool
}

var looks = []look{{"light", 1280, true}, {"dark", 1280, false}, {"light", 390, false}, {"dark", 390, true}}

// seriousFindings runs axe-core, and gives a line for each finding that is serious or critical.
const seriousFindings = `axe.run({resultTypes: ['violations']}).then(results => results.violations
	.filter(rule => rule.impact == 'serious' || rule.impact == 'critical')
	.map(rule => rule.id + ' on ' + rule.nodes.length + ' elements, such as ' + rule.nodes[0].html + ': ' + rule.nodes[0].failureSummary))`

func readAxe(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("node_modules", "axe-core", "axe.min.js"))
	if err != nil {
		programs.Skip(t, "axe-core is not installed (run 'npm ci' in e2e/browser)")
	}
	return string(source)
}

// axeFindings loads axe-core through the debugging protocol, since the pages themselves allow no script.
func (b *browser) axeFindings(axe string) []string {
	b.t.Helper()
	evaluate[bool](b, axe+"; true")
	return run(b, chromedp.Evaluate[[]string](seriousFindings, chromedp.EvalAwaitPromise))
}

// checkAccessibility checks the current page in each look.
func (b *browser) checkAccessibility(axe, name string) {
	b.t.Helper()
	evaluate[bool](b, `document.querySelectorAll('details').forEach(details => details.open = true); true`)
	for _, look := range looks {
		b.resize(look.width, look.scheme)
		if evaluate[bool](b, `document.documentElement.scrollWidth > window.innerWidth`) {
			b.t.Errorf("%s is wider than %d pixels", name, look.width)
		}
		b.shoot(fmt.Sprintf("%s-%s-%d", name, look.scheme, look.width))
		if !look.runsAxe {
			continue
		}
		for _, finding := range b.axeFindings(axe) {
			b.t.Errorf("%s, %s at %d pixels: %s", name, look.scheme, look.width, finding)
		}
	}
}

func TestPagesOfTheSampleFleetAreAccessible(t *testing.T) {
	axe := readAxe(t)
	server := programs.Serve(t, "--sample-fleet", "--data-dir", t.TempDir())
	for _, page := range []struct{ name, path, want string }{
		{"fleet", "/", "sample-cpu-17"},
		{"rack", "/?unit=block-1%2Frack-02", "unhealthy device"},
		{"node", "/nodes/sample-h100-03", "drift:"},
		{"stale", "/nodes/sample-cpu-17", "last reported"},
		{"failed", "/nodes/sample-mem-05", "permission denied"},
		{"past", "/nodes/sample-h100-03?at=20d", "as it stood at"},
		{"classes", "/classes", "gpu.large"},
		{"class", "/classes/nvidia.com/gpu", "the last four weeks"},
		{"advice", "/advice?cpus=8&memory=32Gi&class=gpu.large&devices=2&count=2&gang=on", "2 placed"},
		{"refusal", "/advice?cpus=40&memory=32Gi&class=gpu.inference&devices=2", "nodes that refuse"},
		{"pending", "/pending", "Job/pretrain"},
		{"drain", "/drain?unit=rack-06", "would stop"},
		{"batches", "/drain?selector=node.kubernetes.io%2Finstance-type%3Dl4&how=batches", "put it back in service"},
		{"make-room", "/make-room?cpus=40&memory=768Gi&class=gpu.large&devices=4&count=2", "after these moves"},
		{"consolidate", "/make-room?level=&empty=2", "these moves empty"},
		{"holds", "/holds", "sample-evaluation"},
		{"hold", "/holds/sample-evaluation", "research/evaluate"},
		{"rejections", "/rejections", "TopologyAffinityError"},
		{"rejection", "/rejections/1", "nearest miss"},
		{"series", "/history?days=28", "latest:"},
		{"owners", "/history/owners?namespace=research", "still has it"},
		{"changes", "/history/changes?since=4d", "unhealthy"},
		{"waste", "/waste", "idle hours"},
		{"plan", "/plan?by=90d", "enough"},
		{"report", "/report", "runs out between"},
	} {
		t.Run(page.name, func(t *testing.T) {
			b := open(t, "http://"+server.HTTP)
			b.visit(page.path, 200, page.want)
			if !strings.Contains(evaluate[string](b, `document.querySelector('.ribbon').innerText + document.title`), "(sample)") {
				t.Error("the page is not labelled as a sample")
			}
			b.checkAccessibility(axe, page.name)
		})
	}
	t.Run("downloaded report", func(t *testing.T) {
		report := programs.Run(t, nil, "headroom", "report", "-o", "html", "--server", server.HTTP).Stdout
		path := filepath.Join(t.TempDir(), "report.html")
		if err := os.WriteFile(path, []byte(report), 0o600); err != nil {
			t.Fatal(err)
		}
		b := open(t, "file://")
		b.visit(path, 200, "runs out")
		b.checkAccessibility(axe, "report-file")
	})
}

func TestSignInFaultsAndUnusualNodesAreAccessible(t *testing.T) {
	axe := readAxe(t)
	tokens := filepath.Join(t.TempDir(), "tokens.yaml")
	if err := os.WriteFile(tokens, []byte(`tokens: [{name: ann, role: reader, token: a-readers-long-token}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	b := open(t, "http://"+serveNodes(t, nil, "--token-file", tokens).HTTP)
	b.visit("/", 200, "paste a token")
	b.arrive(401, "was not accepted", chromedp.SendKeys(chromedp.CSS("[name=token]"), "wrong"+kb.Enter))
	b.checkAccessibility(axe, "sign-in")
	b.arrive(200, "no nodes yet", chromedp.SendKeys(chromedp.CSS("[name=token]"), "a-readers-long-token"+kb.Enter))
	b.checkAccessibility(axe, "empty")
	b.visit("/no/such/page", 404, "no such page")
	b.checkAccessibility(axe, "missing")

	b.base = "http://" + serveNodes(t, []*headroomv1.NodeSnapshot{unusualNode(t)}).HTTP
	b.visit("/nodes/node-00000", 200, "slots free")
	b.checkAccessibility(axe, "unusual")

	// The check itself finds a fault that is put into a page.
	evaluate[bool](b, `document.querySelector('img').removeAttribute('alt'); true`)
	if len(b.axeFindings(axe)) == 0 {
		t.Error("axe-core accepts an image without a text")
	}
}
