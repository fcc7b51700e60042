// Package fleet tests placement, handoff and routing through the built programs:
// agents join, drain, crash and are cut off under steady queries and changes.
package fleet
