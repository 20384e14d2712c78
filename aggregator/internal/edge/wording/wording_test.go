package wording

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// walkSource visits every syntax node of a package, apart from its tests.
func walkSource(t *testing.T, folder string, visit func(ast.Node)) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

// reasonsWithFields names a package's reasons that have a field. A reason embeds its kind, or has a method that returns it.
func reasonsWithFields(t *testing.T, folder string) []string {
	isReason := map[string]bool{}
	hasField := map[string]bool{}
	embeds := map[string][]string{}
	walkSource(t, folder, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Name.Name == "RefusalKind" || node.Name.Name == "DoubtKind" {
				isReason[node.Recv.List[0].Type.(*ast.Ident).Name] = true
			}
		case *ast.TypeSpec:
			structure, isStructure := node.Type.(*ast.StructType)
			if !isStructure {
				return
			}
			for _, field := range structure.Fields.List {
				embedded, isLocal := field.Type.(*ast.Ident)
				if field.Names != nil {
					hasField[node.Name.Name] = true
				} else if isLocal {
					embeds[node.Name.Name] = append(embeds[node.Name.Name], embedded.Name)
				}
			}
		}
	})
	var names []string
	for name := range hasField {
		embedsKind := slices.ContainsFunc(embeds[name], func(embedded string) bool { return isReason[embedded] })
		if isReason[name] || embedsKind {
			names = append(names, name)
		}
	}
	return names
}

// A reason without a sentence is worded from its type's name, which would leave out its fields.
func TestEveryReasonWithFieldsHasASentence(t *testing.T) {
	worded := map[string]bool{}
	walkSource(t, ".", func(node ast.Node) {
		clause, isClause := node.(*ast.CaseClause)
		if !isClause {
			return
		}
		for _, expression := range clause.List {
			if typeName, isSelector := expression.(*ast.SelectorExpr); isSelector {
				worded[typeName.Sel.Name] = true
			}
		}
	})
	for _, folder := range []string{"../../model/reason", "../../decision/placement/rules", "../../decision/queueing"} {
		reasons := reasonsWithFields(t, folder)
		if len(reasons) == 0 {
			t.Errorf("no reason was found in %s", folder)
		}
		for _, name := range reasons {
			if !worded[name] {
				t.Errorf("%s of %s has no sentence", name, folder)
			}
		}
	}
}

type NodeIsInMaintenance struct{}

func (NodeIsInMaintenance) RefusalKind() reason.RefusalKind { return reason.RefusedCordoned }

func TestRefusals(t *testing.T) {
	for want, refusal := range map[string]reason.Refusal{
		"node is in maintenance":                          {Cause: NodeIsInMaintenance{}},
		"host port 80 is taken":                           {Cause: rules.HostPortTaken{Port: 80}},
		"needs 14 CPUs on one NUMA node; the best has 12": {Cause: reason.TooFewOnNUMANodes{NUMANodes: 1}, Resource: "cpu", Need: 14000, Have: 12000},
	} {
		if got := Refusal(refusal, "the best"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
