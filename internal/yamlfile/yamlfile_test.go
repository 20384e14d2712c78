package yamlfile

import (
	"slices"
	"strings"
	"testing"
)

func rootLines(text string) ([]int, error) {
	var lines []int
	for root, err := range Documents([]byte(text)) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, root.Line)
	}
	return lines, nil
}

func TestEmptyDocumentsAreSkipped(t *testing.T) {
	got, err := rootLines("---\n# nothing\n---\na: 1\n---\nnull\n---\n- b\n---\n")
	if !slices.Equal(got, []int{4, 8}) || err != nil {
		t.Errorf("got documents on lines %v, %v", got, err)
	}
}

func TestSyntaxErrorsGiveLineAndCause(t *testing.T) {
	long := "#" + strings.Repeat("x", maxSearchedBytes) + "\n"
	for text, want := range map[string]string{
		"a: b: c\n":                   "line 1: not valid YAML: mapping values",
		"a: 1\n---\nb: 1\nc: *d\ne:":  "line 4: not valid YAML: unknown anchor",
		"a:\n  b: 1\n  c: 2\n d: 3\n": "line 4: not valid YAML",
		"a:\n\tb: 1\n":                "line 2 is indented with a tab",
		"```yaml\na: 1\n":             "line 1 is a Markdown fence",
		"a: 1\n{{- if .b }}\nb: 1\n":  TemplateHint,
		long + "a: 1\nb: c: d\n":      "line 3: not valid YAML",
	} {
		_, err := rootLines(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
