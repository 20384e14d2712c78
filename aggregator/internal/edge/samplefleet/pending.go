package samplefleet

import (
	_ "embed"
	"os"
	"time"
)

//go:embed pending.yaml
var pendingYAML string

// PendingWork returns a queue and some work that waits, in YAML. In the file, ${2h} stands for the time two hours before now.
func PendingWork(now time.Time) string {
	return os.Expand(pendingYAML, func(age string) string {
		duration, _ := time.ParseDuration(age) // The file is part of the program.
		return now.Add(-duration).UTC().Format(time.RFC3339)
	})
}
