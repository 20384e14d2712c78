package numa

// Budget bounds the steps of the searches behind one decision. A search that
// runs out stops as if it had found nothing, so its caller must ask Exhausted
// before trusting any result.
type Budget struct{ left int }

// NewBudget returns a budget of so many steps.
func NewBudget(steps int) *Budget { return &Budget{steps} }

// Spend takes one step and reports whether there was one to take.
func (b *Budget) Spend() bool {
	b.left--
	return b.left >= 0
}

// Exhausted reports whether a search was cut short.
func (b *Budget) Exhausted() bool { return b.left < 0 }
