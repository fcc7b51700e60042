// Package management_test checks registration against a real API server.
package management_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/internal/management"
)

func TestMain(m *testing.M) { harness.Main(m) }

var shared = harness.Share(func(t harness.TB) *harness.Cluster {
	return harness.StartCluster(t, harness.ClusterOptions{})
})

type source struct {
	*management.Source
	logs *test.Hook
}

func start(t *testing.T, cfg management.Config) source {
	t.Helper()
	log, hook := test.NewNullLogger()
	s, err := management.Open(cfg, log)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	t.Cleanup(func() { cancel(); must(t, <-done) })
	return source{s, hook}
}

func (s source) until(t *testing.T, what string, holds func(*management.State) bool) (state *management.State) {
	t.Helper()
	harness.Eventually(t, what, func() error {
		if state = s.State(); !holds(state) {
			return fmt.Errorf("the state is %+v", *state)
		}
		return nil
	})
	return state
}

func current(s *management.State) bool { return s.Loaded && !s.Stale }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reader is an account that may only read some resources of one namespace.
func reader(t *testing.T, c *harness.Cluster, namespace, resources string) harness.Endpoint {
	t.Helper()
	c.Apply(t, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %[1]s, name: reader},
 rules: [{apiGroups: ["", argoproj.io], resources: [%[2]s], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[1]s, name: reader},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, namespace: %[1]s, name: reader}]}
`, namespace, resources))
	return c.WithToken(c.ServiceAccountToken(t, namespace, "reader"))
}

func register(t *testing.T, c *harness.Cluster, namespace, id string) *harness.Object {
	t.Helper()
	return c.Register(t, harness.Registration{ID: id, Namespace: namespace, Endpoint: harness.Endpoint{URL: "https://" + id + ".example.com", Token: "token"}})
}
