package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const requestTimeout = 30 * time.Second

// HTTPError is an answer whose status is not a success.
type HTTPError struct {
	Request string
	Code    int
	Body    string
}

func (e *HTTPError) Error() string { return fmt.Sprintf("%s: HTTP %d: %s", e.Request, e.Code, e.Body) }

// StatusCode is the status of an [HTTPError], or 0 for any other error and for nil.
func StatusCode(err error) int {
	if answer, ok := errors.AsType[*HTTPError](err); ok {
		return answer.Code
	}
	return 0
}

// REST calls a JSON API. An answer is decoded into a protobuf message, a *string
// (as it came), or anything that encoding/json takes; nil discards it. A body is
// a protobuf message, a string (sent as it is), or anything for encoding/json.
type REST struct {
	URL string
	// Client defaults to http.DefaultClient.
	Client *http.Client
}

// Get reads path into answer.
func (r REST) Get(path string, answer any) error { return r.Do(http.MethodGet, path, nil, answer) }

// Post sends body to path.
func (r REST) Post(path string, body, answer any) error {
	return r.Do(http.MethodPost, path, body, answer)
}

// Do makes one request, with no retry.
func (r REST) Do(method, path string, body, answer any) error {
	client := r.Client
	if client == nil {
		client = http.DefaultClient
	}
	return callJSON(context.Background(), client, method, r.URL+path, body, answer)
}

// Status is the part of /v1/status that most tests need.
type Status struct {
	Settled           bool
	Agents, Resources int
	Clusters          struct{ Total, Successful, Failed, Unknown, Degraded, Unowned int }
}

// WaitSettled waits until a hub calls the fleet settled with these numbers of
// agents and registered clusters. Without them, a hub that had not yet heard of
// the latest change would pass.
func (r REST) WaitSettled(t TB, agents, clusters int) Status {
	t.Helper()
	var status Status
	Eventually(t, fmt.Sprintf("%d agents to settle on %d clusters", agents, clusters), func() error {
		status = Status{}
		if err := r.Get("/v1/status", &status); err != nil {
			return err
		}
		if !status.Settled || status.Agents != agents || status.Clusters.Total != clusters {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return status
}

func probe(ctx context.Context, client *http.Client, url string) error {
	return callJSON(ctx, client, http.MethodGet, url, nil, nil)
}

func callJSON(ctx context.Context, client *http.Client, method, url string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	data, err := encodeBody(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	data, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return &HTTPError{Request: method + " " + url, Code: response.StatusCode, Body: string(data)}
	}
	return decodeAnswer(data, answer)
}

func encodeBody(body any) ([]byte, error) {
	switch body := body.(type) {
	case nil:
		return nil, nil
	case string:
		return []byte(body), nil
	case proto.Message:
		return protojson.Marshal(body)
	default:
		return json.Marshal(body)
	}
}

func decodeAnswer(data []byte, answer any) error {
	switch answer := answer.(type) {
	case nil:
		return nil
	case *string:
		*answer = string(data)
		return nil
	case proto.Message:
		return protojson.Unmarshal(data, answer)
	default:
		return json.Unmarshal(data, answer)
	}
}
