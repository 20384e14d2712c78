package network

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLevelIsSkippedOnlyByANodeThatHasALowerLevel(t *testing.T) {
	skipped := blocksAndRacks.SkippedLevels([]Member{member("no-block", "r=1"), member("no-rack", "b=1")})
	if diff := cmp.Diff(blocksAndRacks.Levels[:1], skipped); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"rack", "node"}, blocksAndRacks.WithoutLevels(skipped).LevelNames()); diff != "" {
		t.Error(diff)
	}
}
