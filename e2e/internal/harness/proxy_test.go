package harness

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/e2e/internal/harness/fault"
	"github.com/shoal-fleet/shoal/e2e/internal/kubewire"
)

func configMaps(t *testing.T, config *rest.Config, namespace string) corev1.ConfigMapInterface {
	t.Helper()
	client, err := corev1.NewForConfig(config)
	must(t, err, "making a client")
	return client.ConfigMaps(namespace)
}

// proxied returns a proxy, and a client for a namespace that holds the ConfigMaps a and b.
func proxied(t *testing.T, options fault.Options, contentType string) (*Proxy, corev1.ConfigMapInterface) {
	t.Helper()
	c := sharedCluster(t)
	namespace := c.NewNamespace(t, "proxy")
	c.Apply(t, Ref("v1", "ConfigMap", namespace, "a"), Ref("v1", "ConfigMap", namespace, "b"))
	proxy := c.Proxy(t, options)
	config := proxy.Config()
	config.ContentType = contentType
	return proxy, configMaps(t, config, namespace)
}

func TestProxyCountsOnlyFullReadsAsRelists(t *testing.T) {
	for proto, options := range map[string]fault.Options{"HTTP/2.0": {}, "HTTP/1.1": {HTTP1: true}} {
		proxy, client := proxied(t, options, kubewire.Protobuf)
		page, err := client.List(t.Context(), metav1.ListOptions{Limit: 1})
		must(t, err, "listing")
		_, err = client.List(t.Context(), metav1.ListOptions{Limit: 1, Continue: page.Continue})
		must(t, err, "listing the next page")
		for _, options := range []metav1.ListOptions{
			{ResourceVersion: page.ResourceVersion}, {}, {ResourceVersion: "0"},
			{SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan},
		} {
			w, err := client.Watch(t.Context(), options)
			must(t, err, "watching")
			w.Stop()
		}
		all := proxy.Requests(fault.Match{Group: fault.CoreGroup, Resource: "configmaps"})
		if proxy.Relists() != 4 || len(all) != 6 || all[0].Proto != proto {
			t.Errorf("%s: %d relists, want 4 of 6: %v", proto, proxy.Relists(), all)
		}
	}
}

func TestProxyBreaksOneListAndThenPasses(t *testing.T) {
	proxy, client := proxied(t, fault.Options{}, kubewire.Protobuf)
	for name, action := range map[string]fault.Action{
		"status": fault.Status(403), "cut": fault.Cut(40), "truncate": fault.Truncate(40), "garble": fault.Garble(10),
		"rewrite": fault.Rewrite(func(body []byte) []byte { return body[1:] }),
	} {
		rule := proxy.Add(fault.Rule{Match: fault.Match{Verb: fault.List}, Skip: 1, Times: 1, Do: action})
		for i := range 3 {
			if _, err := client.List(t.Context(), metav1.ListOptions{}); (err != nil) != (i == 1) {
				t.Errorf("%s, list %d: %v", name, i, err)
			}
		}
		if rule.Hits() != 1 {
			t.Errorf("%s: %d hits", name, rule.Hits())
		}
	}
	proxy.Add(fault.Rule{Do: fault.PageSize(1).Then(fault.ExpireContinue())})
	page, err := client.List(t.Context(), metav1.ListOptions{})
	must(t, err, "listing")
	if _, err := client.List(t.Context(), metav1.ListOptions{Continue: page.Continue}); !apierrors.IsResourceExpired(err) {
		t.Errorf("the second page: %v", err)
	}
}

func TestProxyEndsWatchesInTheirOwnEncoding(t *testing.T) {
	for _, contentType := range []string{kubewire.JSON, kubewire.Protobuf} {
		proxy, client := proxied(t, fault.Options{}, contentType)
		open := func(initialEvents int) <-chan watch.Event {
			w, err := client.Watch(t.Context(), metav1.ListOptions{})
			must(t, err, "watching")
			for range initialEvents {
				if event := <-w.ResultChan(); event.Type != watch.Added {
					t.Fatalf("%s: got %v, want an object", contentType, event)
				}
			}
			return w.ResultChan()
		}
		wantExpired := func(event watch.Event) {
			if event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
				t.Errorf("%s: got %v, want an ERROR with 410", contentType, event)
			}
		}
		events := open(2)
		proxy.FailWatches(fault.Match{}, 410)
		wantExpired(<-events)

		events = open(2)
		closed := proxy.CloseWatches(fault.Match{})
		if event, more := <-events; more || closed != 1 {
			t.Errorf("%s: closed %d watches, then got %v", contentType, closed, event)
		}

		proxy.Add(fault.Rule{Do: fault.WatchError(410)})
		wantExpired(<-open(0))
	}
}

func TestProxyBreaksThePathUntilHealed(t *testing.T) {
	proxy, client := proxied(t, fault.Options{}, kubewire.Protobuf)
	get := func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := client.Get(ctx, "a", metav1.GetOptions{})
		return err
	}
	silent := func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }
	for name, c := range map[string]struct {
		start    func()
		expected func(error) bool
	}{
		"freeze":      {proxy.Freeze, silent},
		"stall":       {proxy.Stall, silent},
		"refuse":      {proxy.Refuse, func(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }},
		"certificate": {proxy.UseBadCertificate, func(err error) bool { return errors.As(err, &x509.UnknownAuthorityError{}) }},
	} {
		c.start()
		Eventually(t, name, func() error {
			if err := get(); err == nil {
				t.Fatalf("%s: a request got through", name)
			} else if !c.expected(err) {
				return fmt.Errorf("another error: %w", err)
			}
			return nil
		})
		must(t, proxy.Heal(), "healing")
		Eventually(t, "recovery from "+name, get)
	}
}

func TestModernEtcdServesStreamingLists(t *testing.T) {
	c := StartCluster(t, ClusterOptions{EtcdOptions: EtcdOptions{StreamingLists: true}})
	c.Apply(t, Ref("v1", "ConfigMap", "default", "a"))
	w, err := configMaps(t, c.Config(), "default").Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	must(t, err, "watching")
	defer w.Stop()
	for _, want := range []watch.EventType{watch.Added, watch.Bookmark} {
		if event := <-w.ResultChan(); event.Type != want {
			t.Fatalf("got %v, want %s", event, want)
		}
	}
}
