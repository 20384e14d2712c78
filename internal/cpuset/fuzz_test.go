package cpuset

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func checkParsed(t *testing.T, s Set, err error) {
	t.Helper()
	if err != nil {
		if text := err.Error(); len(text) > 500 || !strings.Contains(text, "is not") && !strings.Contains(text, "limit of") {
			t.Fatalf("the error is %q", text)
		}
		return
	}
	ids := slices.Collect(s.All())
	again, err := Parse(s.String())
	if err != nil || !again.Equal(s) || !Of(ids...).Equal(s) || len(ids) != s.Len() || len(ids) > 0 && slices.Max(ids) > MaxID {
		t.Fatalf("%v reads back as %v, %v", s, again, err)
	}
}

func FuzzList(f *testing.F) {
	seeded.Fuzz(f, 300, []string{"0-3,8", " 63-64, 127 ,1\n", "0-8191", "5,5,2-9"}, func(t *testing.T, list string) {
		s, err := Parse(list)
		checkParsed(t, s, err)
		if err != nil {
			return
		}
		var want []int
		for span := range strings.SplitSeq(list, ",") {
			ends := strings.Split(span, "-")
			first, err := strconv.Atoi(strings.TrimSpace(ends[0]))
			last, _ := strconv.Atoi(strings.TrimSpace(ends[len(ends)-1]))
			for id := first; id <= last && err == nil; id++ {
				want = append(want, id)
			}
		}
		if !s.Equal(Of(want...)) {
			t.Fatalf("%q gave %v", list, s)
		}
	})
}

func FuzzMask(f *testing.F) {
	seeded.Fuzz(f, 300, []string{"00000001,000000ff", "f\n", "80000000,0,0"}, func(t *testing.T, mask string) {
		s, err := ParseMask(mask)
		checkParsed(t, s, err)
	})
}
