package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/headroom/headroom/internal/when"
)

// timeFlag is a time as people type it, in this machine's zone. It is sent as RFC 3339, or as nothing when not given.
type timeFlag struct{ text *string }

func timeVar(cmd *cobra.Command, text *string, name, usage string) {
	cmd.Flags().Var(timeFlag{text}, name, usage)
	completeFlag(cmd, name, cobra.NoFileCompletions)
}

func (f timeFlag) String() string { return *f.text }
func (timeFlag) Type() string     { return "time" }

func (f timeFlag) Set(value string) error {
	t, err := when.Time(value, time.Now())
	*f.text = t.UTC().Format(time.RFC3339Nano)
	return err
}

// spanFlag is a duration that may be in days, weeks and years.
type spanFlag struct{ span *time.Duration }

func (spanFlag) Type() string { return "span" }

func (f spanFlag) String() string {
	if *f.span == 0 {
		return ""
	}
	return f.span.String()
}

func (f spanFlag) Set(value string) (err error) {
	*f.span, err = when.Span(value)
	return err
}

// withAt adds the --at flag, with which a command asks about the past.
func (q *query) withAt(cmd *cobra.Command) *query {
	timeVar(cmd, &q.at, "at", "answer as the fleet stood at this `time`, such as 2026-01-31T14:00:00Z, \"2026-01-31 14:00\" or \"2h ago\"")
	return q
}
