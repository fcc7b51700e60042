package protocol_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/shoal-fleet/shoal/protocol"
)

// This lists what is unhealthy in production.
func ExampleDial() {
	hub, err := protocol.Dial(os.Getenv("SHOAL_SERVER"), protocol.ClientOptions{Token: os.Getenv("SHOAL_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = hub.Close() }()

	request := &protocol.SearchRequest{ClusterSelector: "env=prod", Health: "unhealthy"}
	for {
		page, err := hub.SearchResources(context.Background(), request)
		if err != nil {
			log.Print(err)
			return
		}
		for _, r := range page.Items {
			fmt.Printf("%s: %s %s/%s: %q\n", r.Cluster, r.Kind, r.Namespace, r.Name, r.Health.GetMessage())
		}
		// A cluster that could not answer is not a healthy one.
		for _, doubt := range append(page.Missing, page.Incomplete...) {
			fmt.Printf("%s: unknown: %q\n", doubt.Cluster, doubt.Reason)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return
		}
	}
}

// This keeps the health of every app current, until the watch ends.
func ExampleClient_watch() {
	hub, err := protocol.Dial(os.Getenv("SHOAL_SERVER"), protocol.ClientOptions{Token: os.Getenv("SHOAL_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = hub.Close() }()

	stream, err := hub.Watch(context.Background(), &protocol.WatchRequest{Topics: "apps"})
	health := map[[2]string]string{}
	for err == nil {
		var event *protocol.WatchEvent
		if event, err = stream.Recv(); err != nil {
			break
		}
		switch key := [2]string{event.App.GetName(), event.App.GetCluster()}; event.Type {
		case protocol.EventAdded, protocol.EventModified:
			health[key] = event.App.Health.GetStatus()
		case protocol.EventDeleted:
			delete(health, key)
		case protocol.EventSynced:
			fmt.Println("in step with", len(health), "apps")
		}
	}
	// After a RESET event or an error, forget the state and watch again.
	log.Print(err)
}
