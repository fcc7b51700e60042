// Package faults tests that every failure stays small, is reported, and heals
// by itself. Each test breaks the path to a real API server through a proxy of
// its own. Most run the cache in this process, and those in fleet_test.go run
// the built programs. SHOAL_SOAK=1, which `make soak` sets, picks the full sizes.
package faults
