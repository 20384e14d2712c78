package class

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxOperands bounds the work of matching one device.
const maxOperands = 1000

// Selector tests a device. It is immutable.
type Selector struct {
	// Resource is the resource that a device must have, or empty if any resource is allowed.
	Resource string
	// OnlyDRA is set for a selector that Kubernetes itself evaluates, which therefore matches only DRA devices.
	OnlyDRA  bool
	terms    [][]compiledRequirement
	programs []program
	reads    readSet
}

type compiledRequirement struct {
	key      Key
	operator string
	operands []operand
}

// orderings says which results of a comparison each ordering operator takes.
var orderings = map[string][]int{"Gt": {1}, "GtEq": {0, 1}, "Lt": {-1}, "LtEq": {-1, 0}}

// SelectorTerm matches a device that meets all of its requirements.
type SelectorTerm []Requirement

// Requirement tests one attribute or capacity of a device, as a ResourceClass writes it.
type Requirement struct {
	Key      string
	Operator string
	Values   []string
}

// NewSelector builds a selector from the fields of a ResourceClassSpec, and from CEL expressions that must hold too.
// Each error begins with the name of the field.
func NewSelector(resource string, terms []SelectorTerm, expressions []string) (*Selector, error) {
	s := &Selector{Resource: resource, OnlyDRA: len(expressions) > 0}
	operands := 0
	for i, term := range terms {
		if len(term) == 0 {
			return nil, fmt.Errorf("resourceSelector[%d].matchExpressions: missing", i)
		}
		var all []compiledRequirement
		for j, expression := range term {
			operands += max(1, len(expression.Values))
			if operands > maxOperands {
				return nil, fmt.Errorf("resourceSelector: more than the limit of %d expressions and values", maxOperands)
			}
			r, err := newRequirement(expression)
			if err != nil {
				return nil, fmt.Errorf("resourceSelector[%d].matchExpressions[%d].%w", i, j, err)
			}
			all = append(all, r)
			s.reads.add(r.key.Name)
		}
		s.terms = append(s.terms, all)
	}
	for i, expression := range expressions {
		p, err := compile(expression)
		if err != nil {
			return nil, fmt.Errorf("cel[%d]: %w", i, err)
		}
		s.programs = append(s.programs, p)
		s.reads.everything = s.reads.everything || p.readsOthers
		for _, name := range p.names {
			s.reads.add(name)
		}
	}
	return s, nil
}

func newRequirement(spec Requirement) (compiledRequirement, error) {
	r := compiledRequirement{key: ParseKey(strings.TrimSpace(spec.Key)), operator: spec.Operator}
	values := spec.Values
	ordered := orderings[r.operator] != nil
	takesList := r.operator == "In" || r.operator == "NotIn"
	takesOne := ordered || r.operator == "Eq"
	switch {
	case r.key.Name == "":
		return r, errors.New("key: missing")
	case r.operator == "Exists" || r.operator == "DoesNotExist":
		if len(values) > 0 {
			return r, fmt.Errorf("values: %s takes none", r.operator)
		}
	case !takesList && !takesOne:
		return r, fmt.Errorf("operator: %.60q is not In, NotIn, Eq, Exists, DoesNotExist, Gt, GtEq, Lt or LtEq", r.operator)
	case len(values) == 0:
		return r, fmt.Errorf("values: missing, and %s needs one", r.operator)
	case len(values) > 1 && takesOne:
		return r, fmt.Errorf("values: %s takes one, not %d", r.operator, len(values))
	}
	for i, text := range values {
		o := newOperand(text)
		canBeOrdered := o.number != nil || o.version != nil
		if ordered && !canBeOrdered {
			return r, fmt.Errorf("values[%d]: %.60q is not a quantity (30G, 16Gi), a rate (40Gbps) or a version (v1.2)", i, text)
		}
		r.operands = append(r.operands, o)
	}
	return r, nil
}

func (r compiledRequirement) holds(d *Device) bool {
	values := d.Values(r.key)
	switch r.operator {
	case "Exists":
		return len(values) > 0
	case "DoesNotExist":
		return len(values) == 0
	case "In", "Eq":
		return slices.ContainsFunc(values, r.lists)
	case "NotIn":
		return !slices.ContainsFunc(values, r.lists)
	}
	return slices.ContainsFunc(values, func(v Value) bool {
		order, ok := r.operands[0].compare(v)
		return ok && slices.Contains(orderings[r.operator], order)
	})
}

// lists reports whether one of the requirement's operands equals a value.
func (r compiledRequirement) lists(v Value) bool {
	return slices.ContainsFunc(r.operands, func(o operand) bool { return o.equals(v) })
}

// Match says whether a selector selects a device.
type Match uint8

// These are the results of matching, from worst to best.
const (
	No Match = iota
	// Failed means that a CEL expression returned an error.
	Failed
	// Unsure means that the device is opaque, and that nothing rules it out.
	Unsure
	Yes
)

// Match tests a device. It returns an error only together with Failed.
func (s *Selector) Match(d *Device) (Match, error) {
	switch {
	case s.Resource != "" && s.Resource != d.Resource, s.OnlyDRA && d.Origin != DRA:
		return No, nil
	case len(s.terms)+len(s.programs) == 0:
		return Yes, nil
	case d.Opaque:
		return Unsure, nil
	}
	meets := func(term []compiledRequirement) bool {
		return !slices.ContainsFunc(term, func(r compiledRequirement) bool { return !r.holds(d) })
	}
	if len(s.terms) > 0 && !slices.ContainsFunc(s.terms, meets) {
		return No, nil
	}
	for _, p := range s.programs {
		matches, err := p.matches(d)
		if err != nil {
			return Failed, err
		}
		if !matches {
			return No, nil
		}
	}
	return Yes, nil
}

// Keys returns the keys that the selector's terms test, each once.
func (s *Selector) Keys() (keys []Key) {
	for _, term := range s.terms {
		for _, r := range term {
			if !slices.Contains(keys, r.key) {
				keys = append(keys, r.key)
			}
		}
	}
	return keys
}
