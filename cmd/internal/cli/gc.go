package cli

import (
	"os"
	"runtime/debug"
)

// PreferGCPercent sets how far the heap grows between collections, unless the GOGC variable is set.
func PreferGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
