//go:build cluster

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/transport"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

const viewer = "shoal-viewer"

// markers is the answer to a search that needs every registered cluster.
type markers struct {
	Items   []struct{ Cluster string }
	Missing []any
}

func (m markers) check() error {
	if len(m.Items) != clusterCount || len(m.Missing) > 0 {
		return fmt.Errorf("the answer is not whole: %+v", m)
	}
	return nil
}

func (s *site) searchByPortForward() error {
	var answer markers
	if err := outputJSON(s.shoalCommand(viewer, "search", "--cluster-selector", "env=test", "--kind", "ConfigMap", "--name", "marker", "--output", "json"), &answer); err != nil {
		return err
	}
	return answer.check()
}

// searchByService asks as a portal in the cluster would. Each query has a new
// connection, so that it depends on the Service's endpoints of that moment.
func (s *site) searchByService(t *testing.T) func() error {
	ca, err := base64.StdEncoding.DecodeString(s.kubectl(t, "get", "secret", "shoal-credentials", "--output", `jsonpath={.data.ca\.crt}`))
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(ca) {
		t.Fatalf("the credentials have no CA: %v", err)
	}
	token := strings.TrimSpace(s.kubectl(t, "create", "token", viewer, "--audience", "shoal"))
	hub := harness.REST{URL: "https://shoal-hub." + s.namespace + ".svc.cluster.local", Client: &http.Client{
		Transport: transport.NewBearerAuthRoundTripper(token, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}),
	}}
	return func() error {
		var answer markers
		if err := hub.Get("/v1/resources?clusterSelector=env%3Dtest&kind=ConfigMap&name=marker", &answer); err != nil {
			return err
		}
		return answer.check()
	}
}

// keepAsking repeats a query, with no retry, until stop is called. Each failure fails the test.
func keepAsking(t *testing.T, route string, pause time.Duration, query func() error) (stop func()) {
	done := make(chan struct{})
	var asking sync.WaitGroup
	asking.Go(func() {
		asked, failed := 0, 0
		for {
			asked++
			if err := query(); err != nil {
				if failed++; failed <= 10 {
					t.Errorf("%s: a query %s failed: %v", time.Now().Format(time.StampMilli), route, err)
				}
			}
			select {
			case <-time.After(pause):
			case <-done:
				t.Logf("%d of %d queries %s failed", failed, asked, route)
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		asking.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// settle waits until the pods that should go are gone, and the fleet is at rest.
func (s *site) settle(t *testing.T, agents, clusters int) (members map[string]string) {
	t.Helper()
	const hubs = 2
	harness.Eventually(t, fmt.Sprintf("%d agents to settle on %d clusters", agents, clusters), func() error {
		if members = s.members(t); len(members) != agents+hubs {
			return fmt.Errorf("the pods are %v", members)
		}
		var status harness.Status
		if err := outputJSON(s.shoalCommand(viewer, "status", "--output", "json"), &status); err != nil {
			return err
		}
		if c := status.Clusters; !status.Settled || status.Agents != agents || c.Total != clusters || c.Successful != clusters || c.Degraded > 0 {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return members
}
