// Package spelling finds the name that someone most likely meant.
package spelling

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxComparedBytes limits how much of a name is compared, so that a very long name costs little.
const maxComparedBytes = 100

func distance(a, b string) int {
	return levenshtein.ComputeDistance(comparedPart(a), comparedPart(b))
}

func comparedPart(name string) string {
	return strings.ToLower(name[:min(len(name), maxComparedBytes)])
}

// Nearest returns the known name that differs least from name, or "" if no names are known.
func Nearest(name string, known []string) (nearest string) {
	least := -1
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		d := distance(name, candidate)
		if least < 0 || d < least {
			nearest = candidate
			least = d
		}
	}
	return nearest
}

// Close reports whether one name could be a mistyping of the other.
func Close(a, b string) bool { return distance(a, b) <= max(1, len(a)/3) }
