package allot

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// maxAlternatives is how many more values of the constraints are tried in search of cheaper picks, once one solution
// is known.
const maxAlternatives = 64

// cheapestUnderConstraints tries each common value for each constraint that needs one. It returns the cheapest picks
// that it finds, or nil.
func (s *solver) cheapestUnderConstraints(options [][]option) (best []Pick) {
	var constraints []*Constraint
	for _, request := range s.Requests {
		for _, constraint := range request.Constraints {
			if !constraint.Distinct && !slices.Contains(constraints, constraint) {
				constraints = append(constraints, constraint)
			}
		}
	}
	alternatives := 0
	var tryValues func(constraints []*Constraint, options [][]option)
	tryValues = func(constraints []*Constraint, options [][]option) {
		if len(constraints) == 0 {
			picks := s.search(options)
			if picks == nil {
				return
			}
			if best == nil || s.Cost(picks).Compare(s.Cost(best)) < 0 {
				best = picks
			}
			return
		}
		for _, narrowed := range s.byValue(constraints[0], options) {
			if best != nil {
				alternatives++
			}
			if alternatives > maxAlternatives || !s.steps.SpendMany(optionCount(narrowed)) {
				return
			}
			if _, short := s.match(narrowed, s.amounts); short == nil {
				tryValues(constraints[1:], narrowed)
			}
		}
	}
	tryValues(constraints, options)
	return best
}

// optionCount returns the number of steps that one pass over the options costs.
func optionCount(options [][]option) (n int) {
	for _, list := range options {
		n += 1 + len(list)
	}
	return n
}

// byValue returns, for each value that a constraint's devices could have in common, the options that then remain. The
// value of the most preferred device comes first.
func (s *solver) byValue(constraint *Constraint, options [][]option) (narrowed [][][]option) {
	positions := map[class.Value]int{}
	first := slices.IndexFunc(s.Requests, func(request DeviceRequest) bool { return slices.Contains(request.Constraints, constraint) })
	for r := first; r < len(s.Requests); r++ {
		if !slices.Contains(s.Requests[r].Constraints, constraint) {
			continue
		}
		for _, forValue := range narrowed {
			forValue[r] = nil
		}
		for _, o := range options[r] {
			for _, value := range sorted(constraint.Values(s.Inventory[o.item].Device)) {
				position, known := positions[value]
				if !known && r == first {
					position = len(narrowed)
					known = true
					positions[value] = position
					narrowed = append(narrowed, slices.Clone(options))
					narrowed[position][r] = nil
				}
				if known {
					narrowed[position][r] = append(narrowed[position][r], o)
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

// usedValues is the set of values that distinct constraints have used up.
type usedValues map[constraintValue]bool

type constraintValue struct {
	constraint *Constraint
	value      class.Value
}

// valuesToUse returns the values that a request would use up by taking a device. ok is false if the request may not
// take the device.
func (c usedValues) valuesToUse(request *DeviceRequest, d *class.Device) (taken []constraintValue, ok bool) {
	for _, constraint := range request.Constraints {
		if !constraint.Distinct {
			continue
		}
		values := constraint.Values(d)
		if len(values) == 0 || slices.ContainsFunc(values, func(v class.Value) bool { return c[constraintValue{constraint, v}] }) {
			return nil, false
		}
		for _, value := range values {
			taken = append(taken, constraintValue{constraint, value})
		}
	}
	return taken, true
}

func (c usedValues) set(values []constraintValue, used bool) {
	for _, value := range values {
		c[value] = used
	}
}
