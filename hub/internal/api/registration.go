package api

import (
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
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// echoPatience is how long a write waits for the hub's own view to show it.
const echoPatience = 2 * time.Second

// CreateCluster writes a cluster Secret.
func (s *Service) CreateCluster(ctx context.Context, r *protocol.CreateClusterRequest) (*protocol.Cluster, error) {
	// A server that gives no name needs the right on every cluster, and is then refused by the writer.
	id, _ := registry.SecretName(r.Server)
	if err := access.From(ctx).Require(ctx, access.Create, id); err != nil {
		return nil, err
	}
	config, err := configJSON(r.Config)
	if err != nil {
		return nil, err
	}
	created, err := s.Writer.Create(ctx, registry.Registration{
		Name: r.Name, Server: r.Server, Project: r.Project, Namespaces: r.Namespaces, ClusterResources: r.ClusterResources,
		Labels: r.Labels, Annotations: r.Annotations, Config: config,
	})
	return s.finishWrite(ctx, "create", nil, created, err)
}

// UpdateCluster changes only what the request sets.
func (s *Service) UpdateCluster(ctx context.Context, r *protocol.UpdateClusterRequest) (*protocol.Cluster, error) {
	c, err := s.named(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	patch := registry.Patch{
		Name: r.Name, Server: r.Server, Project: r.Project, ClusterResources: r.ClusterResources,
		Labels: r.Labels, Annotations: r.Annotations, RemoveLabels: r.RemoveLabels, RemoveAnnotations: r.RemoveAnnotations,
	}
	if r.AllNamespaces && len(r.Namespaces) > 0 {
		return nil, status.Error(codes.InvalidArgument, "namespaces and allNamespaces contradict each other; give one")
	} else if r.AllNamespaces || len(r.Namespaces) > 0 {
		patch.Namespaces = &r.Namespaces
	}
	if patch.Config, err = configJSON(r.Config); err != nil {
		return nil, err
	}
	updated, err := s.Writer.Update(ctx, c, patch)
	return s.finishWrite(ctx, "update", c, updated, err)
}

// RefreshCluster sets the refresh annotation.
func (s *Service) RefreshCluster(ctx context.Context, r *protocol.RefreshClusterRequest) (*protocol.Cluster, error) {
	c, err := s.named(ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	refreshed, err := s.Writer.Refresh(ctx, c)
	return s.finishWrite(ctx, "refresh", c, refreshed, err)
}

// DeleteCluster also removes a registration that is invalid.
func (s *Service) DeleteCluster(ctx context.Context, r *protocol.DeleteClusterRequest) (*protocol.DeleteClusterResponse, error) {
	c, err := s.named(ctx, r.Cluster)
	if status.Code(err) == codes.FailedPrecondition {
		c, err = &registry.Cluster{ID: r.Cluster}, nil
	}
	if err != nil {
		return nil, err
	}
	_, err = s.finishWrite(ctx, "delete", c, nil, s.Writer.Delete(ctx, c))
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
func (s *Service) finishWrite(ctx context.Context, action string, before, after *registry.Cluster, err error) (*protocol.Cluster, error) {
	log := s.Log.WithFields(logrus.Fields{"audit": action, "user": access.From(ctx).Name()})
	subject := after
	if subject == nil {
		subject = before
	}
	if subject != nil {
		log = log.WithFields(logrus.Fields{"cluster": subject.ID, "server": subject.Server})
	}
	if err != nil {
		log.WithError(err).Info("a change to a registration was refused")
		return nil, writeError(err)
	}
	log.Info("a registration was changed")
	ctx, cancel := context.WithTimeout(ctx, echoPatience)
	defer cancel()
	for changed := s.Fleet.Changed(); ctx.Err() == nil && !s.shows(subject.ID, before, after); changed = s.Fleet.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return s.describe(subject), nil
}

func (s *Service) shows(id string, before, after *registry.Cluster) bool {
	state := s.Fleet.Registrations()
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
