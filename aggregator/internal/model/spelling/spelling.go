// Package spelling finds the name that someone most likely meant.
package spelling

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest keeps the work small whatever was typed.
const longest = 100

func distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a[:min(len(a), longest)]), strings.ToLower(b[:min(len(b), longest)]))
}

// Nearest returns the known name that differs least, or "" if none is known.
func Nearest(name string, known []string) (nearest string) {
	least := -1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		if d := distance(name, candidate); least < 0 || d < least {
			nearest = candidate
			least = d
		}
	}
	return nearest
}

// Close reports whether one name could be a slip for the other.
func Close(a, b string) bool { return distance(a, b) <= max(1, len(a)/3) }
