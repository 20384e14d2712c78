package access

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzTokenFile(f *testing.F) {
	const secret = "SECRETSECRETSECRET"
	examples := []string{
		"tokens:\n- {name: grafana, role: reader, token: " + secret + "}\n- name: '*'\n  role: node\n  token: \"" + secret + "2\"\n",
		`{"tokens": [{"name": "a", "role": "admin", "sha256": "` + strings.Repeat("0f", sha256.Size) + `"}]}`,
	}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, text string) {
		all, err := parseTokens("f", []byte(text))
		if err != nil && (all != nil || !strings.HasPrefix(err.Error(), "f: ") || strings.Contains(err.Error(), "SECRET")) {
			t.Fatalf("got %v with %q", all, err)
		}
		for digest, caller := range all {
			if caller.Role == 0 || caller.Anonymous || checkName(caller.Name) != nil || digest == sha256.Sum256(nil) {
				t.Fatalf("got %+v", caller)
			}
		}
	})
}
