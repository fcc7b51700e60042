package api

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
)

// gather runs a handler of package livestate on each of some clusters, with one call for each
// agent. It returns the answers by cluster, and what they lack. A request that requestFor
// gives for several clusters in a row is sent once.
func gather[A router.Answer](
	ctx context.Context, c *call, clusters []*registry.Cluster, method string, requestFor func(cluster string) proto.Message,
) (map[string]A, *router.Sources, error) {
	c.Fleet.Wake(ctx, clusters)
	results, err := scatterHandler[A](ctx, c.Router, idsOf(clusters), &peer.GatherRequest{Method: method}, requestFor)
	if err != nil {
		return nil, nil, err
	}
	answers, sources := collect[A](clusters, results)
	return answers, sources, nil
}

func collect[A router.Answer](clusters []*registry.Cluster, results map[string]router.Result) (map[string]A, *router.Sources) {
	answers, sources := make(map[string]A, len(results)), &router.Sources{}
	for _, cluster := range clusters {
		result := results[cluster.ID]
		sources.Add(cluster.ID, result)
		if result.Err == nil {
			answers[cluster.ID] = result.Answer.(A)
		}
	}
	return answers, sources
}

func scatterHandler[A router.Answer](
	ctx context.Context, via *router.Router, clusters []string, head *peer.GatherRequest, requestFor func(cluster string) proto.Message,
) (map[string]router.Result, error) {
	work := router.Heavy
	work.Level = peer.Level
	return via.Scatter(ctx, clusters, work, func(ctx context.Context, call *router.Call) (map[string]router.Result, error) {
		request, err := gatherRequest(head, call.Clusters, requestFor)
		if err != nil {
			return nil, err
		}
		response := &peer.GatherResponse{}
		if err := call.Invoke(ctx, peer.Agent_Gather_FullMethodName, request, response); err != nil {
			return nil, err
		}
		return decodeGathered[A](ctx, response)
	})
}

func gatherRequest(head *peer.GatherRequest, clusters []string, requestFor func(string) proto.Message) (_ *peer.GatherRequest, err error) {
	request := proto.CloneOf(head)
	var last proto.Message
	for _, cluster := range clusters {
		part := &peer.GatherPart{Cluster: cluster}
		if own := requestFor(cluster); own != last {
			last = own
			part.Request, err = anypb.New(own)
			if err != nil {
				return nil, badRequest(err)
			}
		}
		request.Parts = append(request.Parts, part)
	}
	return request, nil
}

func decodeGathered[A router.Answer](ctx context.Context, response *peer.GatherResponse) (map[string]router.Result, error) {
	results := make(map[string]router.Result, len(response.Results))
	var none A
	for _, result := range response.Results {
		if result.Code != 0 {
			results[result.Cluster] = router.Result{Err: status.Error(codes.Code(result.Code), result.Error)}
			continue
		}
		answer := none.ProtoReflect().New()
		if err := budget.Draw(ctx, budget.ProtoCost(answer.Descriptor(), result.Answer)); err != nil {
			return nil, err
		}
		if err := proto.Unmarshal(result.Answer, answer.Interface()); err != nil {
			return nil, fmt.Errorf("its agent's answer is damaged: %w", err)
		}
		results[result.Cluster] = router.Result{Answer: answer.Interface().(A)}
	}
	return results, nil
}
