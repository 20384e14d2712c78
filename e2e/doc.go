// Package e2e tests the built programs together, and the shape of the repository.
package e2e
