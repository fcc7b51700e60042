package livestate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shoal-fleet/shoal/agent/livestate"
)

// This caches the cluster of the current kubeconfig context, and prints each app's tree.
func Example() {
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err == nil {
		err = printApps(config)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func printApps(config *rest.Config) error {
	manager, err := livestate.NewManager(livestate.Options{})
	if err != nil {
		return err
	}
	defer manager.Close()
	cache, err := manager.Cache(livestate.Cluster{ID: "current", Config: config})
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	results, err := cache.WaitForSync(ctx)
	if err != nil {
		return err
	}
	for _, result := range results {
		if result.Err != nil {
			fmt.Println("cannot read", result.Kind+":", result.Err)
		}
	}

	for _, app := range cache.Apps() {
		tree, err := cache.Tree(app.Name)
		if err != nil {
			return err
		}
		fmt.Println(tree.App, tree.Health.Status)
		for _, node := range tree.Nodes {
			fmt.Println(" ", node.Kind, node.Name, node.Health.GetStatus())
		}
	}
	return nil
}

// A filter shares clusters out among processes. A cache contacts its cluster only once it is started.
func ExampleManager_Cache() {
	manager, err := livestate.NewManager(livestate.Options{Filter: func(id string) bool { return id == "east" }})
	if err != nil {
		log.Fatal(err)
	}
	defer manager.Close()

	for _, id := range []string{"east", "west"} {
		cache, err := manager.Cache(livestate.Cluster{ID: id, Config: &rest.Config{Host: "https://" + id + ".example.com"}})
		if refused, is := errors.AsType[*livestate.FilteredError](err); is {
			fmt.Println(refused.Cluster, "belongs to another process")
		} else if err == nil {
			fmt.Println(id, "is held here; synced:", cache.Status().Synced)
		}
	}
	// Output:
	// east is held here; synced: false
	// west belongs to another process
}
