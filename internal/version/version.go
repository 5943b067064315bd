// Package version reports which build is running.
package version

import "runtime/debug"

// stamped is set by the Makefile through -ldflags.
var stamped string

// String is the release, or "dev" for a build that has none.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
