// Package metrics turns a node's state into Prometheus metrics, and describes them.
package metrics

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/exporter/internal/push"
)

// unknown is the label value for what no source tells.
const unknown = "unknown"

// Input is all that one scrape shows.
type Input struct {
	Reading collector.Reading
	Usage   collector.Usage
	// Push is nil without an aggregator.
	Push    *push.Stats
	Version string
	Owners  Owners
}

// Gather returns the metrics for in. It cannot fail, whatever the names in it.
func Gather(in Input) []*dto.MetricFamily {
	node := newNode(in.Reading.Snapshot)
	var s *seriesSet
	if in.Owners == ExclusiveOwners {
		owners := exclusiveOwners(node)
		shows := func(name owner) bool { return owners[name] != 0 }
		s = collectSeries(in, node, shows)
		omitted := trimToBudget(owners, s.ownerSeries)
		if omitted > 0 {
			s = collectSeries(in, node, shows)
		}
		s.set(omittedOwners, float64(omitted))
	} else {
		s = collectSeries(in, node, func(owner) bool { return in.Owners == AllOwners })
	}

	var families []*dto.MetricFamily
	for _, section := range sections {
		for _, f := range section.families {
			if t := s.tables[f]; t != nil {
				families = append(families, &dto.MetricFamily{
					Name:   &f.name,
					Help:   &f.help,
					Type:   &f.kind,
					Metric: t.series,
				})
			}
		}
	}
	return families
}

func collectSeries(in Input, node node, shows func(owner) bool) *seriesSet {
	s := &seriesSet{
		shows:       shows,
		ownerSeries: map[owner]int{},
		tables:      map[*family]*table{},
		pairs:       map[[2]string]*dto.LabelPair{},
	}
	addMachine(s, node)
	addPools(s, node, in.Usage.SharedPool)
	addOwners(s, node)
	addOwnerUsage(s, in.Usage.Owners)
	addDevices(s, node)
	addKubelet(s, node)
	addStatus(s, in)
	return s
}

// sections gives the order of the exposition and of the reference page.
var sections = []*section{machineSection, poolSection, ownerSection, deviceSection, attributeSection, kubeletSection, statusSection}

type section struct {
	title    string
	families []*family
}

type family struct {
	name, help string
	kind       dto.MetricType
	labels     []string
	// ownerLabelsAt is the index at which the labels namespace, pod and container begin, or -1.
	ownerLabelsAt int
}

// metric declares a counter if name ends in _total, and else a gauge.
func (s *section) metric(name, help string, labels ...string) *family {
	f := &family{
		name:          name,
		help:          help,
		kind:          dto.MetricType_GAUGE,
		labels:        labels,
		ownerLabelsAt: slices.Index(labels, "namespace"),
	}
	if strings.HasSuffix(name, "_total") {
		f.kind = dto.MetricType_COUNTER
	}
	s.families = append(s.families, f)
	return f
}

// seriesSet collects one scrape's series. It stands in for a registry of constant
// metrics, which fails a scrape on a repeated label set or on invalid UTF-8.
type seriesSet struct {
	shows       func(owner) bool
	ownerSeries map[owner]int
	tables      map[*family]*table
	// pairs lets series share their label pairs, since the names of owners recur in many series.
	pairs map[[2]string]*dto.LabelPair
	key   []byte
}

type table struct {
	series []*dto.Metric
	values map[string]*float64
}

// add adds to a series, so that owners or devices with equal labels sum up.
func (s *seriesSet) add(f *family, amount float64, labels ...string) { *s.value(f, labels) += amount }

// set replaces the value of a series. It is for values that make no sense when summed.
func (s *seriesSet) set(f *family, value float64, labels ...string) { *s.value(f, labels) = value }

// addKnown leaves the series out when amount is nil.
func (s *seriesSet) addKnown(f *family, amount *float64, labels ...string) {
	if amount != nil {
		s.add(f, *amount, labels...)
	}
}

func (s *seriesSet) value(f *family, labels []string) *float64 {
	s.key = s.key[:0]
	for i, label := range labels {
		labels[i] = validText(label)
		s.key = append(append(s.key, labels[i]...), 0xff) // Valid UTF-8 has no such byte.
	}
	if f.ownerLabelsAt >= 0 && !s.shows(owner(labels[f.ownerLabelsAt:])) {
		return new(float64)
	}
	t := s.tables[f]
	if t == nil {
		t = &table{values: map[string]*float64{}}
		s.tables[f] = t
	}
	if value := t.values[string(s.key)]; value != nil {
		return value
	}

	if f.ownerLabelsAt >= 0 {
		s.ownerSeries[owner(labels[f.ownerLabelsAt:])]++
	}
	value := new(float64)
	series := &dto.Metric{Label: make([]*dto.LabelPair, len(f.labels))}
	for i := range f.labels {
		series.Label[i] = s.pair(&f.labels[i], labels[i])
	}
	if f.kind == dto.MetricType_COUNTER {
		series.Counter = &dto.Counter{Value: value}
	} else {
		series.Gauge = &dto.Gauge{Value: value}
	}
	t.series = append(t.series, series)
	t.values[string(s.key)] = value
	return value
}

func (s *seriesSet) pair(name *string, value string) *dto.LabelPair {
	key := [2]string{*name, value}
	pair := s.pairs[key]
	if pair == nil {
		pair = &dto.LabelPair{Name: name, Value: new(value)}
		s.pairs[key] = pair
	}
	return pair
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
