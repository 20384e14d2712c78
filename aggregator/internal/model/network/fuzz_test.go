package network

import (
	"slices"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzHostlist(f *testing.F) {
	const most = 200
	seeded.Fuzz(f, 400, []string{"n[01-03,9],login", "r[1-2]n[008-11]", "a, b"}, func(t *testing.T, list string) {
		names, err := Hostlist(list, most)
		if err != nil {
			if !strings.Contains(err.Error(), "hostlist") || len(err.Error()) > 1000 {
				t.Fatal(err)
			}
			return
		}
		again, err := Hostlist(strings.Join(names, ","), most)
		if len(names) == 0 || len(names) > most || err != nil || !slices.Equal(names, again) {
			t.Fatalf("%q is %q, which reads back as %q, %v", list, names, again, err)
		}
	})
}
