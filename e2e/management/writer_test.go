package management_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/registry"
)

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestWriter(t *testing.T) {
	t.Parallel()
	c, ctx := shared(t), t.Context()
	ns := c.NewNamespace(t, "write")
	secrets := corev1client.NewForConfigOrDie(c.Config()).Secrets(ns)
	stored := func(name string) *corev1.Secret {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		must(t, err)
		return secret
	}
	c.Patch(t, register(t, c, ns, "theirs"), `stringData: {shard: "2", config: '{"BearerToken": "old", "future": 1}'}`)
	s := start(t, management.Config{Kubeconfig: c.Kubeconfig(t), Namespace: ns})
	state, w := s.until(t, "a state", current), s.Writer()
	theirs := state.Cluster("theirs")

	ours, err := w.Create(ctx, registry.Registration{Server: "http://foo", Namespaces: []string{"b", "a"}})
	must(t, err)
	if ours.ID != "cluster-foo-752281925" || ours.Name != "http://foo" || fmt.Sprint(ours.Namespaces) != "[a b]" {
		t.Errorf("created %+v", ours)
	}
	_, err = w.Create(ctx, registry.Registration{Server: "HTTP://Foo:80/"})
	wantError(t, err, registry.ErrExists)

	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			if _, err := w.Update(ctx, theirs, registry.Patch{Labels: map[string]string{fmt.Sprint("l", i): "x"}}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	_, err = w.Update(ctx, theirs, registry.Patch{Server: new("https://moved.example.com")})
	wantError(t, err, registry.ErrInvalid)
	_, err = w.Update(ctx, theirs, registry.Patch{Server: new("https://moved.example.com"), Config: []byte(`{"username":"new"}`)})
	must(t, err)
	if got := stored("theirs"); len(got.Labels) != 5 || string(got.Data["shard"]) != "2" || string(got.Data["config"]) != `{"future":1,"username":"new"}` {
		t.Errorf("stored labels %v and data %q", got.Labels, got.Data)
	}

	for range 2 { // the second time, the implicit entry is out of date
		refreshed, err := w.Refresh(ctx, state.Cluster("in-cluster"))
		must(t, err)
		if refreshed.RefreshAt.IsZero() || string(stored(refreshed.ID).Data["name"]) != "in-cluster" {
			t.Errorf("refreshed %+v", refreshed)
		}
	}
	ours, err = w.Update(ctx, ours, registry.Patch{Labels: map[string]string{"argocd.argoproj.io/auto-label-cluster-info": "true"}})
	must(t, err)
	must(t, w.SetVersionLabel(ctx, ours, "v1.31.2"))
	if got := stored(ours.ID).Labels[registry.VersionLabel]; got != "v1.31.2" {
		t.Errorf("the version label is %q", got)
	}

	limited := start(t, management.Config{Kubeconfig: reader(t, c, ns, "secrets").Kubeconfig(t), Namespace: ns})
	if err = limited.Writer().Delete(ctx, ours); !errors.Is(err, registry.ErrReadOnly) || !strings.Contains(err.Error(), "registration.write") {
		t.Errorf("a reader's write gave %v", err)
	}

	must(t, w.Delete(ctx, ours))
	must(t, w.Delete(ctx, theirs))
	if _, err := secrets.Get(ctx, ours.ID, metav1.GetOptions{}); !apierrors.IsNotFound(err) || len(stored("theirs").Labels) != 4 {
		t.Errorf("our Secret should be gone (%v), and theirs only unlabelled", err)
	}
	wantError(t, w.Delete(ctx, theirs), registry.ErrNotFound)
}
