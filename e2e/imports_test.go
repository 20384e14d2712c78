package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/e2e/internal/programs"
)

const module = "github.com/headroom/headroom/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-tags", "kubelet,bench,faults,nvml"}, args...)...)
	cmd.Dir = programs.Root()
	output, err := cmd.Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

// ownImports maps each package to those of this module that it imports, both without the module's path.
func ownImports(t *testing.T, fields string) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	for _, line := range goList(t, "-f", "{{.ImportPath}} "+fields, "./...") {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		imports[importer] = nil
		for _, path := range paths[1:] {
			if own, ok := strings.CutPrefix(path, module); ok {
				imports[importer] = append(imports[importer], own)
			}
		}
	}
	return imports
}

func TestFoldersImportOnlyWhatTheyMay(t *testing.T) {
	mayImport := map[string][]string{
		"proto":      {},
		"internal":   {"proto"},
		"collector":  {"proto", "internal"},
		"exporter":   {"proto", "internal", "collector"},
		"aggregator": {"proto", "internal"},
		"web":        {"proto", "internal"},
		"deploy":     {},
		"cmd":        {"proto", "internal", "collector", "exporter", "aggregator", "web"},
		"e2e":        {"proto", "internal", "collector", "exporter", "aggregator", "web"},
	}
	top := func(path string) string { return strings.Split(path, "/")[0] }
	for importer, imports := range ownImports(t, `{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`) {
		allowed, known := mayImport[top(importer)]
		if !known {
			t.Errorf("%s is in a folder that has no rule", importer)
		}
		for _, path := range imports {
			if top(path) != top(importer) && !slices.Contains(allowed, top(path)) {
				t.Errorf("%s imports %s", importer, path)
			}
		}
	}
}

func TestAggregatorLayersImportDownwards(t *testing.T) {
	layers := []string{"model", "state", "decision", "service", "edge"}
	layerOf := func(path string) (layer int, inside bool) {
		rest, inside := strings.CutPrefix(path, "aggregator/internal/")
		folder, _, _ := strings.Cut(rest, "/")
		return slices.Index(layers, folder), inside
	}
	for importer, imports := range ownImports(t, `{{join .Imports " "}}`) {
		layer, inside := layerOf(importer)
		if !inside {
			continue
		}
		if layer < 0 {
			t.Errorf("%s is in no layer", importer)
		}
		for _, path := range imports {
			if other, inside := layerOf(path); inside && other > layer {
				t.Errorf("%s imports %s, which is above it", importer, path)
			}
		}
	}
}

func TestOnlyTheAggregatorsEdgeImportsProtobuf(t *testing.T) {
	for _, layer := range []string{"model", "state", "decision", "service"} {
		for _, path := range goList(t, "-f", `{{join .Imports "\n"}}`, "./aggregator/internal/"+layer+"/...") {
			if strings.HasPrefix(path, module+"proto/") || strings.HasPrefix(path, "google.golang.org/") {
				t.Errorf("a package of layer %s imports %s", layer, path)
			}
		}
	}
}

func TestExporterLinksNeitherClientGoNorPgx(t *testing.T) {
	for _, path := range goList(t, "-deps", "./cmd/headroom-exporter") {
		if strings.HasPrefix(path, "k8s.io/client-go") || strings.HasPrefix(path, "github.com/jackc/") {
			t.Errorf("the exporter links %s", path)
		}
	}
}
