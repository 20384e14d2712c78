package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

const token = "a-token-of-some-length"

// guard puts TLS and a token before an aggregator, under a path, as an ingress may.
func guard(t *testing.T, target string) (address, ca string) {
	proxy, routes := httputil.NewSingleHostReverseProxy(must(url.Parse(target))), http.NewServeMux()
	routes.Handle("/headroom/", http.StripPrefix("/headroom", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" && r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, `{"code": 16, "message": "bad token"}`, http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	})))
	routes.Handle("/moved/", http.RedirectHandler(target, http.StatusFound))
	routes.HandleFunc("/other/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	front := httptest.NewUnstartedServer(routes)
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}

func TestSettings(t *testing.T) {
	server, p := serve(t), launch(t)
	front, ca := guard(t, server.url)
	expect := func(name string, source plugin, fault string) {
		const query = `{"queryType": "variable"}`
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
		"TLS and a token":     {front + "/headroom", token + "\n", ca, ""},
		"no token":            {front + "/headroom", "", ca, "role reader"},
		"another token":       {front + "/headroom", token + "2", ca, "bad token"},
		"a token of 2 lines":  {front + "/headroom", token + "\nX-Role: admin", ca, "invalid header"},
		"an unknown CA":       {front + "/headroom", token, "", "certificate"},
		"a CA that is no PEM": {front + "/headroom", token, "text", "CA PEM"},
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
