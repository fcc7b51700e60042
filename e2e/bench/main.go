// Command bench measures Shoal's cache against Argo CD's and against client-go's
// informers. It is a module of its own because gitops-engine needs replace lines.
package main

import "github.com/shoal-fleet/shoal/e2e/internal/bench"

func main() {
	bench.Main(func(compress bool) bench.Contender { return &gitopsEngine{compress: compress} })
}
