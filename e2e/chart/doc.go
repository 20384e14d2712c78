// Package chart tests what the Helm chart renders, and its script for Postgres. It needs no cluster.
package chart
