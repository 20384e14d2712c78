package model

import (
	"strconv"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// A number can be declared in a range, or as a member whose name is that number. This file matches the two forms.

// memberNumber returns the number that a member's name is, as a span. It returns nil for any other name.
func memberNumber(id string) []class.Span {
	number, err := strconv.ParseInt(id, 10, 64)
	if err != nil {
		return nil
	}
	return []class.Span{{First: number, Last: number}}
}

// hasSameNumber reports whether an item is a member that is a held number, or a range in which a held member is free.
func (h *heldAmount) hasSameNumber(item *class.Item) bool {
	if h.Numbers != nil {
		return item.Form == class.Whole && commonNumbers(h.Numbers, memberNumber(item.ID)) != nil
	}
	return commonNumbers(item.Numbers, memberNumber(h.ID)) != nil
}

// numbersIn returns the numbers that the held device stands for in a range. It returns nil if any numbers will do.
func (h *heldAmount) numbersIn(item *class.Item) []class.Span {
	if h.Numbers != nil {
		return h.Numbers
	}
	return commonNumbers(item.Numbers, memberNumber(h.ID))
}
