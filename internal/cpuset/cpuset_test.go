package cpuset

import (
	"slices"
	"strings"
	"testing"

	reference "k8s.io/utils/cpuset"
	"pgregory.net/rapid"

	"github.com/headroom/headroom/internal/seeded"
)

func TestAgreesWithKubernetes(t *testing.T) {
	ids := rapid.SliceOf(rapid.IntRange(0, 140))
	seeded.Check(t, func(t *rapid.T) {
		left := ids.Draw(t, "left")
		right := ids.Draw(t, "right")
		n := rapid.IntRange(0, 9).Draw(t, "n")
		a := Of(left...)
		b := Of(right...)
		refA := reference.New(left...)
		refB := reference.New(right...)
		for _, pair := range []struct {
			got  Set
			want reference.CPUSet
		}{
			{a.Union(b), refA.Union(refB)},
			{a.Intersect(b), refA.Intersection(refB)},
			{a.Minus(b), refA.Difference(refB)},
			{a.Lowest(n), reference.New(refA.List()[:min(n, refA.Size())]...)},
		} {
			list := pair.want.String()
			if pair.got.String() != list || !pair.got.Equal(MustParse(list)) || pair.got.Len() != pair.want.Size() {
				t.Fatalf("got %v, want %v", pair.got, list)
			}
		}
		if a.Within(b) != refA.IsSubsetOf(refB) {
			t.Fatalf("%v within %v is %v", a, b, a.Within(b))
		}
	})
}

func TestParseMask(t *testing.T) {
	got, err := ParseMask("00000000,00000001,80000000,00000003\n")
	if want := []int{0, 1, 63, 64}; err != nil || !slices.Equal(slices.Collect(got.All()), want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for _, mask := range []string{"", "xyz", "100000000", strings.Repeat("0,", 256) + "1"} {
		if _, err := ParseMask(mask); err == nil {
			t.Errorf("%.20q was accepted", mask)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, list := range []string{"(null)", "3-1", "-1", "1,,2", "1-2-3", "0-8192", "0-99999999999999999999"} {
		if _, err := Parse(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}
