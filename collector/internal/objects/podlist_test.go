package objects

import (
	"fmt"
	"strings"
	"testing"
)

func podJSON(uid, phase string) string {
	return fmt.Sprintf(`{"metadata": {"name": "web", "uid": %q}, "status": {"phase": %q}}`, uid, phase)
}

func listJSON(pods ...string) string {
	return `{"kind": "PodList", "items": [` + strings.Join(pods, ",") + `]}`
}

func mustParse(t testing.TB, parser *PodListParser, text string) []*Pod {
	t.Helper()
	pods, err := parser.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return pods.Items
}

func TestParserDecodesOnlyChangedPods(t *testing.T) {
	var parser PodListParser
	before := mustParse(t, &parser, listJSON(podJSON("a", "Running"), podJSON("b", "Pending"), podJSON("c", "Running")))
	after := mustParse(t, &parser, listJSON(podJSON("b", "Running"), podJSON("a", "Running")))
	if len(after) != 2 {
		t.Fatalf("got %d pods, want 2", len(after))
	}
	if after[0] != before[0] {
		t.Error("the unchanged pod was decoded again, or is not first")
	}
	if !after[1].Running() || before[1].Running() {
		t.Errorf("the changed pod went from %s to %s", before[1].Status.Phase, after[1].Status.Phase)
	}
	if again := mustParse(t, &parser, listJSON(podJSON("c", "Running"))); again[0] == before[2] {
		t.Error("the parser kept a pod that had left the list")
	}
}

func TestParserRefusesEveryListThatIsCutShort(t *testing.T) {
	var parser PodListParser
	whole := listJSON(podJSON("a", "Running"), podJSON("b", "Running"))
	mustParse(t, &parser, whole)
	for length := range len(whole) {
		if _, err := parser.Parse(strings.NewReader(whole[:length])); err == nil {
			t.Errorf("accepted %s", whole[:length])
		}
	}
}

func TestParserAcceptsAKubeletWithoutPods(t *testing.T) {
	if pods := mustParse(t, new(PodListParser), `{"items": null}`); len(pods) != 0 {
		t.Errorf("got %d pods", len(pods))
	}
}

func BenchmarkParseUnchangedPods(b *testing.B) {
	var pods []string
	for i := range 110 {
		pods = append(pods, podJSON(fmt.Sprint(i), strings.Repeat("x", 8000)))
	}
	text := listJSON(pods...)
	var parser PodListParser
	b.ReportAllocs()
	for b.Loop() {
		mustParse(b, &parser, text)
	}
}
