package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// pageBytes is the size of items at which an agent leaves its other clusters to the next page.
const pageBytes = 8 << 20

// query is one call from a hub.
type query struct {
	*Service
	method     string
	envelope   *peer.Envelope
	restricted restrictions
	receipt    peer.Receipt
	// catchUpBy is when to stop waiting for changes that the hub expects.
	catchUpBy time.Time
}

type answerer func(context.Context, *query, proto.Message) (proto.Message, error)

// query serves a unary method within the budget and under the hub's envelope.
func (s *Service) query(method string, newRequest func() proto.Message, answer answerer) grpc.StreamDesc {
	return budget.Method(method, func(stream grpc.ServerStream) error {
		ctx, release := s.Work.Open(stream.Context(), false)
		defer release()
		envelope, restricted, err := openRestricted(ctx)
		if err != nil {
			return err
		}
		request := newRequest()
		if err := budget.Receive(ctx, stream, request); err != nil {
			return err
		}
		q := &query{Service: s, method: method, envelope: envelope, restricted: restricted, catchUpBy: time.Now().Add(catchUpTimeout)}
		q.receipt.Restricted = restricted != nil
		reply, err := answer(ctx, q, request)
		if envelope != nil {
			_ = stream.SetHeader(q.receipt.Header()) // fails only if the hub has left
		}
		if err != nil {
			return statusOf(err)
		}
		return budget.Send(stream, reply)
	})
}

// read runs a query on a cache, and reports whether the cache lacked changes that the hub knows of.
func (q *query) read(ctx context.Context, cluster string, cache *livestate.Cache, run func()) (behind bool) {
	expected := q.envelope.GetExpected()[cluster].GetItems()
	behind = !catchUp(ctx, cache, expected, q.catchUpBy)
	run()
	if recent := recentPositions(cache.Positions(), expected); len(recent) > 0 {
		if q.receipt.Recent == nil {
			q.receipt.Recent = map[string]*peer.Positions{}
		}
		q.receipt.Recent[cluster] = &peer.Positions{Items: recent}
	}
	return behind
}

// ask answers from one cluster's cache, and signs the answer.
func (q *query) ask(ctx context.Context, cluster string, answer func(*livestate.Cache) (proto.Message, error)) (proto.Message, error) {
	cache, err := q.View.Use(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var reply proto.Message
	behind := q.read(ctx, cluster, cache, func() { reply, err = answer(q.restricted.apply(cluster, cache)) })
	if behind && errors.Is(err, livestate.ErrNotFound) {
		return nil, fmt.Errorf("the cache of cluster %s does not have it, but lacks the latest changes, so it may exist; try again",
			cluster)
	} else if err != nil {
		return nil, err
	}
	peer.SetField(reply, "served_by", q.Identity.Name)
	if dated, is := reply.(interface{ GetFreshness() *protocol.Freshness }); is && behind {
		peer.SetField(reply, "freshness", &protocol.Freshness{Stale: true, ConfirmedAt: dated.GetFreshness().GetConfirmedAt()})
	}
	return reply, nil
}

func answerOne(ctx context.Context, q *query, request proto.Message) (proto.Message, error) {
	return q.ask(ctx, peer.Text(request, "cluster"), func(c *livestate.Cache) (proto.Message, error) {
		return c.Answer(ctx, q.method, request)
	})
}

func diff(ctx context.Context, q *query, request proto.Message) (proto.Message, error) {
	r := request.(*peer.DiffRequest)
	return q.ask(ctx, r.Targets.GetCluster(), func(c *livestate.Cache) (proto.Message, error) {
		return c.Diff(ctx, r.Targets, r.CompareSecrets)
	})
}

// search goes through the clusters in order, until the page is full.
func search(ctx context.Context, q *query, request proto.Message) (proto.Message, error) {
	r := request.(*peer.SearchRequest)
	compiled, err := livestate.NewQuery(r.Query)
	if err != nil {
		return nil, err
	}
	ctx, cancel := answerEarly(ctx)
	defer cancel()
	response, room, bytes := &peer.SearchResponse{}, int(r.Query.GetPageSize()), 0
	for _, id := range r.Clusters {
		var after *protocol.ResourceRef
		if id == r.AfterCluster {
			after = r.After
		}
		result, err := q.searchCluster(ctx, id, compiled, after, room)
		code := status.Code(statusOf(err))
		if code == codes.InvalidArgument || code == codes.ResourceExhausted {
			return nil, err
		} else if err != nil {
			result = &peer.ClusterResult{Cluster: id, Error: err.Error(), Code: uint32(code)}
		}
		response.Results = append(response.Results, result)
		room -= len(result.Items)
		for _, item := range result.Items {
			bytes += len(item)
		}
		if result.Truncated || bytes >= pageBytes {
			break
		}
	}
	return response, nil
}

func (q *query) searchCluster(
	ctx context.Context, id string, compiled *livestate.Query, after *protocol.ResourceRef, room int,
) (*peer.ClusterResult, error) {
	cache, err := q.View.Cache(id)
	if err != nil {
		return nil, err
	}
	var page *livestate.Page
	behind := q.read(ctx, id, cache, func() { page, err = q.restricted.apply(id, cache).Search(ctx, compiled, after, room) })
	if err != nil {
		return nil, err
	}
	page.Freshness.Stale = page.Freshness.Stale || behind
	items := make([][]byte, len(page.Items))
	for i, item := range page.Items {
		item.Stale = item.Stale || behind
		items[i], err = proto.Marshal(item)
		if err != nil {
			return nil, err
		}
	}
	return &peer.ClusterResult{
		Cluster: id, Items: items, Truncated: page.More, Counts: page.Counts,
		Freshness: page.Freshness, Problems: page.Problems, UnknownKind: page.UnknownKind, Coverage: coverageOf(page),
	}, nil
}

func coverageOf(page *livestate.Page) *peer.Coverage {
	c := page.Coverage
	return &peer.Coverage{
		UnknownKinds: c.UnknownKinds, UnknownGroups: c.UnknownGroups,
		UnwatchedKinds: c.UnwatchedKinds, UnwatchedNamespaces: c.UnwatchedNamespaces,
		Evaluated: c.Evaluated, Matched: c.Matched, Failed: c.Failed, FirstFailure: c.FirstFailure,
		Unkept: c.Unkept, Columns: c.Columns,
	}
}
