package metrics

import (
	"strings"
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestDeclaredResourceOnANUMANodeThatTheMachineLacks(t *testing.T) {
	in := fullInput(t)
	in.Reading.Snapshot.DeclaredResources = []*headroomv1.DeclaredResource{
		{Name: "lanes", Scalar: "1", NumaNode: new(int32(0))},
		{Name: "lanes", Scalar: "2", NumaNode: new(int32(9))},
	}
	text := exposition(t, in)
	for _, want := range []string{`kind="scalar",numa_node="0"} 1`, `kind="scalar",numa_node="unknown"} 2`} {
		if !strings.Contains(text, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
