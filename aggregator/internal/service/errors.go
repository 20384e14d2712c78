// Package service has the kinds of error that all services share. Each use case is a package below this one.
package service

import (
	"errors"
)

// The kinds of failure that a caller can act on.
var (
	ErrInvalid     = errors.New("bad input")
	ErrNotFound    = errors.New("not found")
	ErrUnavailable = errors.New("unavailable")
	// ErrRefused is for what is well formed but cannot be done as things stand.
	ErrRefused = errors.New("refused")
	ErrExists  = errors.New("exists already")
	// ErrContended is for a race that was lost too often.
	ErrContended  = errors.New("contended")
	ErrForbidden  = errors.New("forbidden")
	ErrOverloaded = errors.New("overloaded")
)

// Mark returns err, with its text unchanged, as a failure of a kind.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{kind, err}
}

type marked struct{ kind, cause error }

func (m marked) Error() string { return m.cause.Error() }

func (m marked) Unwrap() []error { return []error{m.kind, m.cause} }
