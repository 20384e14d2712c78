package message

import (
	"math"
	"regexp"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	"github.com/headroom/headroom/internal/seeded"
)

func TestNetworkLinksAreWrittenInTheirLargestUnit(t *testing.T) {
	for link, want := range map[network.Link]string{
		{}: " ",
		{Latency: 2 * time.Microsecond, Bandwidth: 400e9}:     "2us 400Gbps",
		{Latency: 1500 * time.Microsecond, Bandwidth: 1.6e12}: "1.5ms 1.6Tbps",
		{Latency: 600, Bandwidth: 1e8}:                        "600ns 100Mbps",
	} {
		written := networkLink(link)
		got := written.GetLatency() + " " + written.GetBandwidth()
		if got != want {
			t.Errorf("%+v: got %q, want %q", link, got, want)
		}
	}
}

func FuzzLinks(f *testing.F) {
	examples := []string{`{"s1": {"distance": 2, "latency": "1.5us", "bandwidth": "400Gbps"}}`, `{"a": {"bandwidth": "12.5 GB/s"}, "b": {"latency": "1m 3 ms"}}`}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, annotation string) {
		links, err := network.ParseSwitches(annotation)
		if err != nil && !regexp.MustCompile(`JSON|\.(hops|latency|bandwidth): `).MatchString(err.Error()) {
			t.Fatal(err)
		}
		for _, link := range links {
			m := networkLink(link)
			again, err := network.ParseLink(m.Hops, m.Latency, m.Bandwidth)
			// Nanos are the finest that a quantity has.
			if err != nil || again.Hops != link.Hops || again.Latency != link.Latency || math.Abs(again.Bandwidth-link.Bandwidth) > link.Bandwidth/1e6 {
				t.Fatalf("%+v is written as %v, which reads back as %+v, %v", link, m, again, err)
			}
		}
	})
}
