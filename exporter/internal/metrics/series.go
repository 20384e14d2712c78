package metrics

import (
	dto "github.com/prometheus/client_model/go"
)

// seriesSet collects series. It stands in for a registry of constant metrics, which fails a scrape on a repeated label
// set or on invalid UTF-8.
type seriesSet struct {
	// shows says whether an owner gets series.
	shows  func(owner) bool
	tables map[*family]*table
	// pairs lets series share their label pairs, since the names of owners recur in many series.
	pairs map[[2]string]*dto.LabelPair
	key   []byte
}

// table has the series of one family.
type table struct {
	// current has the series that were given a value since the last reset, in that order.
	current []*series
	// byLabels also has the series from before the last reset, so that their labels need not be built again.
	byLabels map[string]*series
}

type series struct {
	labels    []*dto.LabelPair
	value     float64
	isCurrent bool
}

func newSeriesSet(shows func(owner) bool) *seriesSet {
	return &seriesSet{
		shows:  shows,
		tables: map[*family]*table{},
		pairs:  map[[2]string]*dto.LabelPair{},
	}
}

// reset takes every series out of the set.
func (s *seriesSet) reset() {
	for _, t := range s.tables {
		for _, one := range t.current {
			one.value = 0
			one.isCurrent = false
		}
		t.current = t.current[:0]
	}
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
		t = &table{byLabels: map[string]*series{}}
		s.tables[f] = t
	}
	found := t.byLabels[string(s.key)]
	if found == nil {
		found = &series{labels: make([]*dto.LabelPair, len(f.labels))}
		for i := range f.labels {
			found.labels[i] = s.pair(&f.labels[i], labels[i])
		}
		t.byLabels[string(s.key)] = found
	}
	if !found.isCurrent {
		found.isCurrent = true
		t.current = append(t.current, found)
	}
	return &found.value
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

// metricsByFamily has the series of each family, as Prometheus's encoders take them.
type metricsByFamily map[*family][]*dto.Metric

// export returns a copy of the series, which later changes to the set leave alone.
func (s *seriesSet) export() metricsByFamily {
	exported := make(metricsByFamily, len(s.tables))
	for f, t := range s.tables {
		metrics := make([]*dto.Metric, len(t.current))
		for i, one := range t.current {
			metrics[i] = &dto.Metric{Label: one.labels}
			if f.kind == dto.MetricType_COUNTER {
				metrics[i].Counter = &dto.Counter{Value: new(one.value)}
			} else {
				metrics[i].Gauge = &dto.Gauge{Value: new(one.value)}
			}
		}
		exported[f] = metrics
	}
	return exported
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
