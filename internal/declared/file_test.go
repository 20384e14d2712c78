package declared

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

// manualExample is the YAML of the manual's page.
func manualExample(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/reference/declared-resources.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	return example
}

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	for text, want := range map[string]string{
		"# Zürich\nssd=3\n\nfpga:{a,b}\n": "ssd:3;fpga:{a,b}",
		manualExample(t): "bandwidth:2.5;ports:[100-200][300-300];fpga:{card0}@1 map[firmware:1.10 model:U250](memory:8@1;" +
			"region:{r0}@1 map[function:ipsec](memory:2@1);region:{r1}@1 map[function:compress](memory:4@1))",
	} {
		for name, save := range map[string]func(string) string{
			"clean":               strings.Clone,
			"no final line break": strings.TrimSpace,
			"byte-order mark":     func(s string) string { return "\ufeff" + s },
			"CRLF":                strings.NewReplacer("\n", "\r\n").Replace,
			"CR":                  strings.NewReplacer("\n", "\r").Replace,
			"UTF-16LE":            utf16(unicode.LittleEndian),
			"UTF-16BE":            utf16(unicode.BigEndian),
		} {
			if got, err := ParseFile("f", []byte(save(text))); err != nil || show(got) != want {
				t.Errorf("%s: got %s, %v; want %s", name, show(got), err, want)
			}
		}
	}
}

func TestParseFile(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "",
		"# nothing\n":               "",
		"resources:\n":              "",
		"---\nresources: []\n---\n": "",
		"resources:4":               "resources:4",
		`{"resources": [{"name": "a", "scalar": "1"}]}`:                                "a:1",
		"- {name: a, members: [010, no, 1e3]}\n---\n- {name: a, members: [x]}":         "a:{010,no,1e3,x}",
		"- {name: b, scalar: 1, numaNode: 0}\n- {name: b, scalar: 2, numaNode: 1}":     "b:1@0;b:2@1",
		"- {name: b, scalar: 1, numaNode: 0}\n- {name: b, scalar: 2}":                  "b:1@0;b:2",
		"- {name: a, scalar: 1, attributes: {site: Zürich <b>, empty: '', type: big}}": "a:1 map[empty: site:Zürich <b> type:big]",
		"- {name: c, scalar: 1, children: &parts [{name: r, members: [x]}]}\n" +
			"- {name: c, scalar: 1, children: *parts}": "c:1(r:{x});c:1(r:{x})",
	} {
		if got, err := ParseFile("f", []byte(text)); err != nil || show(got) != want {
			t.Errorf("%q: got %s, %v; want %s", text, show(got), err, want)
		}
	}
}

func TestParseFileNamesLineAndField(t *testing.T) {
	const head = "resources:\n- name: a\n  scalar: 1\n"
	for text, want := range map[string]string{
		"a:x":                                     `line 1: "a:x"`,
		"a:1\nb:{\xfc}":                           "line 2 is not UTF-8",
		"resource:\n- name: a":                    `line 1: unknown field "resource"; known: resources`,
		"a\x00:\x001\x00":                         "UTF-16 without a byte-order mark",
		"resources: 4":                            "line 1: resources: want a list",
		"resources:\n- a:1":                       "line 2: resources[0]: want fields",
		"resources:\n-\n":                         "line 2: resources[0]: the item is empty",
		"resources:\n- scalar: 1":                 "line 2: resources[0]: name is missing",
		"resources:\n- name: a":                   "line 2: resources[0]: a needs exactly one of scalar, members and ranges, and has 0",
		"resources:\n\t- name: a":                 "line 2 is indented with a tab",
		"```yaml\n" + head:                        "line 1 is a Markdown fence",
		"resources:\n- name:\u00a0a\n  scalar: 1": "line 2 has a no-break space",
		"// ours\n[]":                             `want a list, not "// ours []"`,
		head + "  numa: 0":                        `line 4: resources[0]: unknown field "numa"; known: name,`,
		head + "  type: big":                      "line 4: resources[0].type: only Mesos's JSON",
		head + "  scalar: 2":                      `line 4: resources[0]: field "scalar" appears twice`,
		head + "  members: [x]":                   "and has 2",
		head + "  members: x":                     "line 4: resources[0].members: want a list",
		head + "  ranges: [[1, 2]]":               "line 4: resources[0].ranges[0]: want a single value",
		head + "  numaNode: -1":                   `line 4: resources[0].numaNode: "-1" is not a number from 0 to 1023`,
		head + "  numaNode: 1024":                 "is not a number from 0 to 1023",
		head + "  attributes: {k: }":              "line 4: resources[0].attributes.k: the value is missing",
		head + "  attributes: {k: [1]}":           "line 4: resources[0].attributes.k: want a single value",
		head + "  attributes: {a b: c}":           `line 4: resources[0].attributes.a b: name "a b" may hold only`,
		head + "- {name: a, scalar: 2}":           "line 4: resources[1]: a has two amounts",
		head + "  children:\n  - {nome: b}":       `line 5: resources[0].children[0]: unknown field "nome"`,
		strings.Repeat("#\n", maxFileBytes/2+1):   "larger than 1 MiB",

		head + "  numaNode: 0\n  children: [{name: b, scalar: 1, numaNode: 1}]": "line 5: resources[0].children[0].numaNode: its parent is on NUMA node 0, not 1",
		"- {name: a, members: [x, y], children: [{name: b, scalar: 1}]}":        "a resource with children is one thing",
		"&all [{name: a, scalar: 1, children: *all}]\n---":                      "nested more than 8 deep",
	} {
		got, err := ParseFile("f.yaml", []byte(text))
		if got != nil || err == nil || !strings.HasPrefix(err.Error(), "f.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %s, %v; want %s", text, show(got), err, want)
		}
	}
}

func TestAliasesCannotGrowWithoutBound(t *testing.T) {
	var text strings.Builder
	fmt.Fprintf(&text, "- {name: first, scalar: 1, attributes: &big {k: %s}}\n", strings.Repeat("v", 500_000))
	for i := range 10 {
		fmt.Fprintf(&text, "- {name: r%d, scalar: 1, attributes: *big}\n", i)
	}
	if _, err := ParseFile("f", []byte(text.String())); err == nil || !strings.Contains(err.Error(), "expands to more than 4 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedFilesAreRefusedOrValid(t *testing.T) {
	example := manualExample(t)
	seeded.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(example)).Draw(t, "at")
		end := min(len(example), at+rapid.IntRange(0, 20).Draw(t, "cut"))
		patch := rapid.SampledFrom([]string{"", "\n", "- ", ":", "{", "[", "~", "*a", "&a ", "? ", "---\n", "type: SET\n", `"\ud800"`, "\xff"}).Draw(t, "patch")
		resources, err := ParseFile("f", []byte(example[:at]+patch+example[end:]))
		if err != nil {
			return
		}
		if merged, err := Merge(resources); err != nil || show(merged) != show(resources) {
			t.Fatalf("%s merges to %s, %v", show(resources), show(merged), err)
		}
		for _, resource := range resources {
			if _, err := proto.Marshal(resource); err != nil {
				t.Fatal(err)
			}
		}
	})
}
