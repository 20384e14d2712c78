package network

import (
	"math"
	"regexp"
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

func FuzzLinks(f *testing.F) {
	examples := []string{`{"s1": {"distance": 2, "latency": "1.5us", "bandwidth": "400Gbps"}}`, `{"a": {"bandwidth": "12.5 GB/s"}, "b": {"latency": "1m 3 ms"}}`}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, annotation string) {
		links, err := ParseSwitches(annotation)
		if err != nil && !regexp.MustCompile(`JSON|\.(hops|latency|bandwidth): `).MatchString(err.Error()) {
			t.Fatal(err)
		}
		for _, link := range links {
			m := link.Message()
			again, err := ParseLink(m.Hops, m.Latency, m.Bandwidth)
			// Nanos are the finest that a quantity has.
			if err != nil || again.Hops != link.Hops || again.Latency != link.Latency || math.Abs(again.Bandwidth-link.Bandwidth) > link.Bandwidth/1e6 {
				t.Fatalf("%+v is written as %v, which reads back as %+v, %v", link, m, again, err)
			}
		}
	})
}
