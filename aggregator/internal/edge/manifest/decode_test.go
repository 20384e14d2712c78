package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/headroom/headroom/internal/seeded"
)

func decodeAll(r io.Reader) ([]Object, error) {
	var objects []Object
	err := Decode(r, "f", func(o Object) error {
		o.JSON = bytes.Clone(o.JSON)
		objects = append(objects, o)
		return nil
	})
	return objects, err
}

func names(objects []Object) string {
	var found []string
	for _, o := range objects {
		found = append(found, o.APIVersion+" "+o.Kind+" "+o.Name)
	}
	return strings.Join(found, ", ")
}

func wantBadInput(t *testing.T, err error, want string) {
	t.Helper()
	var bad *Error
	if !errors.As(err, &bad) || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want an Error with %q", err, want)
	}
}

func utf16(t *testing.T, order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestDecodeReadsEveryForm(t *testing.T) {
	const (
		a, b         = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n", "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n"
		jsonA, jsonB = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b"}}`
		two          = a + "---\n" + b
	)
	for name, text := range map[string]string{
		"documents":            two,
		"no last line end":     strings.TrimSpace(two),
		"empty documents":      "%YAML 1.1\n---\n# nothing\n---\n\n" + a + "...\n--- # next\n" + b + "---\nnull\n---\n",
		"CRLF":                 strings.ReplaceAll("# c\n"+two, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll("# c\n"+two, "\n", "\r"),
		"byte-order marks":     "\uFEFF" + a + "\uFEFF---\n" + b,
		"UTF-16":               utf16(t, unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(two, "\n", "\r\n")),
		"UTF-16 big-endian":    utf16(t, unicode.BigEndian, unicode.UseBOM, jsonA+jsonB),
		"Latin-1 comment":      a + "# caf\xe9\n---\n" + b,
		"indented":             "  " + strings.ReplaceAll(a, "\n", "\n  ") + "\n---\n" + b,
		"joined JSON":          jsonA + jsonB,
		"JSON lines":           jsonA + "\n" + jsonB + "\n",
		"JSON, then YAML":      jsonA + "\n---\n" + b,
		"JSON, trailing comma": "[" + jsonA + "," + jsonB + ",]",
		"typed JSON list":      `{"items":[{"metadata":{"name":"a"}},` + jsonB + `],"kind":"PodList","apiVersion":"v1"}`,
		"JSON among YAML":      "# c\n" + jsonA + "\n---\n" + b,
		"JSON array":           "[" + jsonA + "," + jsonB + "]",
		"YAML sequence":        "- " + jsonA + "\n- " + jsonB,
		"List":                 `{"apiVersion":"v1","items":[` + jsonA + "," + jsonB + `],"kind":"List"}`,
		"empty lists":          "kind: List\nitems: []\n---\nkind: PodList\nitems:\n---\n" + two,
		"list within a list":   `{"kind":"List","items":[` + jsonA + `,{"kind":"List","items":[` + jsonB + `]}]}`,
		"typed list":           "apiVersion: v1\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\nkind: PodList\n",
		"anchors among items":  "kind: List\nitems:\n- &pod\n  apiVersion: v1\n  kind: Pod\n  metadata: {name: a}\n- <<: *pod\n  metadata: {name: b}\n",
		"YAML in braces":       "---\n{apiVersion: v1, kind: Pod, # }\n note: it's, other: 'a''}', metadata: {name: a,},}\n---\n" + b,
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := decodeAll(iotest.OneByteReader(strings.NewReader(text)))
			if got, want := names(objects), "v1 Pod a, v1 Pod b"; err != nil || got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestDecodeNamesWhatIsWrong(t *testing.T) {
	bomb := "kind: Pod\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	mergeBomb := "kind: Pod\na0: &a0 {}\n"
	for i := 1; i < 20; i++ {
		aliases := strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9)
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, aliases)
		mergeBomb += fmt.Sprintf("a%d: &a%d {<<: [%s]}\n", i, i, aliases)
	}
	smallBomb := strings.Join(strings.Split(bomb, "\n")[:6], "\n") + "\n---\n"
	for name, c := range map[string]struct{ text, want string }{
		"YAML syntax":          {"kind: Pod\n---\nkind: Pod\nspec: a: b\n", "f: line 4: not valid YAML"},
		"tabs":                 {"kind: Pod\nspec:\n\ta: b\n", "never tabs"},
		"JSON syntax":          {"\n{\n\"kind\": \"Pod\"\n\"spec\": {}\n}", "f: line 4: not valid JSON"},
		"cut JSON":             {`{"kind": "List", "items": [{"kind": "Pod"}`, "line 1: a bracket is never closed"},
		"cut YAML list":        {"apiVersion: v1\nitems:\n- kind: Pod\n", "kind: missing from this list; is the file cut short?"},
		"no separator":         {"kind: Pod\nkind: Job\n", `line 2: the key "kind" is repeated; is a line of --- missing`},
		"no kind":              {"kind: Pod\n---\nspec: {}\n", "f: document 2: kind: missing"},
		"item without kind":    {"kind: List\nitems:\n- kind: Pod\n- spec: {}\n", "f: document 1, item 2: kind: missing"},
		"items not a list":     {"kind: List\nitems: 3\n", "items: must be a list"},
		"three lists":          {strings.Repeat(`{"kind":"List","items":[`, 3) + "]}]}]}", "item 1.1: lists are nested deeper"},
		"endless JSON values":  {`{"a":[` + strings.Repeat("1,", maxValues) + "1]}", "limit of a million values"},
		"endless YAML values":  {"a:\n" + strings.Repeat("- 1\n", maxValues), "limit of a million values"},
		"plain text":           {"hello", `"hello" is not an object`},
		"binary":               {"\x7fELF\x02\x01\x00\x00", "binary data"},
		"UTF-16 unmarked":      {utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, "kind: Pod"), "UTF-16 without a byte-order mark"},
		"UTF-16 unmarked JSON": {utf16(t, unicode.LittleEndian, unicode.IgnoreBOM, `{"kind":"Pod"}`), "UTF-16 without a byte-order mark"},
		"one page of a list":   {`{"items":[{"kind":"Pod"}],"kind":"List","metadata":{"continue":"x"}}`, "only one page"},
		"endless JSON object":  {`{"kind":"Pod","a":"` + strings.Repeat("x", maxObjectBytes), "limit of 32 MiB for one object"},
		"long YAML list":       {"items:\n" + strings.Repeat("- kind: Pod\n", maxValues), "kubectl get -o json"},
		"long list, kind last": {`{"items":[` + strings.Repeat("{},", maxValues), "its own apiVersion and kind before its items"},
		"numeric name":         {"kind: Pod\nmetadata: {name: 12}\n", "metadata.name: must be text in quotes, not 12"},
		"template":             {"kind: Pod\nmetadata:\n  name: {{ .Name }}\n", "not been rendered"},
		"alias bomb":           {bomb, "aliases expand"},
		"merge bomb":           {mergeBomb, "aliases expand"},
		"many small bombs":     {strings.Repeat(smallBomb, 100), "aliases expand"},
		"alias to itself":      {"kind: Pod\na: &a [*a]\n", "deeper than the limit of 100"},
		"deep JSON":            {`{"kind":"Pod","a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "deeper than the limit of 100"},
		"deep YAML":            {"kind: Pod\na:\n" + strings.Repeat("- ", 100) + "x", "deeper than the limit of 100"},
		"very deep YAML":       {"kind: Pod\na: " + strings.Repeat("[", 100_000), "deeper than the limit of 100"},
		"one endless object":   {"kind: Pod\na: " + strings.Repeat("x", maxObjectBytes), "limit of 32 MiB for one YAML document"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := decodeAll(strings.NewReader(c.text))
			wantBadInput(t, err, c.want)
		})
	}
}

func TestDecodeAllowsTheDeepestNesting(t *testing.T) {
	nested := strings.Repeat("[", 99) + strings.Repeat("]", 99)
	objects, err := decodeAll(strings.NewReader(`{"kind":"Pod","a":` + nested + "}\n---\nkind: Pod\na: " + nested))
	if len(objects) != 2 || err != nil {
		t.Errorf("got %d objects, %v", len(objects), err)
	}
}

func TestObjectWithItemsIsNoList(t *testing.T) {
	for _, text := range []string{`{"items":["a",{"b":1}],"kind":"Menu"}`, `{"kind":"Menu","items":[{"kind":"Dish"}]}`} {
		objects, err := decodeAll(strings.NewReader(text))
		if err != nil || len(objects) != 1 || string(objects[0].JSON) != text {
			t.Errorf("%s: got %s, %v", text, objects, err)
		}
	}
}

func TestOtherErrorsAreNotBadInput(t *testing.T) {
	failure := errors.New("failure")
	for _, start := range []string{"", "kind: Pod\n", `{"kind":`} {
		_, err := decodeAll(io.MultiReader(strings.NewReader(start), iotest.ErrReader(failure)))
		if !errors.Is(err, failure) || err.Error() != "read f: failure" {
			t.Errorf("a read that fails after %q: got %v", start, err)
		}
	}
	err := Decode(strings.NewReader("kind: Pod"), "f", func(Object) error { return failure })
	if !errors.Is(err, failure) || err.Error() != "failure" {
		t.Errorf("the caller's error: got %v", err)
	}
}

const longListItems = 250

// longList has items with text that looks like the end of an item or a document.
func longList(t *testing.T, kind, itemKind string) map[string]string {
	t.Helper()
	var items []any
	for i := range longListItems {
		item := map[string]any{
			"metadata": map[string]any{"name": fmt.Sprint("p", i)},
			"items":    []any{"a", "b"},
			"script":   "- \"}],\n---\nitems:\n- x: &y \\\n" + strings.Repeat("x", 4000),
		}
		if itemKind != "" {
			item["apiVersion"] = "v1"
			item["kind"] = itemKind
		}
		items = append(items, item)
	}
	list := map[string]any{"apiVersion": "v1", "items": items, "kind": kind}
	indented, err := json.MarshalIndent(list, "", "    ")
	if err != nil {
		t.Fatal(err)
	}
	block, err := yaml.Marshal(list)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{"JSON": string(indented), "one line": string(encodeTree(list)), "YAML": string(block)}
}

func wantLongList(t *testing.T, objects []Object, err error) {
	t.Helper()
	if len(objects) != longListItems || err != nil {
		t.Fatalf("got %d objects, %v", len(objects), err)
	}
	for i, o := range objects {
		if want := fmt.Sprintf("f: document 1, item %d (Pod p%d)", i+1, i); o.Place != want || o.APIVersion != "v1" || !json.Valid(o.JSON) {
			t.Fatalf("got %q in %q, want %q in v1", o.Place, o.APIVersion, want)
		}
	}
}

func TestLongLists(t *testing.T) {
	for form, text := range longList(t, "List", "Pod") {
		t.Run(form, func(t *testing.T) {
			objects, err := decodeAll(strings.NewReader(text))
			wantLongList(t, objects, err)
		})
	}
}

func TestJSONListsAreStreamed(t *testing.T) {
	const count = 600
	padding := `"a": "` + strings.Repeat("x", 64<<10) + `"}`
	for name, c := range map[string]struct{ start, item, end string }{
		"kubectl's List": {`{"apiVersion": "v1", "items": [`, `{"kind": "Pod", ` + padding, `], "kind": "List"}`},
		"a typed list":   {`{"kind": "PodList", "apiVersion": "v1", "items": [`, `{` + padding, `]}`},
		"an array":       {`[`, `{"kind": "Pod", ` + padding, `]`},
	} {
		t.Run(name, func(t *testing.T) {
			text := c.start + strings.Repeat(c.item+",\n", count-1) + c.item + c.end
			in := strings.NewReader(text)
			seen := 0
			err := Decode(in, "f", func(Object) error {
				seen++
				if ahead := len(text) - in.Len() - seen*len(c.item); ahead > MaxRequestBytes+1<<20 {
					return fmt.Errorf("at item %d, %d bytes have been read ahead", seen, ahead)
				}
				return nil
			})
			if seen != count || err != nil {
				t.Errorf("got %d objects, %v", seen, err)
			}
			_, err = decodeAll(strings.NewReader(c.start + strings.Repeat(c.item+",\n", 200) + "{x\n\n" + c.end))
			wantBadInput(t, err, "f: line 201: not valid JSON")
		})
	}
}

func TestLongTypedListWhoseKindComesLast(t *testing.T) {
	for form, text := range longList(t, "PodList", "") {
		t.Run(form, func(t *testing.T) {
			objects, err := decodeAll(strings.NewReader(text))
			wantLongList(t, objects, err)
		})
	}
}

func TestLongListKeepsItsAnchors(t *testing.T) {
	text := longList(t, "List", "Pod")["YAML"]
	text = strings.ReplaceAll(text, "  kind: Pod\n", "  kind: *k\n")
	objects, err := decodeAll(strings.NewReader(strings.Replace(text, "*k", "&k Pod", 1)))
	wantLongList(t, objects, err)
}

func TestSyntaxErrorsInLongListsGiveTheLine(t *testing.T) {
	lists := longList(t, "List", "Pod")
	for form, broken := range map[string]string{
		"YAML": strings.Replace(lists["YAML"], "name: p240", "name: p240: x", 1),
		"JSON": strings.Replace(lists["JSON"], `"p240"`, `"p240" "x"`, 1),
	} {
		before, _, _ := strings.Cut(broken, "p240")
		_, err := decodeAll(strings.NewReader(broken))
		wantBadInput(t, err, fmt.Sprintf("line %d: not valid %s", strings.Count(before, "\n")+1, form))
	}
}

func TestAnyTextSurvivesInYAMLAndJSON(t *testing.T) {
	pieces := []string{"---", "...", "\n", " ", "- ", "#", `"`, "'", `\`, "{", "}", "[", "]", ",", ": ", "é", "a", "1", "true", "&a", "*a"}
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(parts []string) string { return strings.Join(parts, "") })
	seeded.Check(t, func(t *rapid.T) {
		want := rapid.MapOfN(text, text, 1, 4).Draw(t, "annotations")
		pod := corev1.Pod{}
		pod.Kind = "Pod"
		pod.Annotations = want
		block, err := yaml.Marshal(pod)
		if err != nil {
			t.Skip(err)
		}
		objects, err := decodeAll(strings.NewReader(fmt.Sprintf("%s\n---\n%s", encodeTree(pod), block)))
		if len(objects) != 2 || err != nil {
			t.Fatalf("got %d objects, %v", len(objects), err)
		}
		for _, o := range objects {
			var got corev1.Pod
			if err := o.Into(&got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got.Annotations); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestIntoNamesTheField(t *testing.T) {
	for status, want := range map[string]string{
		`{"allocatable": {"cpu": "many"}}`:                        `f: document 1 (Node n): status.allocatable.cpu: "many" is not a quantity`,
		`{"allocatable": {"cpu": "1e-999999999"}}`:                "status.allocatable.cpu: 1e-999999999 is out of range",
		`{"allocatable": {"cpu": 1E+999999999}}`:                  "status.allocatable.cpu: 1E+999999999 is out of range",
		`{"capacity": {"cpu": "1\u0065-999999999"}}`:              "status.capacity.cpu: 1e-999999999 is out of range",
		`{"capacity": {"a": "` + strings.Repeat("9", 1e6) + `"}}`: "... is out of range",
		`{"conditions": [{}, {"status": true}]}`:                  "status.conditions[1].status: must be text in quotes, not true",
		`{"conditions": {}}`:                                      "status.conditions: must be a list, not a mapping",
		`{"conditions": [{"lastHeartbeatTime": "noon"}]}`:         "status.conditions[0].lastHeartbeatTime: parsing time",
	} {
		err := Decode(strings.NewReader(`{"kind": "Node", "metadata": {"name": "n"}, "status": `+status+"}"), "f",
			func(o Object) error { return o.Into(&corev1.Node{}) })
		wantBadInput(t, err, want)
	}
}

func TestIntoIsLenient(t *testing.T) {
	for _, text := range []string{
		"kind: Node\nmetadata: {uid: '1e999'}\nnews: 1\nspec: {unschedulable: yes}\nstatus: {allocatable: {cpu: 1.5}}",
		`{"kind": "Node", "spec": {"unschedulable": true}, "status": {"allocatable": {"cpu": "1e-999999999", "cpu": 1.5}}}`,
	} {
		var node corev1.Node
		err := Decode(strings.NewReader(text), "f", func(o Object) error { return o.Into(&node) })
		if err != nil || !node.Spec.Unschedulable || node.Status.Allocatable.Cpu().String() != "1500m" {
			t.Errorf("%s: got %v, %v", text, node, err)
		}
	}
}
