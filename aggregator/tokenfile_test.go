package aggregator_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator"
)

func TestTokenFileErrorGivesItsLineAndNoToken(t *testing.T) {
	const start = "# Callers.\ntokens:\n  - {name: ann, role: admin, token: SECRET-0123456789}\n"
	for name, c := range map[string]struct{ text, want string }{
		"a short token":         {start + "  - name: bob\n    role: reader\n    token: SECRET\n", "line 6: a token must be at least 16"},
		"an unknown role":       {start + "  - name: bob\n    role: SECRET\n    token: SECRET-abcdefghij\n", "line 5: the role must be"},
		"an empty role":         {start + "  - name: bob\n    role:\n", "line 5: the role must be"},
		"no name":               {start + "  - role: reader\n    token: SECRET-abcdefghij\n", "line 4: the name must be"},
		"no token":              {start + "  - {name: bob, role: reader}\n", "line 4: give either token or sha256"},
		"a bad digest":          {start + "  - name: bob\n    role: reader\n    sha256: SECRET\n", "line 6: sha256 must be"},
		"a token twice":         {start + "  - {name: bob, role: reader, token: SECRET-0123456789}\n", "line 4: line 3 has the same token"},
		"a token of other.yaml": {start + "  - {name: bob, role: reader, token: SECRET-of-the-other}\n", "line 4: an earlier file has the same token"},
		"an unknown field":      {start + "  - name: bob\n    SECRET-abcdefghij: reader\n", "line 5: an entry has only"},
		"a field twice":         {start + "  - name: bob\n    name: SECRET\n", "line 5: a key is repeated"},
		"a list as a token":     {start + "  - name: bob\n    token: [SECRET]\n", "line 5: token must be text"},
		"a bare token":          {start + "  - SECRET-abcdefghij\n", "line 4: an entry must be"},
		"another top key":       {start + "SECRET: []\n", "line 4: the file must be of the form"},
		"a second document":     {start + "---\ntokens: []\n", "line 5: a second document"},
		"a tab":                 {start + "\t- {name: SECRET}\n", "line 4: this is not YAML"},
		"an open quote":         {start + "  - name: bob\n    token: \"SECRET\n", "line 5: this is not YAML"},
		"a star before a token": {start + "  - name: bob\n    token: *SECRET-abcdefghij\n", "line 5: this is not YAML"},
		"a bad first line":      {"tokens: SECRET: x\n", "line 1: this is not YAML"},
		"a control character":   {start + "  - name: SECRET\x01\n", "line 4: this is not YAML"},
		"CRLF line ends":        {strings.ReplaceAll(start+"  - {name: bob}\n", "\n", "\r\n"), "line 4: "},
		"an empty file":         {"", "line 1: the file must be of the form"},
	} {
		t.Run(name, func(t *testing.T) {
			other := filepath.Join(t.TempDir(), "other.yaml")
			file := filepath.Join(t.TempDir(), "tokens.yaml")
			err := errors.Join(
				os.WriteFile(other, []byte("tokens: [{name: eve, role: reader, token: SECRET-of-the-other}]"), 0o600),
				os.WriteFile(file, []byte(c.text), 0o600),
			)
			if err != nil {
				t.Fatal(err)
			}
			err = quiet().Serve(t.Context(), aggregator.ServeConfig{Access: aggregator.AccessConfig{TokenFiles: []string{other, file}}})
			if !errors.Is(err, aggregator.ErrBadInput) || !strings.Contains(err.Error(), file+": "+c.want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
