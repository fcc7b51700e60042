package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/wake"
	"github.com/shoal-fleet/shoal/protocol"
)

// echoTimeout is how long a write waits for the hub's own view to show it.
const echoTimeout = 2 * time.Second

// createCluster writes a cluster Secret.
func createCluster(ctx context.Context, c *call, r *protocol.CreateClusterRequest) (*protocol.Cluster, error) {
	config, err := configJSON(r.Config)
	if err != nil {
		return nil, err
	}
	created, err := c.Writer.Create(ctx, registry.Registration{
		Name: r.Name, Server: r.Server, Project: r.Project, Namespaces: r.Namespaces, ClusterResources: r.ClusterResources,
		Labels: r.Labels, Annotations: r.Annotations, Config: config,
	})
	return c.finishWrite(ctx, "create", nil, created, err)
}

// updateCluster changes only what the request sets.
func updateCluster(ctx context.Context, c *call, r *protocol.UpdateClusterRequest) (*protocol.Cluster, error) {
	patch := registry.Patch{
		Name: r.Name, Server: r.Server, Project: r.Project, ClusterResources: r.ClusterResources,
		Labels: r.Labels, Annotations: r.Annotations, RemoveLabels: r.RemoveLabels, RemoveAnnotations: r.RemoveAnnotations,
	}
	if r.AllNamespaces && len(r.Namespaces) > 0 {
		return nil, status.Error(codes.InvalidArgument, "namespaces and allNamespaces contradict each other; give one")
	} else if r.AllNamespaces || len(r.Namespaces) > 0 {
		patch.Namespaces = &r.Namespaces
	}
	var err error
	patch.Config, err = configJSON(r.Config)
	if err != nil {
		return nil, err
	}
	updated, err := c.Writer.Update(ctx, c.cluster, patch)
	return c.finishWrite(ctx, "update", c.cluster, updated, err)
}

// refreshCluster sets the refresh annotation.
func refreshCluster(ctx context.Context, c *call, _ *protocol.RefreshClusterRequest) (*protocol.Cluster, error) {
	refreshed, err := c.Writer.Refresh(ctx, c.cluster)
	return c.finishWrite(ctx, "refresh", c.cluster, refreshed, err)
}

// deleteCluster also removes a registration that is invalid.
func deleteCluster(ctx context.Context, c *call, _ *protocol.DeleteClusterRequest) (*protocol.DeleteClusterResponse, error) {
	_, err := c.finishWrite(ctx, "delete", c.cluster, nil, c.Writer.Delete(ctx, c.cluster))
	return &protocol.DeleteClusterResponse{}, err
}

func configJSON(config *structpb.Struct) (json.RawMessage, error) {
	if config == nil {
		return nil, nil
	}
	encoded, err := config.MarshalJSON()
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, "config is not valid JSON; give it the fields of a cluster Secret's config")
	}
	return encoded, nil
}

// finishWrite logs who changed what, and waits until a read on this hub would see it.
func (c *call) finishWrite(ctx context.Context, action string, before, after *registry.Cluster, err error) (*protocol.Cluster, error) {
	log := c.Log.WithFields(logrus.Fields{"audit": action, "user": access.From(ctx).Name()})
	subject := cmp.Or(after, before)
	if subject != nil {
		log = log.WithFields(logrus.Fields{"cluster": subject.ID, "server": subject.Server})
	}
	if err != nil {
		log.WithError(err).Info("a change to a registration was refused")
		return nil, writeError(err)
	}
	log.Info("a registration was changed")
	ctx, cancel := context.WithTimeout(ctx, echoTimeout)
	defer cancel()
	wake.Await(ctx, c.Service.Fleet.Changed, func() bool { return shows(c.Service.Fleet.Registrations(), subject.ID, before, after) })
	return c.Service.Fleet.Describe(c.Service.Fleet.Registrations(), subject)[0], nil
}

func shows(state *management.State, id string, before, after *registry.Cluster) bool {
	current := state.Cluster(id)
	if after == nil {
		return current != before && !slices.ContainsFunc(state.Invalid, func(i registry.Invalid) bool { return i.ID == id })
	}
	return current != nil && current != before
}

func writeError(err error) error {
	code := codes.Unavailable
	switch {
	case errors.Is(err, registry.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, registry.ErrExists):
		code = codes.AlreadyExists
	case errors.Is(err, registry.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, registry.ErrReadOnly):
		code = codes.FailedPrecondition
	}
	return status.Error(code, err.Error())
}
