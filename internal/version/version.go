// Package version says which release a program is.
package version

import "runtime/debug"

// release is set by the linker in builds that make makes.
var release string

// String returns the release, or the module version of a `go install`, or "dev".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
