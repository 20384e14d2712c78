package network

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParseLink(t *testing.T) {
	for _, c := range []struct {
		latency, bandwidth string
		want               Link
	}{
		{"", "", Link{}},
		{"2us", "400Gbps", Link{Latency: 2 * time.Microsecond, Bandwidth: 400e9}},
		{"1500 µs", "1600Gbps", Link{Latency: 1500 * time.Microsecond, Bandwidth: 1.6e12}},
		{"600ns", "100Mbps", Link{Latency: 600, Bandwidth: 1e8}},
	} {
		got, err := ParseLink(0, c.latency, c.bandwidth)
		if err != nil || got != c.want {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestBadFiguresNameTheirField(t *testing.T) {
	for annotation, want := range map[string]string{
		`{"s": {"distance": -1}}`:       "s.hops: -1",
		`{"s": {"latency": "5"}}`:       "s.latency:",
		`{"s": {"latency": "-2us"}}`:    "s.latency:",
		`{"s": {"bandwidth": "100"}}`:   "s.bandwidth:",
		`{"s": {"bandwidth": "0Gbps"}}`: "s.bandwidth:",
		`{"s": {"bandwidth": "fast"}}`:  "s.bandwidth:",
		`["s"]`:                         "not a JSON object",
		`{"s":`:                         "not a JSON object",
	} {
		if _, err := ParseSwitches(annotation); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", annotation, err, want)
		}
	}
}

func TestParseSwitches(t *testing.T) {
	got, err := ParseSwitches(`{"a": {"distance": 1, "latency": "50us", "bandwidth": "40Gbps"}, "b": {"latency": "1ms"}}`)
	want := map[string]Link{"a": {1, 50 * time.Microsecond, 40e9}, "b": {Latency: time.Millisecond}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
