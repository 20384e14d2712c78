package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFolderMayHaveFilesWithoutObjects(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"empty.yaml":    "",
		"comments.yaml": "\uFEFF---\r\n# Source: chart/templates/off.yaml\r\n\r\n--- # nothing\r\n",
		"web.yaml":      "# A comment\n" + runningWeb,
	} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := (&manifestFlags{paths: []string{folder}}).files()
	if want := []string{filepath.Join(folder, "web.yaml")}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
