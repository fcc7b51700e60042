package peer

import (
	"strings"

	"github.com/shoal-fleet/shoal/protocol"
)

// EventType names a change by whether a watcher had the thing, and whether it is to have it now.
// It is empty when neither holds, since the watcher then has nothing to learn.
func EventType(had, has bool) string {
	switch {
	case had && has:
		return protocol.EventModified
	case has:
		return protocol.EventAdded
	case had:
		return protocol.EventDeleted
	}
	return ""
}

// ClusterOfSource takes a source of a live read: a cluster, or one of its namespaces.
func ClusterOfSource(source string) string {
	cluster, _, _ := strings.Cut(source, "/")
	return cluster
}
