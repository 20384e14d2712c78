package figure

import (
	"fmt"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// FirstFew lists at most limit of some items, and counts the others, as in "a, b and 3 more".
func FirstFew(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// CardUse says how much pods have of one amount of a GPU that HAMi or Volcano shares, such as "2 of 10".
func CardUse(use *headroomv1.VGPUCardUse, used, total int64) string {
	if use.GetIncomplete() {
		return fmt.Sprintf("at least %d of %d", used, total)
	}
	return fmt.Sprintf("%d of %d", used, total)
}
