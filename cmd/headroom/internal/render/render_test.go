package render

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/internal/golden"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// forEachCase reads every message in testdata. The start of a file's name gives its type.
func forEachCase(t *testing.T, test func(t *testing.T, name string, m proto.Message)) {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txtpb")
	if len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtpb")
		t.Run(name, func(t *testing.T) {
			kind, _, _ := strings.Cut(name, "-")
			m := map[string]proto.Message{
				"nodes": &headroomv1.ListNodesResponse{}, "node": &headroomv1.Node{}, "advice": &headroomv1.Advice{}, "fits": &headroomv1.Fits{},
				"topologies": &headroomv1.ListTopologiesResponse{}, "findings": &headroomv1.LintTopologiesResponse{},
				"distances": &headroomv1.Distances{}, "within": &headroomv1.DistancesWithin{},
			}[kind]
			source, err := os.ReadFile(path)
			if err == nil {
				err = prototext.Unmarshal(source, m)
			}
			if err != nil {
				t.Fatal(err)
			}
			test(t, name, m)
		})
	}
}

func draw(style Style, m proto.Message) string {
	switch m := m.(type) {
	case *headroomv1.ListNodesResponse:
		return style.Nodes(m.Nodes)
	case *headroomv1.Node:
		return style.Node(m)
	case *headroomv1.Advice:
		return style.Advice(m)
	case *headroomv1.ListTopologiesResponse:
		return style.Topologies(m)
	case *headroomv1.LintTopologiesResponse:
		return style.Findings(m)
	case *headroomv1.Distances:
		return style.Distances(m)
	case *headroomv1.DistancesWithin:
		return style.Within(m)
	default:
		return style.Fits(m.(*headroomv1.Fits))
	}
}

func TestGolden(t *testing.T) {
	forEachCase(t, func(t *testing.T, name string, m proto.Message) {
		golden.Compare(t, filepath.Join("testdata", name+".txt"), draw(Style{}, m))
	})
}

func TestColourChangesNoText(t *testing.T) {
	sequence := regexp.MustCompile(`\x1b\[\d+m`)
	forEachCase(t, func(t *testing.T, name string, m proto.Message) {
		coloured := draw(Style{Colour: true}, m)
		want := draw(Style{}, m)
		if diff := cmp.Diff(want, sequence.ReplaceAllString(coloured, "")); diff != "" || (coloured == want && name != "nodes-none") {
			t.Errorf("no colour, or other text: %s", diff)
		}
	})
}

// taint adds suffix to every string in m, apart from maps' keys.
func taint(t *testing.T, m proto.Message, suffix string) {
	t.Helper()
	err := protorange.Range(m.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		original, isText := last.Value.Interface().(string)
		if !isText {
			return nil
		}
		tainted := protoreflect.ValueOfString(original + suffix)
		parent := path.Index(-2).Value
		switch last.Step.Kind() {
		case protopath.FieldAccessStep:
			parent.Message().Set(last.Step.FieldDescriptor(), tainted)
		case protopath.ListIndexStep:
			parent.List().Set(last.Step.ListIndex(), tainted)
		default:
			parent.Map().Set(last.Step.MapIndex(), tainted)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	forEachCase(t, func(t *testing.T, _ string, m proto.Message) {
		taint(t, m, "\x1b]0;title\a\r\u009b2J\x7f\u202e\nforged")
		asJSON, err := JSON(m)
		if err != nil {
			t.Fatal(err)
		}
		asYAML, err := YAML(m)
		if err != nil {
			t.Fatal(err)
		}
		table := draw(Style{}, m)
		isControl := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
		if all := table + string(asJSON) + string(asYAML); strings.ContainsFunc(all, isControl) || strings.Contains(all, "\nforged") ||
			strings.Contains(table+string(asJSON), "\u202e") {
			t.Errorf("%q", all)
		}
		backToJSON, err := yaml.YAMLToJSON(asYAML)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range [][]byte{asJSON, backToJSON} {
			decoded := m.ProtoReflect().New().Interface()
			if err := protojson.Unmarshal(text, decoded); err != nil || !proto.Equal(m, decoded) {
				t.Errorf("the encoding changed the message: %v", err)
			}
		}
	})
}

func TestJSONHasEveryField(t *testing.T) {
	got, err := JSON(&headroomv1.Fits{Pods: []*headroomv1.PodFits{{Pod: "é<"}}})
	if err != nil {
		t.Fatal(err)
	}
	golden.Compare(t, "testdata/every-field.json", string(got))
}

func TestSize(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0", 1023: "1023", 1536: "1.5Ki", 1<<30 + 1<<28: "1.25Gi", 16_500_000_000: "15.4Gi", 250 << 30: "250Gi", 1<<63 - 1: "8Ei"} {
		if got := size(bytes); got != want {
			t.Errorf("size(%d) = %s, want %s", bytes, got, want)
		}
	}
}
