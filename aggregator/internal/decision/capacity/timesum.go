package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/network"
)

// span is a period, in seconds from the start of a Rollup.
type span struct{ start, end float64 }

// mergeSpans sorts spans, and joins those that touch or overlap.
func mergeSpans(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, s := range spans {
		last := len(joined) - 1
		if last >= 0 && s.start <= joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func seconds(spans []span) (total float64) {
	for _, s := range spans {
		total += s.end - s.start
	}
	return total
}

// timeSum is a sum of figures, each multiplied by the seconds for which it was true.
type timeSum struct {
	Figures
	// allocated is the sum of Allocated within each peakSpan.
	allocated [time.Hour / peakSpan]float64
	// sampled has the figures that are assessed only at the rollup's end. They are not multiplied by any time.
	sampled Figures
}

func (t *timeSum) add(other *timeSum) {
	t.Figures.add(&other.Figures, 1)
	t.sampled.add(&other.sampled, 1)
	for i, n := range other.allocated {
		t.allocated[i] += n
	}
}

func timeSumOf[K comparable](sums map[K]*timeSum, key K) *timeSum {
	sum := sums[key]
	if sum == nil {
		sum = &timeSum{}
		sums[key] = sum
	}
	return sum
}

// nodePeriod has the sums of a node over a period in which the node's labels did not change.
type nodePeriod struct {
	member   network.Member
	reported []span
	sums     map[figureKey]*timeSum
	// hardware has the largest size that the node had of each kind. It is empty unless the rollup counts hours.
	hardware map[*Hardware]float64
}

func (s *nodePeriod) of(key figureKey) *timeSum { return timeSumOf(s.sums, key) }

// addSilent counts the node's capacity as Silent for a span of time.
func (s *nodePeriod) addSilent(figures *nodeFigures, during span) {
	for i := range figures.entries {
		entry := &figures.entries[i]
		if entry.key.namespace == "" {
			s.of(entry.key).Figures[Silent] += entry.Figures[Capacity] * (during.end - during.start)
		}
	}
}

// addReported adds the node's figures for a span of time. It adds those of namespaces to the given sums.
func (s *nodePeriod) addReported(figures *nodeFigures, during span, namespaces map[figureKey]*timeSum) {
	s.reported = mergeSpans(append(s.reported, during))
	for i := range figures.entries {
		entry := &figures.entries[i]
		sums := s.sums
		if entry.key.namespace != "" {
			sums = namespaces
		}
		timeSumOf(sums, entry.key).addDuring(&entry.Figures, during)
	}
}

func (t *timeSum) addDuring(f *Figures, during span) {
	t.Figures.add(f, during.end-during.start)
	peakSeconds := peakSpan.Seconds()
	for i := int(during.start / peakSeconds); i < len(t.allocated) && float64(i)*peakSeconds < during.end; i++ {
		start := max(during.start, float64(i)*peakSeconds)
		end := min(during.end, float64(i+1)*peakSeconds)
		t.allocated[i] += f[Allocated] * max(0, end-start)
	}
}

// addUsage adds a node's mean usage for all of the time in which the node reported.
func (s *nodePeriod) addUsage(usage []Usage) {
	reported := seconds(s.reported)
	for _, u := range usage {
		for _, namespace := range slices.Compact([]string{"", u.Namespace}) {
			s.of(figureKey{resource: amount.CPU, namespace: namespace}).Figures.add(&Figures{Used: u.CPUs, IdleExclusive: u.IdleExclusive}, reported)
			s.of(figureKey{resource: amount.Memory, namespace: namespace}).Figures.add(&Figures{Used: u.MemoryBytes}, reported)
		}
	}
	for key, sum := range s.sums {
		if key.resource == amount.CPU || key.resource == amount.Memory {
			sum.Figures[Metered] = max(sum.Figures[Capacity], sum.Figures[Allocated], sum.Figures[Used])
		}
	}
}
