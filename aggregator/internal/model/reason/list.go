package reason

import "slices"

// List is a list that can be compared with ==, which a slice cannot. The zero value is empty.
type List[T comparable] struct {
	first T
	// rest is a List[T], or nil in an empty list.
	rest any
}

// ListOf returns a list of some items.
func ListOf[T comparable](items ...T) List[T] {
	var list List[T]
	for _, item := range slices.Backward(items) {
		list = List[T]{first: item, rest: list}
	}
	return list
}

// Items returns the items of the list, in order.
func (l List[T]) Items() []T {
	var items []T
	for l.rest != nil {
		items = append(items, l.first)
		l = l.rest.(List[T])
	}
	return items
}
