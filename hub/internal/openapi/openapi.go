// Package openapi serves the description of the REST API.
package openapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/shoal-fleet/shoal/internal/version"
	"github.com/shoal-fleet/shoal/protocol"
)

// Handler needs no login, since the description is the same for every fleet of a release.
func Handler(needsToken bool) http.Handler {
	document := sync.OnceValues(func() ([]byte, error) { return describe(needsToken) })
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		text, err := document()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	})
}

// describe adds what the generator cannot know.
func describe(needsToken bool) ([]byte, error) {
	var api spec.Swagger
	if err := json.Unmarshal([]byte(protocol.OpenAPI), &api); err != nil {
		return nil, fmt.Errorf("the built-in description does not parse: %w", err)
	}
	api.Info.Title, api.Info.Version = "Shoal", version.String()
	if needsToken {
		token := spec.SecuritySchemeProps{
			Type: "apiKey", In: "header", Name: "Authorization", Description: "Bearer, a space and the token.",
		}
		api.SecurityDefinitions = spec.SecurityDefinitions{"token": {SecuritySchemeProps: token}}
		api.Security = []map[string][]string{{"token": {}}}
	}
	for _, path := range api.Paths.Paths {
		if path.Get != nil {
			describeStream(path.Get)
		}
	}
	return json.Marshal(&api)
}

// describeStream replaces the gateway's wrapping of a stream, since the hub sends server-sent events instead.
func describeStream(operation *spec.Operation) {
	answer := operation.Responses.StatusCodeResponses[http.StatusOK]
	if event, streamed := answer.Schema.Properties["result"]; streamed {
		answer.Schema, answer.Description = &event, "Server-sent events, with one of these on each data line."
		operation.Responses.StatusCodeResponses[http.StatusOK], operation.Produces = answer, []string{"text/event-stream"}
	}
}
