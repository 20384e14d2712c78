package cli

import "fmt"

// Exit codes of both programs. 0 means done, or that the workload fits.
const (
	ExitFailure  = 1
	ExitBadInput = 2
	ExitNoFit    = 3
	ExitMayFail  = 4
)

// exitError chooses the exit code. Without a cause, nothing is printed.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// BadInput marks err as the user's to fix, for exit code 2. If err is nil, BadInput returns nil.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{code: ExitBadInput, cause: err}
}

// Exit ends the program with this code and prints nothing more.
func Exit(code int) error { return &exitError{code: code} }
