// Package peer is the protocol between the members of a fleet.
package peer

import "google.golang.org/grpc/codes"

// An agent's own refusals have codes that gRPC never uses for a broken
// connection, so that a hub can tell the two apart.
const (
	// NotHeld means that the agent has no cache of the cluster.
	NotHeld = codes.FailedPrecondition
	// CannotAnswer means that its cache cannot answer now, as while it syncs.
	CannotAnswer = codes.Aborted
)
