package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func gangsOn(lists ...string) (gangs []*headroomv1.GangAdvice) {
	for _, nodes := range lists {
		gangs = append(gangs, &headroomv1.GangAdvice{Name: "g\nforged", Nodes: strings.Split(nodes, "|")})
	}
	return gangs
}

func TestHostfile(t *testing.T) {
	for want, gangs := range map[string][]*headroomv1.GangAdvice{
		"b slots=2\na.lan slots=1\n": gangsOn("b|b|a.lan"),
		"b\na\nb\n":                  gangsOn("b|a|b"),
		"# gang g\\nforged\na slots=1\n# gang g\\nforged\nb slots=1\n": gangsOn("a", "b"),
	} {
		if got, err := Hostfile(gangs); err != nil || got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	for _, name := range []string{"-oProxyCommand", "a slots=9", "a\nb", "a\n", "#a", "a;b", ""} {
		if got, err := Hostfile(gangsOn("ok|" + name)); err == nil {
			t.Errorf("%q: got %q", name, got)
		}
	}
}

func TestAffinityIsPartOfAPodWhateverTheNames(t *testing.T) {
	names := []string{"123", "no", "a\"]}]\nhostNetwork: true", "é\x1b\u202e#"}
	var spec corev1.PodSpec
	if err := yaml.UnmarshalStrict([]byte(Affinity(gangsOn("123|"+strings.Join(names, "|")))), &spec); err != nil {
		t.Fatal(err)
	}
	want := &corev1.NodeSelector{}
	for _, name := range names {
		field := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
		want.NodeSelectorTerms = append(want.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{field}})
	}
	if diff := cmp.Diff(corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: want}}}, spec); diff != "" {
		t.Error(diff)
	}
}

func TestLargeGangTakesARowForEachNode(t *testing.T) {
	gang := &headroomv1.GangAdvice{Name: "g"}
	advice := &headroomv1.Advice{Gangs: []*headroomv1.GangAdvice{gang}}
	for rank := range int32(512) {
		node := fmt.Sprint("n", rank/8)
		gang.Nodes = append(gang.Nodes, node)
		advice.Placements = append(advice.Placements, &headroomv1.Placement{Gang: "g", Rank: rank, Node: node, Doubts: []*headroomv1.Doubt{{Message: "stale"}}})
	}
	got := Style{}.Advice(advice)
	if lines := strings.Count(got, "\n"); lines > 64+12 || !strings.Contains(got, "504-511  n63   8") || !strings.Contains(got, "n4 and 59 more: stale") {
		t.Errorf("%d lines:\n%s", lines, got)
	}
}

func TestLetters(t *testing.T) {
	for n, want := range map[int]string{0: "a", 25: "z", 26: "aa", 27: "ab", 702: "aaa"} {
		if got := letters(n); got != want {
			t.Errorf("letters(%d) = %s, want %s", n, got, want)
		}
	}
}
