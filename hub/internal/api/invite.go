package api

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	defaultTokenTTL = 24 * time.Hour
	maxTokenTTL     = 30 * 24 * time.Hour
)

// invitedCluster needs the right on the cluster whose ID the name will be.
func invitedCluster(ctx context.Context, c *call, request proto.Message) error {
	return access.From(ctx).Require(ctx, c.right, strings.TrimSpace(peer.Text(request, "name")))
}

func inviteCluster(ctx context.Context, c *call, r *protocol.InviteClusterRequest) (*protocol.Invitation, error) {
	name, ttl := strings.TrimSpace(r.Name), defaultTokenTTL
	if r.Ttl != "" {
		ttl, _ = time.ParseDuration(strings.TrimSpace(r.Ttl))
	}
	if ttl <= 0 || ttl > maxTokenTTL {
		return nil, status.Errorf(codes.InvalidArgument, "ttl %.40q is not a time above zero and up to 720h; write it like 30m or 24h",
			r.Ttl)
	}
	before := c.Service.Fleet.Registrations().Cluster(name)
	if before != nil && before.Source != registry.SourceConnector {
		return nil, status.Errorf(codes.AlreadyExists, "a cluster from %s has the ID %s; choose another name", before.Source, name)
	}
	var denied error
	invitation := registry.Invitation{
		Name: name, Expires: time.Now().Add(ttl), Replace: r.Replace, Patch: registry.Patch{Labels: r.Labels},
		MayUpdate: func() error {
			denied = access.From(ctx).Require(ctx, access.Update, name)
			return denied
		},
	}
	if len(r.Namespaces) > 0 {
		invitation.Patch.Namespaces, invitation.Patch.ClusterResources = &r.Namespaces, &r.ClusterResources
	}
	if r.Project != "" {
		invitation.Patch.Project = &r.Project
	}
	invited, token, err := c.Writer.Invite(ctx, invitation)
	if denied != nil {
		return nil, denied
	}
	cluster, err := c.finishWrite(ctx, "invite", before, invited, err)
	if err != nil {
		return nil, err
	}
	return &protocol.Invitation{Cluster: cluster, Token: token, ExpiresAt: timestamppb.New(invitation.Expires)}, nil
}
