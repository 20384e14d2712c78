package allot

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// maxRivals is how many more ways to keep the ties are tried for a cheaper one, once one works.
const maxRivals = 64

// bestOverTies fixes the common value of each tie in turn, and returns the
// cheapest picks that it finds, or nil.
func (s *solver) bestOverTies(options [][]option) (best []Pick) {
	var ties []*Constraint
	for _, want := range s.Wants {
		for _, tie := range want.Ties {
			if !tie.Distinct && !slices.Contains(ties, tie) {
				ties = append(ties, tie)
			}
		}
	}
	rivals := 0
	var fix func(ties []*Constraint, options [][]option)
	fix = func(ties []*Constraint, options [][]option) {
		if len(ties) == 0 {
			if picks := s.search(options); picks != nil && (best == nil || s.Cost(picks).Compare(s.Cost(best)) < 0) {
				best = picks
			}
			return
		}
		for _, narrowed := range s.byValue(ties[0], options) {
			if best != nil {
				rivals++
			}
			if rivals > maxRivals || !s.steps.SpendMany(size(narrowed)) {
				return
			}
			if _, short := s.match(narrowed, s.amounts); short == nil {
				fix(ties[1:], narrowed)
			}
		}
	}
	fix(ties, options)
	return best
}

func size(options [][]option) (n int) {
	for _, list := range options {
		n += 1 + len(list)
	}
	return n
}

// byValue returns the options that remain for each value that the tie could
// have, in the order of the least prized device with that value.
func (s *solver) byValue(tie *Constraint, options [][]option) (narrowed [][][]option) {
	places := map[class.Value]int{}
	first := slices.IndexFunc(s.Wants, func(want DeviceRequest) bool { return slices.Contains(want.Ties, tie) })
	for w := first; w < len(s.Wants); w++ {
		if !slices.Contains(s.Wants[w].Ties, tie) {
			continue
		}
		for _, some := range narrowed {
			some[w] = nil
		}
		for _, o := range options[w] {
			for _, value := range sorted(tie.Values(s.Stock[o.item].Device)) {
				place, known := places[value]
				if !known && w == first {
					place = len(narrowed)
					known = true
					places[value] = len(narrowed)
					narrowed = append(narrowed, slices.Clone(options))
					narrowed[place][w] = nil
				}
				if known {
					narrowed[place][w] = append(narrowed[place][w], o)
				}
			}
		}
	}
	return narrowed
}

func sorted(values []class.Value) []class.Value {
	slices.SortFunc(values, func(a, b class.Value) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Text, b.Text)) })
	return slices.Compact(values)
}

// claimed is the values that distinct ties have used up.
type claimed map[claim]bool

type claim struct {
	tie   *Constraint
	value class.Value
}

// claims returns what a want would use up by taking a device, and whether it may.
func (c claimed) claims(want *DeviceRequest, d *class.Device) (claims []claim, ok bool) {
	for _, tie := range want.Ties {
		if !tie.Distinct {
			continue
		}
		values := tie.Values(d)
		if len(values) == 0 || slices.ContainsFunc(values, func(v class.Value) bool { return c[claim{tie, v}] }) {
			return nil, false
		}
		for _, value := range values {
			claims = append(claims, claim{tie, value})
		}
	}
	return claims, true
}

func (c claimed) set(claims []claim, to bool) {
	for _, one := range claims {
		c[one] = to
	}
}
