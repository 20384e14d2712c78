// Package input checks and parses the fields that many requests share.
package input

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/internal/when"
)

const maxTextBytes = 253

// CheckText refuses a field's text if it is too long or has control characters.
func CheckText(field, text string) error {
	if len(text) > maxTextBytes || strings.ContainsFunc(text, unicode.IsControl) {
		err := fmt.Errorf("%s: %.60q must be at most %d bytes, without control characters", field, text, maxTextBytes)
		return service.Mark(service.ErrInvalid, err)
	}
	return nil
}

// Time parses a field as a time, which is in UTC unless it has an offset. It returns absent for an empty field.
func Time(field, text string, now, absent time.Time) (time.Time, error) {
	if text == "" {
		return absent, nil
	}
	t, err := when.Time(text, now.UTC())
	if err != nil {
		return t, service.Mark(service.ErrInvalid, fmt.Errorf("%s: %w", field, err))
	}
	return t.Truncate(time.Microsecond), nil
}

// Stamp formats a time for a message.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// StampRoundedUp formats the first whole second that is not before a time, so that a user can ask about that second.
func StampRoundedUp(t time.Time) string { return Stamp(t.Add(time.Second - time.Microsecond)) }
