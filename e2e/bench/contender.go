package main

import (
	"context"

	"k8s.io/client-go/rest"
)

// contender is a cache of one cluster.
type contender interface {
	// Sync returns once the cache is complete, and leaves it watching.
	Sync(ctx context.Context, config *rest.Config) error
	Objects() int
	// HasPod says whether the cache has this version of a Pod.
	HasPod(pod podVersion) bool
}

// treeBuilder is a contender that knows apps and health.
type treeBuilder interface {
	// Tree builds an app's full nodes, and returns how many. This is what is timed.
	Tree(app string) int
	// Describe lists an app's nodes for comparison, each as group/kind/namespace/name=health.
	Describe(app string) []string
}

type podVersion struct{ Namespace, Name, Version string }

var contenders = map[string]func() contender{
	"argocd":           func() contender { return &gitopsEngine{} },
	"argocdCompressed": func() contender { return &gitopsEngine{compress: true} },
	"informers":        func() contender { return &informers{} },
}

// excluded names the kinds that Argo CD never watches. No contender does.
func excluded(group, kind string) bool {
	return group == "events.k8s.io" || group == "metrics.k8s.io" ||
		(group == "" && kind == "Event") || (group == "coordination.k8s.io" && kind == "Lease")
}
