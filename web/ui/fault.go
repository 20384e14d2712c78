package ui

import (
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// fault is an error as a page shows it. Next says what the user should do.
type fault struct {
	status       int
	Title, Cause string
	Next         string
}

// faultsByCode has the HTTP status and the words with which each gRPC code is shown.
var faultsByCode = map[codes.Code]fault{
	codes.InvalidArgument: {
		status: http.StatusBadRequest,
		Title:  "That could not be read",
		Next:   "Correct it and send it again.",
	},
	codes.FailedPrecondition: {
		status: http.StatusBadRequest,
		Title:  "There is no answer to that",
		Next:   "Choose another time, or leave the time empty for now.",
	},
	codes.NotFound: {
		status: http.StatusNotFound,
		Title:  "Not found",
		Next:   "Check the name, or search from the Fleet page.",
	},
	codes.Unauthenticated: {
		status: http.StatusUnauthorized,
		Title:  "That token was not accepted",
		Next:   "Check that all of it was pasted.",
	},
	codes.PermissionDenied: {
		status: http.StatusForbidden,
		Title:  "Not allowed",
		Next:   "Sign out, and sign in with a token that has the role reader.",
	},
	codes.ResourceExhausted: {
		status: http.StatusTooManyRequests,
		Title:  "Headroom is busy",
		Next:   "Reload in a moment.",
	},
	codes.Unavailable: {
		status: http.StatusServiceUnavailable,
		Title:  "Not available just now",
		Next:   "Reload in a moment. If it lasts, 'headroom doctor' says what is amiss.",
	},
}

func faultOf(err error) *fault {
	refusal := status.Convert(err)
	f, known := faultsByCode[refusal.Code()]
	if !known {
		f = fault{
			status: http.StatusInternalServerError,
			Title:  "Something failed",
			Next:   "Reload. If it fails again, the aggregator's log has the details.",
		}
	}
	f.Cause = refusal.Message()
	return &f
}

// invalidField returns an error about one field of a form. Like the API's errors, its message begins with the field's name.
func invalidField(field, format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, field+": "+format, args...)
}

// blamedOn attributes the API's refusal of some input to a field, unless the refusal is about the time. err may be nil.
func blamedOn(field string, err error) error {
	refusal := status.Convert(err)
	if refusal.Code() != codes.InvalidArgument || strings.HasPrefix(refusal.Message(), "at: ") {
		return err
	}
	return invalidField(field, "%s", refusal.Message())
}

// Problem returns what is wrong with a field, for showing beside it. It takes each name that an error may have for the field.
func (v *visit) Problem(names ...string) string {
	if v.Fault == nil {
		return ""
	}
	for _, name := range names {
		if problem, isOfField := strings.CutPrefix(v.Fault.Cause, name+": "); isOfField {
			return problem
		}
	}
	return ""
}
