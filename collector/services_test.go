package collector_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const token = "t0ken-hunter2"

// startServices serves the host's objects as the kubelet and the API server do, and returns how to reach them.
func startServices(t *testing.T, h *host) collector.Options {
	routes := map[string]string{"/configz": "configz.json", "/pods": "pods.json", "/api/v1/nodes/n1": "node.json"}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		file := h.files[routes[r.URL.Path]]
		h.mu.Unlock()
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusForbidden)
		case file == nil:
			http.NotFound(w, r)
		default:
			_, _ = w.Write(file.Data)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	opts := collector.Options{NodeName: "n1", KubeletURL: server.URL, APIServerURL: server.URL, TokenFile: h.path("token"), CAFile: h.path("ca")}
	check(os.WriteFile(opts.TokenFile, []byte(token+"\n"), 0o600))
	check(os.WriteFile(opts.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return opts
}

func served() files {
	return with(busyNode, func(n *node) { n.version = "v1.34.3" }).files().put("configz.json", object{"kubeletconfig": object{
		"cpuManagerPolicy": "static", "memoryManagerPolicy": "Static", "reservedSystemCPUs": "0-1", "topologyManagerPolicy": "restricted",
	}})
}

func TestConfigzOutranksTheFile(t *testing.T) {
	h := startHost(t, served())
	s := expect(t, h.open(startServices(t, h)), "with credentials", allKnown)
	assertEqual(t, "source, policy, version and estimate", []any{"configz", "restricted", "v1.34.3", (*headroomv1.RequestBounds)(nil)},
		[]any{s.Kubelet.Policy.Source, s.Kubelet.Policy.TopologyManagerPolicy, s.Kubelet.Version, s.Pods[0].RequestBounds})
}

func TestRefusedCredentialsLeaveTheFiles(t *testing.T) {
	h := startHost(t, served())
	opts := startServices(t, h)
	opts.TokenFile = ""
	s := expect(t, h.open(opts), "without a token", account{"failed": "configz node pods", "cpus": allKnown["cpus"]})
	assertEqual(t, "source", "file", s.Kubelet.Policy.Source)
	assertContains(t, sourceNamed(s, "pods").Message, "403 Forbidden (is there a token")
}

func TestKubeletsCertificateIsCheckedUnlessToldNotTo(t *testing.T) {
	h := startHost(t, served())
	opts := startServices(t, h)
	opts.CAFile = ""
	expect(t, h.open(opts), "untrusted", account{"failed": "configz node pods"})
	opts.InsecureKubeletTLS = true
	expect(t, h.open(opts), "only the API server's is checked", account{"failed": "node"})
}

func TestKubeletInAnotherFolder(t *testing.T) {
	h := startHost(t, busyNode.files().put("root/proc/7/comm", "kubelet\n").
		put("root/proc/7/cmdline", "kubelet\x00--root-dir\x00/data/k\x00--config=/data/k/config.yaml\x00--hostname-override=Big\x00"))
	check(os.Mkdir(h.path("root/data"), 0o755))
	check(os.Rename(h.path(kubeletDir), h.path("root/data/k")))
	// The Device Manager ignores --root-dir.
	check(os.Mkdir(h.path(kubeletDir), 0o755))
	check(os.Rename(h.path("root/data/k/device-plugins"), h.path(kubeletDir+"device-plugins")))
	assertEqual(t, "name", "big", expect(t, h.open(collector.Options{}), "found by its flags", allKnown).Name)

	check(os.RemoveAll(h.path("root/proc")))
	expect(t, h.open(collector.Options{KubeletDir: "/data/k"}), "named", allKnown)
	check(os.Rename(h.path(kubeletDir+"device-plugins"), h.path("root/data/k/device-plugins")))
	check(os.Remove(h.path(kubeletDir)))
	check(os.Symlink("/data/k", h.path("root/var/lib/kubelet")))
	expect(t, h.open(collector.Options{}), "behind an absolute link", allKnown)
}

func TestBadOptions(t *testing.T) {
	root := startHost(t, machine()).path("root")
	for want, opts := range map[string]collector.Options{
		"not the root of a Linux host":  {Root: t.TempDir()},
		"the kubelet's URL: not of the": {Root: root, KubeletURL: "localhost:10250"},
		"no user or password":           {Root: root, APIServerURL: "https://me:hunter2@localhost"},
		"token file: open":              {Root: root, KubeletURL: "https://localhost", TokenFile: root + "/none"},
		"declared resources":            {Root: root, Resources: []string{"ports:[9-1]"}},
	} {
		_, err := collector.OpenHost(opts)
		assertBadInput(t, err, want)
	}
}
