//go:build kubelet

package kubelet

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// releasedChart has the credentials as the last release's chart rendered them, and none of its other objects.
var releasedChart = fstest.MapFS{
	"Chart.yaml": {Data: []byte("{apiVersion: v2, name: headroom, version: 0.0.1}")},
	"templates/all.yaml": {Data: []byte(`
{{- $name := .Release.Name }}{{ $host := print $name "." $name ".svc" }}{{ $ca := genCA "Headroom" 3650 }}
{{- $tls := genSignedCert $name nil (list $host (trimSuffix ".svc" $host) $name "localhost") 3650 $ca }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}-ca}, data: {ca.crt: {{ quote $ca.Cert }} }}
{{- range $suffix, $pair := dict "ca" $ca "tls" $tls }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-{{ $suffix }} }
type: kubernetes.io/tls
stringData: {tls.crt: {{ quote $pair.Cert }}, tls.key: {{ quote $pair.Key }} }
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-tokens}
stringData: {admin: {{ randAlphaNum 40 }}, reader: {{ randAlphaNum 40 }}, scheduler: {{ randAlphaNum 40 }} }
`)},
}

func TestChartKeepsItsCredentialsThroughUpgrades(t *testing.T) {
	s := startSite(t, "upgraded", singleNUMA)
	folder := t.TempDir()
	check(t, os.CopyFS(folder, releasedChart))
	if output, err := exec.Command("helm", "install", s.name, folder, "-n", s.name, "--kubeconfig", s.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	secrets := func() map[string]map[string][]byte {
		all := map[string]map[string][]byte{}
		for _, name := range []string{"ca", "tls", "tokens"} {
			all[name] = s.secret(t, s.name+"-"+name)
		}
		delete(all["tokens"], "tokens.yaml")
		return all
	}
	upgrade := func(values string) map[string]map[string][]byte {
		s.install(t, "exporter: {enabled: false}\npostgres: {enabled: false}\naggregator: {replicas: 0}\nextender: {enabled: true}\n"+values)
		return secrets()
	}

	released := secrets()
	if !cmp.Equal(released, upgrade("")) {
		t.Error("the upgrade replaced the authority, a token or the certificate")
	}
	schedulerFiles := s.secret(t, s.name+"-scheduler")
	wantNoCredentialInTheSchedulersConfiguration(t, schedulerFiles, released["tokens"]["scheduler"])

	// This is the step that the changelog gives for a token that has been in the scheduler's log.
	removeToken := []byte(`{"data": {"scheduler": null}}`)
	_, err := s.Client.CoreV1().Secrets(s.name).Patch(t.Context(), s.name+"-tokens", types.MergePatchType, removeToken, metav1.PatchOptions{})
	check(t, err)
	renamed := upgrade("tls: {extraNames: [headroom.example.com]}")
	check(t, verifyCertificate(released["ca"], renamed["tls"]))
	if token := renamed["tokens"]["scheduler"]; len(token) == 0 || bytes.Equal(token, released["tokens"]["scheduler"]) {
		t.Error("the upgrade did not replace the scheduler's token")
	}
	if !bytes.Equal(renamed["tokens"]["admin"], released["tokens"]["admin"]) || !cmp.Equal(schedulerFiles, s.secret(t, s.name+"-scheduler")) {
		t.Error("the upgrade replaced the admin's token or the scheduler's key")
	}

	check(t, s.Client.CoreV1().Secrets(s.name).Delete(t.Context(), s.name+"-ca", metav1.DeleteOptions{}))
	replaced := upgrade("tls: {extraNames: [headroom.example.com]}")
	check(t, verifyCertificate(replaced["ca"], replaced["tls"]))
	if verifyCertificate(released["ca"], replaced["tls"]) == nil {
		t.Error("the deleted authority is still in use")
	}
}

func verifyCertificate(authority, certificate map[string][]byte) error {
	pair, err := tls.X509KeyPair(certificate["tls.crt"], certificate["tls.key"])
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority["tls.crt"])
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "headroom.example.com"})
	return err
}

// kube-scheduler copies its extender's URL into logs and events, and logs its whole configuration at --v=2.
func wantNoCredentialInTheSchedulersConfiguration(t *testing.T, files map[string][]byte, token []byte) {
	t.Helper()
	config := decode[struct {
		Extenders []struct{ URLPrefix string }
	}](t, string(files["config.yaml"]))
	address, err := url.Parse(config.Extenders[0].URLPrefix)
	check(t, err)
	if address.User != nil || address.RawQuery != "" {
		t.Fatalf("the extender's URL has a credential: %s", address.Redacted())
	}
	wantNoSecretIn(t, string(files["config.yaml"]), files["tls.key"], token)
}

func wantNoSecretIn(t *testing.T, text string, secrets ...[]byte) {
	t.Helper()
	for i, secret := range secrets {
		if len(secret) == 0 {
			t.Fatalf("secret %d is empty", i)
		}
		if strings.Contains(text, string(secret)) || strings.Contains(text, base64.StdEncoding.EncodeToString(secret)) {
			t.Errorf("secret %d is in the text", i)
		}
	}
}
