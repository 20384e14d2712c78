package browser

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/headroom/headroom/e2e/internal/synthetic"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// switchTheme presses a button of the theme switch, and checks that the pasted manifest is still there.
func (b *browser) switchTheme(theme, wantText string) {
	b.t.Helper()
	b.click(".switch [value='"+theme+"']", wantText)
	if got := evaluate[string](b, `document.documentElement.className`); got != theme {
		b.t.Errorf("the theme is %q, want %q", got, theme)
	}
	if got := evaluate[string](b, `document.querySelector('[name=manifest]').value`); got != deployment {
		b.t.Errorf("after a change to the theme %q, the manifest is %q", theme, got)
	}
}

func TestChangingTheThemeKeepsAPastedManifest(t *testing.T) {
	server := serveNodes(t, []*headroomv1.NodeSnapshot{synthetic.New(0, 0).Snapshot})
	b := open(t, "http://"+server.HTTP)

	// A manifest that has not been sent is kept, and the answer to the short form stays.
	b.visit("/advice?cpus=2&memory=1Gi", 200, "1 placed")
	b.fill("[name=manifest]", deployment)
	b.switchTheme("dark", "1 placed")
	b.switchTheme("light", "1 placed")

	// A manifest that has been sent keeps its answer.
	b.click("#paste button", "2 placed")
	b.switchTheme("", "2 placed")
	b.switchTheme("dark", "2 placed")

	b.visit("/plan", 200, "planned workloads")
	if got := evaluate[string](b, `document.documentElement.className`); got != "dark" {
		t.Errorf("the next page has the theme %q", got)
	}
	b.fill("[name=manifest]", deployment)
	b.switchTheme("light", "planned workloads")
	b.expectCount("#answer", 0)

	// The Enter key presses the form's own button, and not one of the theme switch.
	b.fill("[name=growth]", "5%")
	b.arrive(200, "enough", chromedp.SendKeys(chromedp.CSS("[name=growth]"), kb.Enter))
	b.switchTheme("dark", "enough")
}

func TestEverySectionIsInSight(t *testing.T) {
	server := serveNodes(t, nil)
	b := open(t, "http://"+server.HTTP)
	// The header is one row on a desktop, and leaves most of a phone's screen to the page.
	for width, mostHeight := range map[int64]float64{1280: 60, 1000: 110, 390: 170} {
		b.resize(width, "light")
		b.visit("/", 200, "no nodes yet")
		const inSight = `[...document.querySelectorAll('.top nav a')].map(a => a.getBoundingClientRect())
			.filter(box => box.left >= 0 && box.right <= innerWidth && box.height >= 24 && box.height < 60).length`
		if got := evaluate[int](b, inSight); got != 12 {
			t.Errorf("at %d pixels, %d sections are in sight", width, got)
		}
		if got := evaluate[float64](b, `document.querySelector('.top').offsetHeight`); got > mostHeight {
			t.Errorf("at %d pixels, the header is %v pixels high", width, got)
		}
	}
}
