package declared

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// show prints resources as name:value, then @NUMA node, attributes and (children).
func show(resources []*headroomv1.DeclaredResource) string {
	var terms []string
	for _, r := range resources {
		term := r.Name + ":" + r.Scalar
		if r.Members != nil {
			term += "{" + strings.Join(r.Members, ",") + "}"
		}
		for _, span := range r.Ranges {
			term += fmt.Sprintf("[%d-%d]", span.First, span.Last)
		}
		if r.NumaNode != nil {
			term += fmt.Sprint("@", *r.NumaNode)
		}
		if r.Attributes != nil {
			term += fmt.Sprint(" ", r.Attributes)
		}
		if r.Children != nil {
			term += "(" + show(r.Children) + ")"
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, ";")
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"": "",
		"bandwidth:2.5;fpga:{a,b};ports:[100-200]":      "bandwidth:2.5;fpga:{a,b};ports:[100-200]",
		" a : 1 ; b : { x , y } ; c : [ 1 - 2 ] ;":      "a:1;b:{x,y};c:[1-2]",
		"a:007.500;b:.5;c:3.;d:0;e:1.2340;f:+2":         "a:7.5;b:0.5;c:3;d:0;e:1.234;f:2",
		"a:1.5E+00;b:1e+06;c:25e-3;d=1e3;e=010;f:010.0": "a:1.5;b:1000000;c:0.025;d:{1e3};e:10;f:10",
		"a:999999999999999.999":                         "a:999999999999999.999",
		"p:[300,1-5,6-9,4-7];p:[010-20]":                "p:[1-20][300-300]",
		"cpus(*):4;cpus(batch):2":                       "cpus:4;cpus:2 map[role:batch]",
		"ssd=3,gpu=a, gpu = b,":                         "ssd:3;gpu:{a,b}",
		"example.com/vf=0000:3b:00.1":                   "example.com/vf:{0000:3b:00.1}",
		"gpu=a;gpu:{0,1}\nssd=0 # none yet":             "gpu:{a,0,1};ssd:0",
		`[{"name":"a","type":"SCALAR","scalar":{"value":1.5},"role":"x"},
		  {"name":"b","type":"SET","set":{"item":["i","j"]}},
		  {"name":"c","type":"RANGES","ranges":{"range":[{"begin":1,"end":3}]}}]`: "a:1.5 map[role:x];b:{i,j};c:[1-3]",
	} {
		if got, err := Parse(text); err != nil || show(got) != want {
			t.Errorf("%q: got %s, %v; want %s", text, show(got), err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"gpu":                           `"gpu": want name:2.5`,
		"gpu:":                          "want name:2.5",
		":1":                            "a name is empty",
		"my gpu:1":                      `name "my gpu" may hold only`,
		"a(b c):1":                      `role "b c" may hold only`,
		strings.Repeat("n", 254) + ":1": "longer than 253",
		"a:-1":                          "is negative",
		"a:2,5":                         `"2,5" is not an amount`,
		"a:4Gi":                         "without units",
		"a:NaN":                         "is not an amount",
		"a:1e999":                       "is not an amount",
		"a:.":                           "is not an amount",
		"a:1.2345":                      "more than three decimals",
		"a:1000000000000000":            "more than 15 digits",
		"a:1;a:2":                       "a has two amounts, 1 and 2",
		"a:{}":                          "a member is empty",
		"a:{x,,y}":                      "a member is empty",
		"a:{x;y}":                       "the closing } is missing",
		"a:{x},b:1":                     "separate resources with a semicolon",
		"a:{x,x}":                       "member x of a is declared twice",
		"a:[5-1]":                       "ends before it starts",
		"a:[-1-5]":                      "is not a range",
		"a:[1-99999999999999999999]":    "more than 15 digits",
		"a(x):[1-5];a(y):[5-9]":         "number 5 of a is declared twice",
		"gpu=0,gpu=1":                   "members as gpu:{0,1}",
		"gpu=a,gpu=1":                   "both as members and as an amount",
		"gpu=-1":                        "is negative",
		"gpu=a=b":                       "want name=count",
		"gpu=a,b":                       `"b": want name=count`,
		"gpu=a#1":                       `member "a#1" may hold only`,
		"bandwidth=2.5":                 "write bandwidth:2.5 for an amount",
		"a:1\nb:x":                      `line 2: "b:x"`,

		`[{"name":"a","type":"TEXT"}]`:                                    "resources[0].type: only Mesos's JSON",
		`[{"name":"a","type":"SET"}]`:                                     "a needs exactly one of",
		`[{"name":"a","type":"SET","scalar":{"value":1}}]`:                `unknown field "scalar"`,
		`[{"name":"a","type":"RANGES","ranges":{"range":[{"begin":1}]}}]`: "a range needs begin and end",
	} {
		if got, err := Parse(text); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, show(got), err, want)
		}
	}
}

func TestMerge(t *testing.T) {
	first, _ := Parse("gpu:{a};ports:[1-5];ssd:1")
	second, _ := Parse("gpu=b;ports:[6-9]")
	if got, err := Merge(first, nil, second); err != nil || show(got) != "gpu:{a,b};ports:[1-9];ssd:1" {
		t.Errorf("got %s, %v", show(got), err)
	}
	if got := show(first); got != "gpu:{a};ports:[1-5];ssd:1" {
		t.Errorf("an argument became %s", got)
	}
	if _, err := Merge(first, first); err == nil || !strings.Contains(err.Error(), "member a of gpu is declared twice") {
		t.Errorf("got %v", err)
	}
}

func TestItemLimit(t *testing.T) {
	var text strings.Builder
	for i := range maxItems {
		fmt.Fprintf(&text, "g=m%d,", i)
	}
	full, err := Parse(text.String())
	if err != nil {
		t.Fatal(err)
	}
	extra, _ := Parse("one=1")
	if _, err := Merge(full, extra); err == nil || !strings.Contains(err.Error(), "more than 16384") {
		t.Errorf("got %v", err)
	}
}

func TestRangesKeepExactlyTheirNumbers(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var terms []string
		var want, got [50]int
		for range rapid.IntRange(1, 6).Draw(t, "ranges") {
			first := rapid.IntRange(0, 40).Draw(t, "first")
			last := first + rapid.IntRange(0, 9).Draw(t, "more")
			terms = append(terms, fmt.Sprintf("p:[%d-%d]", first, last))
			for n := first; n <= last; n++ {
				want[n] = 1
			}
		}
		resources, err := Parse(strings.Join(terms, ";"))
		if err != nil || len(resources) != 1 {
			t.Fatalf("got %s, %v", show(resources), err)
		}
		for _, r := range resources[0].Ranges {
			for n := r.First; n <= r.Last; n++ {
				got[n]++
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}
