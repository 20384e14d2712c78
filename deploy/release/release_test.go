package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestARegistryServesEachArchitectureItsOwnImage(t *testing.T) {
	server := httptest.NewServer(registry.New())
	defer server.Close()
	reference := strings.TrimPrefix(server.URL, "http://") + "/headroom:1"

	var pushed [2]strings.Builder
	for i := range pushed {
		folder := t.TempDir()
		var roots []string
		for _, architecture := range []string{"amd64", "arm64"} {
			root := filepath.Join(folder, "linux-"+architecture)
			check(t, os.Mkdir(root, 0o700))
			check(t, os.WriteFile(filepath.Join(root, "program"), []byte("for "+architecture), 0o600))
			roots = append(roots, root)
		}
		check(t, writeLayout(filepath.Join(folder, "layout"), "1", roots))
		check(t, push(filepath.Join(folder, "layout"), reference, &pushed[i]))
	}
	if pushed[0].String() != pushed[1].String() {
		t.Errorf("the same files gave %s and %s", &pushed[0], &pushed[1])
	}

	image, err := crane.Pull(strings.TrimSpace(pushed[0].String()), crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: "arm64"}))
	check(t, err)
	var files strings.Builder
	check(t, crane.Export(image, &files))
	if !strings.Contains(files.String(), "for arm64") {
		t.Error("the image for arm64 lacks its program")
	}
}

func TestSBOMListsTheLinkedModules(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	var text strings.Builder
	check(t, writeSBOM("1", []string{self}, strings.NewReader("example.com/more@v1.2.3\n"), &text))
	if !strings.Contains(text.String(), "pkg:golang/example.com/more@v1.2.3") {
		t.Errorf("the module from the list is missing:\n%s", text.String())
	}
	for _, want := range []string{`"bomFormat": "CycloneDX"`, "pkg:golang/stdlib@go1.", "pkg:golang/github.com/google/go-containerregistry@v"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is not in %s", want, &text)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
