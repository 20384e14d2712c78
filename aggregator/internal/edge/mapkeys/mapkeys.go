// Package mapkeys sorts the keys of a map without allocating, for the code that runs for each pod of a cluster.
package mapkeys

import "slices"

// AppendSorted appends a map's keys to an empty buffer, in order.
func AppendSorted[K ~string, V any](buffer []K, entries map[K]V) []K {
	for key := range entries {
		buffer = append(buffer, key)
	}
	slices.Sort(buffer)
	return buffer
}
