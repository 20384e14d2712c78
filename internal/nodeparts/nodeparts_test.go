package nodeparts

import (
	"bytes"
	"slices"
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func nodeWith(pods ...string) Node {
	s := &headroomv1.NodeSnapshot{Name: "n"}
	for _, name := range pods {
		s.Pods = append(s.Pods, &headroomv1.Pod{Name: name})
	}
	node, _ := Split(s)
	return node
}

func TestChangeHasOnlyWhatDiffers(t *testing.T) {
	before := nodeWith("gone", "stays")
	after := nodeWith("stays", "new")
	change := Change(before, after)
	added := Added(change)
	if len(added) != 1 || !bytes.Equal(added[0].Body, Encode(&headroomv1.Pod{Name: "new"})) {
		t.Errorf("the change adds %v", added)
	}
	if !slices.Equal(change.Removed, []int64{before.Parts[0].Digest}) {
		t.Errorf("the change removes %v", change.Removed)
	}
	if change.Checksum != nodeWith("new", "stays").Checksum() || change.Checksum == before.Checksum() {
		t.Error("the checksum is not that of the later snapshot")
	}
}

func TestEqualPodsKeepAPartEach(t *testing.T) {
	const pods = 2000
	node := nodeWith(slices.Repeat([]string{"same"}, pods)...)
	digests := map[int64]bool{}
	for _, part := range node.Parts {
		digests[part.Digest] = true
	}
	if len(digests) != pods+1 {
		t.Errorf("%d pods and the inventory have %d digests", pods, len(digests))
	}
	if change := Change(nodeWith(), node); change != nil {
		t.Error("a change cannot tell equal pods apart, and must not be sent")
	}
}
