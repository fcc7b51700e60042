package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMain(m *testing.M) { Main(m) }

var sharedCluster = Share(func(t TB) *Cluster {
	return StartCluster(t, ClusterOptions{Users: map[string][]string{"viewer": {"readers"}}})
})

const podManifest = `
apiVersion: v1
kind: ConfigMap
metadata: {name: owner, namespace: %[1]s}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: %[1]s
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner}]
spec: {nodeName: node, containers: [{name: web, image: web}]}
status: {phase: Running}
`

func TestApplyCompletesObjectsAndDeleteIsImmediate(t *testing.T) {
	c := sharedCluster(t)
	objects := c.Apply(t, fmt.Sprintf(podManifest, c.NewNamespace(t, "apply")+"-missing"))
	owner, pod := objects[0], c.Get(t, objects[1])
	if got := pod.GetOwnerReferences()[0].UID; got != owner.GetUID() {
		t.Errorf("owner UID = %q, want %q", got, owner.GetUID())
	}
	if phase := pod.Object["status"].(map[string]any)["phase"]; phase != "Running" {
		t.Errorf("phase = %v", phase)
	}
	c.Delete(t, pod)
	if _, err := c.Resource(t, pod).Get(t.Context(), "web", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after Delete: %v", err)
	}
}

func TestEveryLoginIsKnownAndBoundByRBAC(t *testing.T) {
	c := sharedCluster(t)
	pair := c.CA.Client("viewer")
	for name, endpoint := range map[string]Endpoint{
		"token file":      c.User(t, "viewer"),
		"service account": c.WithToken(c.ServiceAccountToken(t, "default", "robot")),
		"certificate":     {URL: c.URL, CAData: c.CAData, CertData: pair.CertPEM, KeyData: pair.KeyPEM},
	} {
		client := configMaps(t, endpoint.Config(), "default")
		if _, err := client.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", name, err)
		}
	}
}

func TestArgoObjectsCanBeStored(t *testing.T) {
	c := sharedCluster(t)
	namespace := c.NewNamespace(t, "argo")
	c.InstallArgoCRDs(t)
	c.Apply(t, Ref("argoproj.io/v1alpha1", "Application", namespace, "shop"))
	c.Register(t, Registration{ID: "prod", Namespace: namespace, Endpoint: c.Endpoint})
	if apps, secrets := c.List(t, "argoproj.io/v1alpha1", "Application", namespace), c.List(t, "v1", "Secret", namespace); len(apps) != 1 || len(secrets) != 1 {
		t.Errorf("%d Applications and %d Secrets, want one of each", len(apps), len(secrets))
	}
}

func TestRewindTakesObjectsAndVersionsBack(t *testing.T) {
	c := sharedCluster(t)
	namespace := c.NewNamespace(t, "rewind")
	c.Apply(t, Ref("v1", "ConfigMap", namespace, "before"))
	backup := c.Backup(t)
	var last *Object
	for i := range 50 {
		last = c.Apply(t, Ref("v1", "ConfigMap", namespace, fmt.Sprint("after-", i)))[0]
	}
	c.Rewind(t, backup)
	if left := c.List(t, "v1", "ConfigMap", namespace); len(left) != 1 || left[0].GetName() != "before" {
		t.Errorf("%d ConfigMaps are left, want only the first", len(left))
	}
	next := c.Apply(t, Ref("v1", "ConfigMap", namespace, "next"))[0]
	if was, now := last.GetResourceVersion(), next.GetResourceVersion(); fmt.Sprintf("%20s", now) >= fmt.Sprintf("%20s", was) {
		t.Errorf("the version went from %s to %s", was, now)
	}
}

func TestRunCleansUpAfterAFailure(t *testing.T) {
	var child *Process
	ctx, cancel := context.WithCancel(t.Context())
	err := Run(ctx, func(t TB) {
		child = StartProcess(t, "sleep", Command("sleep", "600"))
		cancel()
		Eventually(t, "what never happens", func() error { return errors.New("not yet") })
	})
	if err == nil || child.Running() {
		t.Errorf("err = %v, child running = %v", err, child.Running())
	}
}

func TestInstallHappensOnceAndSurvivesInterruption(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	_, err := installOnce("tool", func(dir string) error {
		return errors.Join(os.MkdirAll(filepath.Join(dir, "half"), 0o755), context.Canceled)
	})
	if err == nil {
		t.Fatal("an interrupted install succeeded")
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			// Mkdir fails on a second install, and on what the first attempt left.
			if _, err := installOnce("tool", func(dir string) error { return os.Mkdir(dir, 0o755) }); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
