package configdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// readAlone reads a folder that has one file.
func readAlone(t *testing.T, name, text string) contents {
	folder := Folder{Path: t.TempDir()}
	if err := os.WriteFile(filepath.Join(folder.Path, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := folder.read()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEmptyFileIsBroken(t *testing.T) {
	for name, text := range map[string]string{"a.yaml": "", "a.json": "", "a.conf": "", "a.yml": " \r\n"} {
		if got := readAlone(t, name, text)[name].failure; !strings.Contains(got, "the file is empty") {
			t.Errorf("%s: got the failure %q", name, got)
		}
	}
}

func TestMisspelledExtensionIsBroken(t *testing.T) {
	for _, name := range []string{"a.ymal", "a.YMAL", "a.yam", "a.yaaml", "a.yanl", "a.ylm", "a.jsno", "a.jsn", "a.yaml "} {
		if got := readAlone(t, name, "{}")[name].failure; !strings.Contains(got, "looks like a misspelling") {
			t.Errorf("%s: got the failure %q", name, got)
		}
	}
}

func TestOtherFilesAreIgnored(t *testing.T) {
	for name := range strings.FieldsSeq("README.md OWNERS a.yaml.bak a.yaml.disabled a.yaml~ a.xml a.toml a.html a.js a.jsonl a.jsonnet") {
		if got := readAlone(t, name, ""); len(got) > 0 {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
