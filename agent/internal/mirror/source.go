package mirror

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/schedule"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

var errUnanswered = errors.New("the watch request is not answered")

// Page is what a list says about itself.
type Page = wire.Page

// source makes the list and watch requests for one kind, in one namespace or in all.
type source struct {
	conn *apiclient.Connection
	path string
	// encoding is the one to ask for. The server may answer in JSON instead.
	encoding                     store.Encoding
	labelSelector, fieldSelector string
}

// open leaves out the parameters that are empty.
func (s source) open(ctx context.Context, query url.Values) (*apiclient.Response, error) {
	query.Set("labelSelector", s.labelSelector)
	query.Set("fieldSelector", s.fieldSelector)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return s.conn.Do(ctx, apiclient.Request{Path: s.path, Query: query, Accept: apiclient.Accept(s.encoding), Gzip: !query.Has("watch")})
}

// page reads one page of a list, or with a limit of 0 all of it. A ticket, if there is one, hears of the progress.
func (s source) page(ctx context.Context, limit int, token string, ticket *schedule.Ticket,
	item func(store.Encoding, []byte) error,
) (Page, error) {
	query := url.Values{"continue": {token}}
	if limit > 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	resp, err := s.open(ctx, query)
	if err != nil {
		return Page{}, err
	}
	defer resp.Close()
	var body io.Reader = resp.Body
	if ticket != nil {
		body = ticket.Reader(body)
	}
	return wire.ReadList(body, resp.Encoding, func(raw []byte) error { return item(resp.Encoding, raw) })
}

// watch opens one that the server should end after lifetime, and accept within timeout. The query says where it starts.
func (s source) watch(ctx context.Context, query url.Values, lifetime, timeout time.Duration) (*watch, error) {
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds())))
	openedAt := time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(timeout, func() { cancel(errUnanswered) }).Stop()
	resp, err := s.open(ctx, query)
	if err != nil {
		if errors.Is(context.Cause(ctx), errUnanswered) {
			err = errUnanswered
		}
		cancel(nil)
		return nil, err
	}
	events := wire.NewEvents(resp.Body, resp.Encoding)
	return &watch{Response: resp, events: events, cancel: cancel, openedAt: openedAt, answeredAt: time.Now(), lifetime: lifetime}, nil
}
