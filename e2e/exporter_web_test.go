package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/headroom/headroom/e2e/internal/programs"
)

// manualBlocks returns the code blocks of one language in docs/reference/exporter.md.
func manualBlocks(t *testing.T, language string) (blocks []string) {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(programs.Root(), "docs", "reference", "exporter.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("the manual has no %s", language)
	}
	return blocks
}

// writeWebConfig fills folder with the manual's web.yaml for this password, and
// the files that it names. The client trusts its certificate.
func writeWebConfig(t *testing.T, folder, password string) *http.Client {
	t.Helper()
	donor := httptest.NewTLSServer(nil) // Its certificate is for 127.0.0.1.
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	for name, content := range map[string]string{
		"tls.crt": certificate, "ca.crt": certificate, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"password": password, "web.yaml": strings.Replace(manualBlocks(t, "yaml")[0], "BCRYPT_HASH", string(hash), 1),
	} {
		replaceFile(t, filepath.Join(folder, name), content)
	}
	return donor.Client()
}

func TestExporterServesTLSAndBasicAuth(t *testing.T) {
	folder := t.TempDir()
	client := writeWebConfig(t, folder, "hunter2")
	exporter, address := serveMetrics(t, "--from", exporterCapture, "--web.config.file", filepath.Join(folder, "web.yaml"), "--log-level", "debug")
	expect := func(prefix string, status int) {
		t.Helper()
		response, err := client.Get(prefix + address + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != status || strings.Contains(string(body), "headroom_numa_cpus") != (status == http.StatusOK) {
			t.Errorf("%s: %s, %v, %.80q; want status %d", prefix, response.Status, err, body, status)
		}
	}
	expect("https://prometheus:hunter2@", http.StatusOK)
	expect("https://", http.StatusUnauthorized)
	expect("https://prometheus:hunter3@", http.StatusUnauthorized)
	expect("http://", http.StatusBadRequest)

	writeWebConfig(t, folder, "hunter3")
	expect("https://prometheus:hunter3@", http.StatusOK)
	expect("https://prometheus:hunter2@", http.StatusUnauthorized)

	// A file that breaks lets nobody in, and what it holds stays out of the log.
	replaceFile(t, filepath.Join(folder, "web.yaml"), "basic_auth_users: hunter4")
	expect("https://prometheus:hunter3@", http.StatusInternalServerError)
	client.CloseIdleConnections()
	if response, err := client.Get("https://" + address); err == nil {
		response.Body.Close()
		t.Error("a new connection was accepted")
	}
	exporter.Await(`(?s)cannot unmarshal.*handshake error.*cannot unmarshal`)
	if log := exporter.Log(); strings.Contains(log, "hunter") {
		t.Errorf("a password is in the log:\n%s", log)
	}
}

func TestExporterManualWorksWithPrometheus(t *testing.T) {
	t.Parallel()
	prometheus := programs.Tool(t, "prometheus", "prometheus")
	folder := t.TempDir()
	writeWebConfig(t, folder, "hunter2")
	_, address := serveMetrics(t, "--from", exporterCapture, "--owner-metrics=all", "--web.config.file", filepath.Join(folder, "web.yaml"))
	config := "global: {scrape_interval: 200ms}\n" + strings.Replace(manualBlocks(t, "yaml")[1], "node7:19410", address, 1)
	replaceFile(t, filepath.Join(folder, "prometheus.yaml"), config)
	cmd := exec.Command(prometheus, "--config.file", "prometheus.yaml", "--storage.tsdb.path", "data", "--web.listen-address", "127.0.0.1:0")
	cmd.Dir = folder
	port := programs.StartCommand(t, cmd).Await(`msg="Listening on".* address=127.0.0.1:(\d+)`)[0]

	for query := range strings.SplitSeq(manualBlocks(t, "promql")[0], "\n\n") {
		programs.Eventually(t, func() error {
			response, err := http.PostForm("http://"+net.JoinHostPort("127.0.0.1", port)+"/api/v1/query", url.Values{"query": {query}})
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var reply struct {
				Error string
				Data  struct{ Result []any }
			}
			if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Data.Result) == 0 {
				return fmt.Errorf("%s\ngives nothing: %s %s", query, response.Status, reply.Error)
			}
			return nil
		})
	}
}
