// Package budget bounds the work of searches by their steps, so that the same
// input always gets the same answer.
package budget

// Steps bounds the searches behind one decision. A search that runs out stops
// as if it had found nothing, so its caller must ask Exhausted before trusting
// any result.
type Steps struct{ left int }

// Of returns a budget of so many steps.
func Of(steps int) *Steps { return &Steps{steps} }

// Spend takes one step and reports whether there was one to take.
func (b *Steps) Spend() bool { return b.SpendMany(1) }

// SpendMany takes n steps and reports whether there were that many.
func (b *Steps) SpendMany(n int) bool {
	b.left -= n
	return b.left >= 0
}

// Exhausted reports whether a search was cut short.
func (b *Steps) Exhausted() bool { return b.left < 0 }
