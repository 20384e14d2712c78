// Package history is the format in which the fleet's history is stored. It makes the stored parts of a node, of which
// package nodeparts has those of a snapshot. It also rebuilds past fleets from the parts, and describes how a node has changed.
package history
