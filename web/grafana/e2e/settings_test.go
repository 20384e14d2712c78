package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const token = "a-token-of-some-length"

// serveGuarded runs an aggregator with TLS and tokens.
func serveGuarded(t *testing.T) (address, ca string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	var flags []string
	for flag, content := range map[string][]byte{
		"tls-cert-file": certificate,
		"tls-key-file":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		"token-file":    fmt.Appendf(nil, "tokens: [{name: grafana, role: reader, token: %s}, {name: a, role: node, token: node-%[1]s}]", token),
	} {
		path := filepath.Join(t.TempDir(), flag)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		flags = append(flags, "--"+flag, path)
	}
	return strings.Replace(serve(t, flags...).url, "http", "https", 1), string(certificate)
}

// ingress has an aggregator under one path, and mistakes under others.
func ingress(t *testing.T, target string) string {
	routes := http.NewServeMux()
	routes.Handle("/headroom/", http.StripPrefix("/headroom", httputil.NewSingleHostReverseProxy(must(url.Parse(target)))))
	routes.Handle("/moved/", http.RedirectHandler(target, http.StatusFound))
	routes.HandleFunc("/other/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	front := httptest.NewServer(routes)
	t.Cleanup(front.Close)
	return front.URL
}

func TestSettings(t *testing.T) {
	server, p := serve(t), launch(t)
	guarded, ca := serveGuarded(t)
	front := ingress(t, server.url)
	expect := func(name string, source plugin, fault string) {
		const query = `{"queryType": "fits", "cpu": "1", "memory": "1Gi"}`
		ok, message := source.health(t)
		err := source.ask(t, query)[query].Error
		if ok != (fault == "") || ok != (err == nil) || !strings.Contains(message, fault) || !strings.Contains(fmt.Sprint(err), fault) {
			t.Errorf("%s: health is %t, %q, and the query gives %v; want %q", name, ok, message, err, fault)
		}
		if strings.Contains(fmt.Sprint(message, err), token) {
			t.Errorf("%s shows the token: %s, %v", name, message, err)
		}
	}
	for name, c := range map[string]struct{ url, token, ca, fault string }{
		"plain":               {url: server.url + "/"},
		"TLS and a token":     {guarded, token + "\n", ca, ""},
		"under a path":        {url: front + "/headroom"},
		"a node's token":      {guarded, "node-" + token, ca, "role reader"},
		"no token":            {guarded, "", ca, "role reader"},
		"another token":       {guarded, token + "2", ca, "role reader"},
		"a token of 2 lines":  {guarded, token + "\nX-Role: admin", ca, "invalid header"},
		"an unknown CA":       {guarded, token, "", "certificate"},
		"a CA that is no PEM": {guarded, token, "text", "CA PEM"},
		"a redirect":          {front + "/moved", token, ca, "302 Found"},
		"another program":     {front + "/other", token, ca, "does not answer as Headroom does"},
		"no URL":              {fault: "URL: give"},
		"no scheme":           {url: strings.TrimPrefix(server.url, "http://"), fault: "URL: give"},
		"a token in the URL":  {url: strings.Replace(server.url, "//", "//grafana:"+token+"@", 1), fault: "without credentials"},
	} {
		expect(name, p.at(c.url, map[string]string{"token": c.token, "tlsCACert": c.ca}), c.fault)
	}
	server.stop()
	expect("stopped", p.at(server.url, nil), "cannot reach Headroom")
}
