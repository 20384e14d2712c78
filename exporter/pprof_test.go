package exporter

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/bcrypt"

	"github.com/headroom/headroom/collector"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve runs an exporter whose web config asks for the password "secret", and returns its address.
func serve(t *testing.T, pprof bool) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	must(t, err)
	webConfig := filepath.Join(t.TempDir(), "web.yaml")
	must(t, os.WriteFile(webConfig, fmt.Appendf(nil, "basic_auth_users: {admin: %q}\n", hash), 0o600))
	capture := fstest.MapFS{"root/sys/devices/system/cpu/online": {Data: []byte("0-1")}}
	node, err := collector.OpenCaptureFS(capture, "n1", collector.Options{})
	must(t, err)

	address := make(chan string, 1)
	findAddress := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == "address" {
			select {
			case address <- attr.Value.String():
			default:
			}
		}
		return attr
	}
	cfg := ServeConfig{ListenAddress: "127.0.0.1:0", WebConfigFile: webConfig, Pprof: pprof}
	cfg.Log = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: findAddress}))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := Serve(ctx, node, cfg); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		cancel()
		<-stopped
		must(t, node.Close())
	})
	select {
	case found := <-address:
		return found
	case <-stopped:
		t.Fatal("the exporter did not start")
		return ""
	}
}

func TestPprof(t *testing.T) {
	off := serve(t, false)
	on := serve(t, true)
	for name, test := range map[string]struct {
		address, path, password string
		status                  int
		body                    string
	}{
		"is off by default":      {off, "heap", "secret", http.StatusNotFound, ""},
		"needs the password":     {on, "heap", "wrong", http.StatusUnauthorized, ""},
		"lists the profiles":     {on, "", "secret", http.StatusOK, "goroutine"},
		"serves a heap profile":  {on, "heap?debug=1", "secret", http.StatusOK, "heap profile:"},
		"serves a CPU profile":   {on, "profile?seconds=1", "secret", http.StatusOK, "\x1f\x8b"},
		"hides the command line": {on, "cmdline", "secret", http.StatusNotFound, ""},
	} {
		t.Run(name, func(t *testing.T) {
			url := "http://" + test.address + "/debug/pprof/" + test.path
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			must(t, err)
			request.SetBasicAuth("admin", test.password)
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			must(t, err)
			if response.StatusCode != test.status || !strings.Contains(string(body), test.body) {
				t.Errorf("got %s and %.100q, want %d and %q", response.Status, body, test.status, test.body)
			}
		})
	}
}
