package cli

import "runtime/debug"

// version is set by release builds, with the linker's -X flag.
var version string

// Version returns the release's version, or else the one that Go recorded.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
