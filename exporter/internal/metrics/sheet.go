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
	// OmitOwners leaves out every metric that names pods or containers.
	OmitOwners bool
}

// Gather returns the metrics for in. It cannot fail, whatever the names in it.
func Gather(in Input) []*dto.MetricFamily {
	s := &sheet{omitOwners: in.OmitOwners, tables: map[*family]*table{}, pairs: map[[2]string]*dto.LabelPair{}}
	node := newNode(in.Reading.Snapshot)
	addMachine(s, node)
	addPools(s, node, in.Usage.SharedPool)
	addOwners(s, node)
	addOwnerUsage(s, in.Usage.Owners)
	addDevices(s, node)
	addKubelet(s, node)
	addStatus(s, in)

	var families []*dto.MetricFamily
	for _, section := range sections {
		for _, f := range section.families {
			if t := s.tables[f]; t != nil {
				families = append(families, &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind, Metric: t.series})
			}
		}
	}
	return families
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
	perOwner   bool
}

// metric declares a counter if name ends in _total, and else a gauge.
func (s *section) metric(name, help string, labels ...string) *family {
	f := &family{name: name, help: help, kind: dto.MetricType_GAUGE, labels: labels, perOwner: slices.Contains(labels, "pod")}
	if strings.HasSuffix(name, "_total") {
		f.kind = dto.MetricType_COUNTER
	}
	s.families = append(s.families, f)
	return f
}

// sheet collects one scrape's series. It stands in for a registry of constant
// metrics, which fails a scrape on a repeated label set or on invalid UTF-8.
type sheet struct {
	omitOwners bool
	tables     map[*family]*table
	pairs      map[[2]string]*dto.LabelPair // Shared, since owners' names recur in many series.
	key        []byte
}

type table struct {
	series []*dto.Metric
	values map[string]*float64
}

// add adds to a series, so that owners or devices with equal labels sum up.
func (s *sheet) add(f *family, amount float64, labels ...string) { *s.value(f, labels) += amount }

// set is for series whose values make no sense summed.
func (s *sheet) set(f *family, value float64, labels ...string) { *s.value(f, labels) = value }

// addKnown leaves the series out when amount is nil.
func (s *sheet) addKnown(f *family, amount *float64, labels ...string) {
	if amount != nil {
		s.add(f, *amount, labels...)
	}
}

func (s *sheet) value(f *family, labels []string) *float64 {
	if f.perOwner && s.omitOwners {
		return new(float64)
	}
	t := s.tables[f]
	if t == nil {
		t = &table{values: map[string]*float64{}}
		s.tables[f] = t
	}
	s.key = s.key[:0]
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD")
		s.key = append(append(s.key, labels[i]...), 0xff) // Valid UTF-8 has no such byte.
	}
	if value := t.values[string(s.key)]; value != nil {
		return value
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
	t.series, t.values[string(s.key)] = append(t.series, series), value
	return value
}

func (s *sheet) pair(name *string, value string) *dto.LabelPair {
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
