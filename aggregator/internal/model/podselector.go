package model

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Match says whether a selector selects a pod. The lower of two values is the match of both selectors together.
type Match uint8

// A match is Maybe when it depends on a label that is not known.
const (
	No Match = iota
	Maybe
	Yes
)

// PodSelector selects pods by their labels.
type PodSelector struct {
	requirements labels.Requirements
	// atMost is No for a selector that selects nothing, and Maybe for one that compares with a label that is not known.
	atMost Match
}

// NewPodSelector reads a selector of a pod's rule. A selected pod must have the same values as
// the rule's own pod for the keys in same, and other values for those in different.
func NewPodSelector(text *string, own *PodSpec, same, different []string) (PodSelector, error) {
	if text == nil {
		return PodSelector{}, nil
	}
	requirements, err := labels.ParseToRequirements(*text)
	if err != nil {
		return PodSelector{}, err
	}
	s := PodSelector{requirements: requirements, atMost: Yes}
	if err := s.compareWith(own, selection.In, same); err != nil {
		return PodSelector{}, err
	}
	return s, s.compareWith(own, selection.NotIn, different)
}

func (s *PodSelector) compareWith(own *PodSpec, operator selection.Operator, keys []string) error {
	for _, key := range keys {
		if slices.Contains(own.UnknownLabels, key) {
			s.atMost = Maybe
			continue
		}
		value, has := own.Labels[key]
		if !has {
			continue
		}
		requirement, err := labels.NewRequirement(key, operator, []string{value})
		if err != nil {
			return err
		}
		s.requirements = append(s.requirements, *requirement)
	}
	return nil
}

// Match says whether the selector selects a pod.
func (s *PodSelector) Match(pod *Pod) Match {
	match := s.atMost
	for i := range s.requirements {
		requirement := &s.requirements[i]
		switch {
		case !pod.LabelsKnown || slices.Contains(pod.UnknownLabels, requirement.Key()):
			match = min(match, Maybe)
		case !requirement.Matches(labels.Set(pod.Labels)):
			return No
		}
	}
	return match
}

// SelectsNothing reports whether the rule had no selector.
func (s *PodSelector) SelectsNothing() bool { return s.atMost == No }

// IsEmpty reports whether the selector has no requirement.
func (s *PodSelector) IsEmpty() bool { return len(s.requirements) == 0 }

// RequiredLabel returns a label that every selected pod has, for use with an index. The label has one of the values,
// or any value if there are none. The key is empty if the selector requires no label.
func (s *PodSelector) RequiredLabel() (key string, values []string) {
	// The last requirements come from matchLabelKeys, which most often select the fewest pods.
	for _, requirement := range slices.Backward(s.requirements) {
		switch requirement.Operator() {
		case selection.In, selection.Equals, selection.DoubleEquals:
			return requirement.Key(), requirement.Values().List()
		case selection.Exists:
			key = requirement.Key()
		}
	}
	return key, nil
}

// Keys returns the keys of the labels that the selector looks at.
func (s *PodSelector) Keys() []string {
	keys := make([]string, len(s.requirements))
	for i := range s.requirements {
		keys[i] = s.requirements[i].Key()
	}
	return keys
}

// String returns the selector in Kubernetes's text form.
func (s *PodSelector) String() string { return labels.NewSelector().Add(s.requirements...).String() }
