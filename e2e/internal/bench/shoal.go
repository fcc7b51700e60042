package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/protocol"
)

type shoal struct {
	manager func() (*livestate.Manager, error)
	cache   *livestate.Cache
}

// shoalWith leaves out the health rule that Argo CD has no match for. As in an agent, all the caches of a process share a manager.
func shoalWith(options livestate.Options) func() Contender {
	options.NoConditionHealth = true
	manager := sync.OnceValues(func() (*livestate.Manager, error) { return livestate.NewManager(options) })
	return func() Contender { return &shoal{manager: manager} }
}

func (s *shoal) Sync(ctx context.Context, config *rest.Config) error {
	m, err := s.manager()
	if err != nil {
		return err
	}
	s.cache, err = m.Cache(livestate.Cluster{ID: rand.Text(), Config: config})
	if err != nil {
		return err
	}
	results, err := s.cache.WaitForSync(ctx)
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}

func (s *shoal) Objects() int { return s.cache.Status().Resources }

func (s *shoal) HasPod(pod PodVersion) bool {
	found, err := s.cache.Hierarchy("", "Pod", pod.Namespace, pod.Name)
	return err == nil && found.Nodes[0].ResourceVersion == pod.Version
}

// Tree always has hosts. A failure gives no tree, which the comparison reports.
func (s *shoal) Tree(app string, _ bool) *protocol.Tree {
	tree, err := s.cache.Tree(app)
	if err != nil {
		return &protocol.Tree{}
	}
	return tree
}

func (s *shoal) Health() map[string]*protocol.Health {
	verdicts := map[string]*protocol.Health{}
	for r, err := range s.cache.Resources(context.Background(), nil) {
		if err == nil {
			verdicts[Key(r.Group, r.Kind, r.Namespace, r.Name)] = r.Health
		}
	}
	return verdicts
}
