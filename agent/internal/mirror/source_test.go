package mirror

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

func serve(t *testing.T, handler http.HandlerFunc) source {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	conn := apiclient.New(&rest.Config{Host: server.URL}).NewConnection()
	t.Cleanup(conn.Close)
	return source{conn: conn, path: "/api/v1/events", encoding: store.JSON, fieldSelector: "type=Warning"}
}

func TestPageSendsNoEmptyParameter(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[{}]}`, r.URL.RawQuery)
	})
	for _, c := range []struct {
		limit       int
		token, want string
	}{
		{0, "", "fieldSelector=type%3DWarning"},
		{5, "next", "continue=next&fieldSelector=type%3DWarning&limit=5"},
	} {
		page, err := s.page(t.Context(), c.limit, c.token, nil, func(store.Encoding, []byte) error { return nil })
		if err != nil || page.Continue != c.want {
			t.Errorf("got %q and %v; want %q", page.Continue, err, c.want)
		}
	}
}

func TestWatchTellsAnOrderlyEndFromABrokenOne(t *testing.T) {
	const events = `{"type":"ADDED","object":{}} {"type":"BOOKMARK","object":{}}`
	for body, broken := range map[string]bool{events: false, events + `{"type":`: true} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, body) })
		w, err := s.watch(t.Context(), url.Values{}, time.Minute, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		var seen []string
		err = w.each(func(eventType string, _ store.Encoding, _ []byte) error {
			seen = append(seen, eventType)
			return nil
		})
		w.close()
		if (err != nil) != broken || wire.IsConnectionError(err) != broken {
			t.Errorf("%s: ended with %v", body, err)
		}
		if !slices.Equal(seen, []string{wire.Added, wire.Bookmark}) || w.probed().Bookmarks != 1 {
			t.Errorf("%s: got %v and %d bookmarks", body, seen, w.probed().Bookmarks)
		}
	}
}

func TestUnansweredWatchIsGivenUp(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if _, err := s.watch(t.Context(), url.Values{}, time.Minute, 10*time.Millisecond); !errors.Is(err, errUnanswered) {
		t.Errorf("got %v", err)
	}
}
