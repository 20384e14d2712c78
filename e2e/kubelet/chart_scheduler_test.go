//go:build kubelet

package kubelet

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// kube-scheduler copies its extender's URL into logs and events, and logs its whole configuration at --v=2.
func TestChartPutsNoSecretInTheSchedulersConfiguration(t *testing.T) {
	r := release{theCluster(t), "headroom-scheduler-files"}
	r.createNamespace(t)
	const values = "{exporter: {enabled: false}, aggregator: {replicas: 0}, extender: {enabled: true}}"
	r.install(t, values)
	t.Cleanup(func() { r.uninstall(t) })
	files := r.secret(t, r.name+"-scheduler")
	tokens := r.secret(t, r.name+"-tokens")

	config := decode[struct {
		Extenders []struct{ URLPrefix string }
	}](t, string(files["config.yaml"]))
	address, err := url.Parse(config.Extenders[0].URLPrefix)
	check(t, err)
	if address.User != nil || address.RawQuery != "" {
		t.Fatalf("the extender's URL has a credential: %s", address.Redacted())
	}
	wantNoSecretIn(t, string(files["config.yaml"]), files["tls.key"], tokens["scheduler"])

	// This is the step that the changelog gives for a token that has been in the scheduler's log.
	removeToken := []byte(`{"data": {"scheduler": null}}`)
	_, err = r.Client.CoreV1().Secrets(r.name).Patch(t.Context(), r.name+"-tokens", types.MergePatchType, removeToken, metav1.PatchOptions{})
	check(t, err)
	r.install(t, values)
	upgraded := r.secret(t, r.name+"-tokens")
	if len(upgraded["scheduler"]) == 0 || bytes.Contains(upgraded["tokens.yaml"], tokens["scheduler"]) {
		t.Error("the upgrade did not replace the scheduler's token")
	}
	if !bytes.Equal(upgraded["admin"], tokens["admin"]) {
		t.Error("the upgrade replaced the admin's token")
	}
	if !bytes.Equal(r.secret(t, r.name+"-scheduler")["tls.key"], files["tls.key"]) {
		t.Error("the upgrade replaced the scheduler's key")
	}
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
