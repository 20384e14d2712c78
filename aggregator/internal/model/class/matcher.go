package class

import "sync"

const (
	// maxRememberedValues bounds the results that are kept for a selector that reads something unique, such as a UUID.
	maxRememberedValues = 1 << 12
	// valuesBytes is enough room for the values that most selectors read of a device.
	valuesBytes = 256
)

// Matcher tests many devices against one selector. It evaluates the selector once for all devices that have
// the same values in what the selector reads. It is safe for concurrent use.
type Matcher struct {
	*Selector
	mu       sync.Mutex
	byValues map[string]Match
}

// NewMatcher returns a matcher that has tested no device yet.
func NewMatcher(s *Selector) *Matcher { return &Matcher{Selector: s, byValues: map[string]Match{}} }

// Test is like Match, but does not say why an expression has failed.
func (m *Matcher) Test(d *Device) Match {
	values := m.reads.appendValues(make([]byte, 0, valuesBytes), d)
	m.mu.Lock()
	defer m.mu.Unlock()
	match, known := m.byValues[string(values)]
	if known {
		return match
	}
	match, _ = m.Match(d)
	if len(m.byValues) < maxRememberedValues {
		m.byValues[string(values)] = match
	}
	return match
}
