package agent

import (
	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
	"github.com/shoal-fleet/shoal/shard"
)

// view is where an agent stands at one moment. It never changes.
type view struct {
	state         shard.State
	placementHash string
	participants  int
	// tookOver stays true once the agent has caught up on its first share.
	tookOver bool
	warnings []string
	holdings map[string]standing
}

// standing is an agent's relation to one cluster.
type standing struct {
	cluster *registry.Cluster
	// rank is 1 for the owner, more for a standby, and 0 when not assigned.
	rank int
	// cache is set once it has been started or restored.
	cache    *livestate.Cache
	fetching bool
	// unmonitored means that the cluster waits for its first use.
	unmonitored bool
	// weighed means that placement has had the chance to learn the cache's size.
	weighed bool
	// refused is why the registration cannot be used, and delayed why there is no room.
	refused, delayed string
}

// describe gives a standing as other members hear of it, without apps.
func (s standing) describe() *peer.Holding {
	h := &peer.Holding{Cluster: s.cluster.ID, Rank: uint32(s.rank), Reason: s.delayed}
	switch {
	case s.refused != "":
		h.Phase, h.Reason, h.CaughtUp = peer.Phase_PHASE_FAILED, s.refused, true
		h.Info = &protocol.ClusterInfo{ConnectionState: &protocol.ConnectionState{Status: "Failed", Message: s.refused}}
	case s.cache != nil:
		status := s.cache.Status()
		h.Phase, h.CaughtUp = phaseOf(status), status.CaughtUp && (s.weighed || !status.Synced)
		h.Info, h.Freshness, h.Problems, h.Progress = status.Info, status.Freshness, status.Problems, status.Progress
		h.Bytes, h.Resources = uint64(status.Bytes), uint32(status.Resources)
	case s.fetching:
		h.Phase = peer.Phase_PHASE_FETCHING
	case s.unmonitored:
		h.Phase = peer.Phase_PHASE_UNMONITORED
	}
	return h
}

func phaseOf(status livestate.Status) peer.Phase {
	if status.Synced {
		return peer.Phase_PHASE_SERVING
	} else if status.Info.GetConnectionState().GetStatus() == "Failed" {
		return peer.Phase_PHASE_FAILED
	}
	return peer.Phase_PHASE_LISTING
}
