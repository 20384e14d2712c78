package metrics

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/headroom/headroom/collector"
)

func asText(t *testing.T, families []*dto.MetricFamily) string {
	t.Helper()
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestEachScrapeGivesWhatANewGathererWould(t *testing.T) {
	in := fullInput(t)
	var crowdUsage collector.Usage
	steps := []struct {
		name   string
		change func()
	}{
		{"a counter rises", func() { in.Usage.Owners[0].CPU.Seconds = new(99.0) }},
		{"usage turns unknown", func() { in.Usage = collector.Usage{} }},
		{"usage is known again", func() { in.Usage = fullInput(t).Usage }},
		{"a push fails", func() { in.Push.Failures++ }},
		{"fewer owners are asked for", func() { in.Owners = ExclusiveOwners }},
		{"a new snapshot exceeds the budget", func() {
			in.Reading = fullInput(t).Reading
			crowd(&in, 250, true)
			crowdUsage = in.Usage
		}},
		{"without usage, the owners fit the budget", func() { in.Usage = collector.Usage{} }},
		{"with usage, they exceed it again", func() { in.Usage = crowdUsage }},
	}
	var gatherer Gatherer
	previous := gatherer.Gather(in)
	for _, step := range steps {
		before := asText(t, previous)
		step.change()
		current := gatherer.Gather(in)
		got := asText(t, current)
		if got == before {
			t.Errorf("%s: the metrics did not change", step.name)
		}
		if diff := cmp.Diff(exposition(t, in), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.name, diff)
		}
		if asText(t, previous) != before {
			t.Errorf("%s: the previous scrape changed, although a slow client may still be reading it", step.name)
		}
		previous = current
	}
}

// BenchmarkScrape builds and encodes the metrics of an unchanged node with 150 containers.
func BenchmarkScrape(b *testing.B) {
	in := fullInput(b)
	crowd(&in, 30, true)
	crowd(&in, 120, false)
	var gatherer Gatherer
	b.ReportAllocs()
	for b.Loop() {
		for _, family := range gatherer.Gather(in) {
			if _, err := expfmt.MetricFamilyToText(io.Discard, family); err != nil {
				b.Fatal(err)
			}
		}
	}
}
