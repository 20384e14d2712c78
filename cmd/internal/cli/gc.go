package cli

import (
	"os"
	"runtime/debug"
)

// PreferGCPercent sets how far the heap grows between collections, unless GOGC does.
func PreferGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
