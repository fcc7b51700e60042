// Package shard says who is in a fleet and who should hold each cluster.
//
// A [Node] is one member of the gossip. It knows the live members and the
// weight of each cluster. [Place] is a pure function of those, so members that
// see the same things reach the same placement without a leader.
//
// Placement says only who should hold a cluster. Moving caches, and routing by
// who really holds them, are left to the caller.
package shard
