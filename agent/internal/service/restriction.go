package service

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/tenancy"
)

// restrictions has those of a call, by cluster.
type restrictions map[string]*tenancy.Restriction

// openRestricted reads a call's envelope, which is nil from a hub of the first release.
func openRestricted(ctx context.Context) (*peer.Envelope, restrictions, error) {
	envelope, err := peer.EnvelopeOf(ctx)
	if len(envelope.GetRestricted()) == 0 {
		return envelope, nil, err
	}
	byCluster := restrictions{}
	for _, restricted := range envelope.Restricted {
		compiled, err := compileRestriction(restricted.Restriction)
		if err != nil {
			return nil, nil, err
		}
		for _, cluster := range restricted.Clusters {
			byCluster[cluster] = compiled
		}
	}
	return envelope, byCluster, nil
}

func compileRestriction(message *peer.Restriction) (*tenancy.Restriction, error) {
	compiled, err := tenancy.Compile(message)
	if err != nil {
		return nil, status.Errorf(peer.CannotAnswer, "its agent cannot apply the caller's rights: %v", err)
	}
	return compiled, nil
}

// apply returns a cluster's cache as the caller may see it.
func (r restrictions) apply(cluster string, cache *livestate.Cache) *livestate.Cache {
	if restriction := r[cluster]; restriction != nil {
		return cache.Restrict(restriction)
	}
	return cache
}

// useForStream returns the cache that a stream about one cluster may read, and sends the receipt of a restriction.
func (s *Service) useForStream(stream grpc.ServerStream, cluster string) (*livestate.Cache, error) {
	_, restricted, err := openRestricted(stream.Context())
	if err == nil && restricted != nil {
		err = stream.SendHeader((&peer.Receipt{Restricted: true}).Header())
	}
	if err != nil {
		return nil, status.Error(peer.CannotAnswer, status.Convert(err).Message())
	}
	cache, err := s.View.Use(stream.Context(), cluster)
	if err != nil {
		return nil, err
	}
	return restricted.apply(cluster, cache), nil
}
