// Package livestate keeps the live state of Kubernetes clusters in memory and
// answers questions about it. It is the cache inside a Shoal agent, and works
// alone, with no hub and no gossip.
//
// A [Manager] has one [Cache] for each cluster that its filter accepts. A cache
// starts by listing its cluster ([Cache.Start]) or from another cache's
// snapshot ([Cache.Restore]), and then follows it with watches. Answers are the
// messages of package protocol. Each says when its data was last confirmed and
// what could not be read. Parts of an answer are shared, so treat it as read-only.
//
// Where clusters come from, and which process holds which, is left to the caller.
package livestate
