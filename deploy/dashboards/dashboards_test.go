package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func rendered(t *testing.T) map[string][]byte {
	t.Helper()
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheChartHasWhatIsGenerated(t *testing.T) {
	files := rendered(t)
	for path, want := range files {
		if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v): run 'go generate ./deploy/dashboards'", path, err)
		}
	}
	if found, err := filepath.Glob(chartFiles + "/*dashboards/*"); len(found) != len(files) {
		t.Errorf("the chart has %q (%v), of which %d are generated", found, err, len(files))
	}
}

func TestPanelsTileTheGridAndUseOnlyWhatIsDeclared(t *testing.T) {
	for path, text := range rendered(t) {
		var d struct {
			Templating struct{ List []struct{ Name string } }
			Panels     []struct {
				ID                 int
				Title, Description string
				Datasource         struct{ Type, UID string }
				GridPos            struct{ X, Y, W, H int }
				Targets            []struct{ Expr string }
			}
		}
		if err := json.Unmarshal(text, &d); err != nil || len(d.Panels) == 0 {
			t.Fatal(path, err)
		}
		source := map[bool]string{true: pluginID, false: "prometheus"}[strings.Contains(path, "plugin-dashboards")]
		cells := map[[2]int]bool{}
		ids := map[int]bool{}
		bottom := 0
		for _, p := range d.Panels {
			if ids[p.ID] || p.Description == "" || len(p.Targets) == 0 || p.Datasource.UID != "${datasource}" || p.Datasource.Type != source {
				t.Errorf("%s: %+v", path, p)
			}
			ids[p.ID] = true
			bottom = max(bottom, p.GridPos.Y+p.GridPos.H)
			for i := range p.GridPos.W * p.GridPos.H {
				cell := [2]int{p.GridPos.X + i%p.GridPos.W, p.GridPos.Y + i/p.GridPos.W}
				if cells[cell] || cell[0] >= gridWidth {
					t.Fatalf("%s: %q overlaps a panel or the edge", path, p.Title)
				}
				cells[cell] = true
			}
			for _, target := range p.Targets {
				if selectors := strings.Count(target.Expr, "headroom_"); strings.Count(target.Expr, `{cluster=~"$cluster"`) < selectors || strings.Contains(target.Expr, "job") {
					t.Errorf("%s: %s ignores the cluster or names a job", path, target.Expr)
				}
			}
		}
		if len(cells) != gridWidth*bottom {
			t.Errorf("%s has gaps", path)
		}
		for _, use := range regexp.MustCompile(`\$\{?([a-z]\w*)`).FindAllSubmatch(text, -1) {
			if !slices.Contains(d.Templating.List, struct{ Name string }{string(use[1])}) {
				t.Errorf("%s has no variable %s", path, use[1])
			}
		}
	}
}
