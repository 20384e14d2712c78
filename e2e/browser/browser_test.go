// Package browser drives the web UI in a real Chromium.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/headroom/headroom/e2e/internal/programs"
)

type browser struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu      sync.Mutex
	console []string
}

func open(t *testing.T, base string) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(programs.Tool(t, "chromium", "chromium")), chromedp.NoSandbox,
		chromedp.WSURLReadTimeout(programs.Deadline), chromedp.Flag("hide-scrollbars", true),
		// Nothing but the server under test can be reached.
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	limited, expire := context.WithTimeout(context.Background(), 5*time.Minute)
	allocator, quit := chromedp.NewExecAllocator(limited, options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(func() { closeTab(); quit(); expire() })
	b := &browser{t: t, ctx: ctx, base: base}
	chromedp.ListenTarget(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *log.EventEntryAdded:
			if e.Entry.Level == log.LevelError || e.Entry.Level == log.LevelWarning {
				b.console = append(b.console, e.Entry.Text+" "+e.Entry.URL)
			}
		case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
			b.console = append(b.console, fmt.Sprintf("%+v", e))
		}
	})
	b.resize(1400, "light")
	return b
}

func (b *browser) run(actions ...chromedp.Action) {
	b.t.Helper()
	if err := chromedp.Run(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) resize(width int64, scheme string) {
	b.run(chromedp.EmulateViewport(width, 900), emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}))
}

func evaluate[T any](b *browser, script string) (result T) {
	b.t.Helper()
	b.run(chromedp.Evaluate(script, &result))
	return result
}

// arrive runs what leads to a page, and checks what holds of every page.
func (b *browser) arrive(status int64, want string, actions ...chromedp.Action) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, actions...)
	if err != nil {
		b.t.Fatal(err)
	}
	if text := evaluate[string](b, `document.body.innerText`); response.Status != status || !strings.Contains(strings.ToLower(text), strings.ToLower(want)) {
		b.t.Errorf("%s: got %d, want %d with %q:\n%.1500s", response.URL, response.Status, status, want, text)
	}
	for fault, script := range map[string]string{
		"is wider than the window":    `document.documentElement.scrollWidth > window.innerWidth`,
		"has a script":                `document.scripts.length > 0`,
		"has a field without a label": `[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].some(field => !field.labels.length)`,
		"has not one main heading":    `document.querySelectorAll('h1').length != 1`,
	} {
		if evaluate[bool](b, script) {
			b.t.Errorf("%s %s", response.URL, fault)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, line := range b.console {
		if status == 200 || !strings.Contains(line, fmt.Sprint("status of ", status)) {
			b.t.Errorf("%s: the console says %s", response.URL, line)
		}
	}
	b.console = nil
}

func (b *browser) visit(path string, status int64, want string) {
	b.t.Helper()
	b.arrive(status, want, chromedp.Navigate(b.base+path))
}

func (b *browser) click(selector, want string) {
	b.t.Helper()
	b.arrive(200, want, chromedp.Click(selector, chromedp.ByQuery))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.run(chromedp.SetValue(selector, text, chromedp.ByQuery))
}

// shoot saves the page in the folder that HEADROOM_SCREENSHOTS names, if it does.
func (b *browser) shoot(name string) {
	if folder := os.Getenv("HEADROOM_SCREENSHOTS"); folder != "" {
		var image []byte
		b.run(chromedp.FullScreenshot(&image, 100))
		if err := os.WriteFile(filepath.Join(folder, name+".png"), image, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
