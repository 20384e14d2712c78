package declared

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var examples = []string{
	"bandwidth:2.5;ports:[100-200,300-300];fpga:{a,b} # Zürich\nssd=3,gpu=a,gpu=b",
	`[{"name": "ports", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 9}]}}, {"name": "a", "type": "SCALAR", "scalar": {"value": 1.5}}]`,
	"resources:\n- name: fpga\n  members: [card0]\n  numaNode: 1\n  attributes: &a {model: U250}\n  children:\n  - {name: region, scalar: 4, attributes: *a}\n- {name: p, ranges: [1-5]}\n",
}

// checkDeclared holds that a snapshot can carry the resources, and that merging them again changes nothing.
func checkDeclared(t *testing.T, resources []*headroomv1.DeclaredResource) {
	t.Helper()
	if encoded, err := proto.Marshal(&headroomv1.NodeSnapshot{DeclaredResources: resources}); err != nil || len(encoded) > 2*maxExpandedBytes {
		t.Fatalf("encoded to %d bytes, %v", len(encoded), err)
	}
	if merged, err := Merge(resources); err != nil || show(merged) != show(resources) {
		t.Fatalf("%s merges to %s, %v", show(resources), show(merged), err)
	}
}

func FuzzFile(f *testing.F) {
	seeded.Fuzz(f, 400, examples, func(t *testing.T, text string) {
		resources, err := ParseFile("f", []byte(text))
		checkDeclared(t, resources)
		if err != nil && (resources != nil || !strings.HasPrefix(err.Error(), "f: ")) {
			t.Fatalf("got %v with %q", resources, err)
		}
	})
}

func FuzzText(f *testing.F) {
	seeded.Fuzz(f, 300, examples[:2], func(t *testing.T, text string) {
		if resources, err := Parse(text); err == nil {
			checkDeclared(t, resources)
		}
	})
}
