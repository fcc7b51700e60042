package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const loadWorkers = 16

type objectKey struct{ kind, namespace, name string }

// Load creates many new objects concurrently, with their statuses and owner UIDs.
// An object's owners, Namespace and CRD must come before it in the list, though
// the last two may exist already. Field managers are named as in a real cluster.
func (c *Cluster) Load(t TB, objects []*Object) {
	t.Helper()
	var uids sync.Map
	for _, wave := range loadWaves(objects) {
		group, ctx := errgroup.WithContext(contextOf(t))
		group.SetLimit(loadWorkers)
		for _, object := range wave {
			api := c.discover(t, object.GroupVersionKind())
			group.Go(func() error {
				if err := c.create(ctx, api, object.DeepCopy(), &uids); err != nil {
					return fmt.Errorf("%s: %w", describe(object), err)
				}
				return nil
			})
		}
		must(t, group.Wait(), "loading objects")
	}
}

// loadWaves groups objects so that each wave needs only those before it.
func loadWaves(objects []*Object) [][]*Object {
	var waves [][]*Object
	waveOf := map[objectKey]int{}
	for _, object := range objects {
		wave := 1
		if kind := object.GetKind(); kind == "Namespace" || kind == "CustomResourceDefinition" {
			wave = 0
		}
		for _, owner := range object.GetOwnerReferences() {
			wave = max(wave, 1+waveOf[objectKey{owner.Kind, object.GetNamespace(), owner.Name}])
		}
		waveOf[objectKey{object.GetKind(), object.GetNamespace(), object.GetName()}] = wave
		for len(waves) <= wave {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], object)
	}
	return waves
}

func (c *Cluster) create(ctx context.Context, api servedAPI, object *Object, uids *sync.Map) error {
	manager, owners := "argocd-controller", object.GetOwnerReferences()
	for i, owner := range owners {
		manager = "kube-controller-manager"
		if uid, ok := uids.Load(objectKey{owner.Kind, object.GetNamespace(), owner.Name}); ok {
			owners[i].UID = uid.(types.UID)
		}
	}
	object.SetOwnerReferences(owners)
	status, _ := object.Object["status"].(map[string]any)
	if api.hasStatus {
		delete(object.Object, "status")
	}
	live, err := c.clientFor(api, object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
	if err != nil {
		return err
	}
	uids.Store(objectKey{live.GetKind(), live.GetNamespace(), live.GetName()}, live.GetUID())
	if !api.hasStatus || len(status) == 0 {
		return nil
	}
	data, err := json.Marshal(status)
	if err != nil {
		return err
	}
	_, err = c.writeStatus(ctx, api, live, data)
	return err
}
