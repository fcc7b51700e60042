package service

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
)

// answerEarly ends work a little before the hub's deadline, which saves the results that there are.
func answerEarly(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		return context.WithTimeout(ctx, time.Until(deadline)*9/10)
	}
	return ctx, func() {}
}

// gather runs one handler on each of some clusters.
func gather(ctx context.Context, q *query, message proto.Message) (proto.Message, error) {
	ctx, cancel := answerEarly(ctx)
	defer cancel()
	r, response := message.(*peer.GatherRequest), &peer.GatherResponse{}
	var request proto.Message
	for _, part := range r.Parts {
		var err error
		if part.Request != nil {
			request, err = part.Request.UnmarshalNew()
			if err != nil {
				return nil, status.Errorf(codes.Unimplemented, "this agent does not know %s; upgrade it", r.Method)
			}
		}
		result := &peer.Gathered{Cluster: part.Cluster}
		if r.Archived {
			result.Answer, err = q.gatherArchived(ctx, part.Cluster, r.Method, request)
		} else {
			result.Answer, err = q.gatherOne(ctx, part.Cluster, r.Method, request)
		}
		code := status.Code(statusOf(err))
		if code == codes.InvalidArgument || code == codes.ResourceExhausted {
			return nil, err
		} else if err != nil {
			result.Error, result.Code = err.Error(), uint32(code)
		}
		if err := budget.Draw(ctx, 2*int64(len(result.Answer))); err != nil {
			return nil, err
		}
		response.Results = append(response.Results, result)
	}
	return response, nil
}

// gatherOne returns the answer encoded, so that what it took to build is free for the next cluster.
func (q *query) gatherOne(ctx context.Context, cluster, method string, request proto.Message) ([]byte, error) {
	if _, err := q.View.Cache(cluster); err != nil {
		return nil, err
	}
	ctx, release := budget.Part(ctx)
	defer release()
	answer, err := q.ask(ctx, cluster, func(c *livestate.Cache) (proto.Message, error) { return c.Answer(ctx, method, request) })
	if err != nil {
		return nil, err
	}
	return proto.Marshal(answer)
}

func (q *query) gatherArchived(ctx context.Context, cluster, method string, request proto.Message) ([]byte, error) {
	if q.receipt.Restricted {
		return nil, errors.New("without its cache, its history cannot be limited to the caller's rights")
	}
	ctx, release := budget.Part(ctx)
	defer release()
	answer, err := q.Caches.AnswerFromArchive(ctx, cluster, method, request)
	if err != nil {
		return nil, err
	}
	peer.SetField(answer, "served_by", q.Identity.Name)
	return proto.Marshal(answer)
}
