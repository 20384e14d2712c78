// Package history is the format in which the fleet's history is stored. It splits a node into parts that change
// separately, joins the parts again, rebuilds past fleets from them, and describes how a node has changed.
package history
