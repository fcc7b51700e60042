package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

// streamLogs relays the log of one Pod, or those of an app's Pods.
func streamLogs(ctx context.Context, c *call, r *protocol.LogsRequest, stream grpc.ServerStream) error {
	if err := checkLogsRequest(r, len(c.clusters)); err != nil {
		return badRequest(err)
	}
	granted, err := c.scopeAmong(ctx, access.ReadLogs, c.clusters)
	if err != nil {
		return err
	}
	rights := &logRights{call: *c, granted: granted, heard: map[string]bool{}}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	batches := make(chan *protocol.LogBatch)
	send := func(batch *protocol.LogBatch) {
		pause.Send(ctx, batches, batch)
	}
	go func() {
		if r.Pod != "" {
			end(cmp.Or(readPodLog(ctx, c, r, send), io.EOF))
		} else {
			end(cmp.Or(readAppLogs(ctx, c, r, send), io.EOF))
		}
	}()
	if err := deliverLogs(ctx, rights, batches, stream); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// checkLogsRequest also fixes since, so that it means one time for all containers.
func checkLogsRequest(r *protocol.LogsRequest, clusters int) error {
	since, err := filter.Time("since", r.Since, time.Now())
	selectsApps := strings.TrimSpace(r.App+r.ApplicationSet+r.AppSelector) != ""
	switch {
	case err != nil:
		return err
	case r.GetTail() < 0:
		return errors.New("tail is negative; give a number of lines, or leave it out for all")
	case len(r.Namespace+r.Pod+r.Container) > filter.MaxLength:
		return errors.New("namespace, pod or container is longer than any name; check it")
	case r.Namespace+r.Pod == "" && !selectsApps:
		return errors.New("there is nothing to read; give app, applicationSet or appSelector, or else cluster, namespace and pod")
	case r.Namespace+r.Pod != "" && (selectsApps || r.AppNamespace+r.Except != "" || r.Namespace == "" || r.Pod == "" || clusters != 1):
		return errors.New("one Pod is named by one cluster, a namespace and a pod, and takes no app; an app's namespace is appNamespace")
	case !since.IsZero():
		r.Since = since.Format(time.RFC3339)
	}
	r.Follow = r.Follow && !r.Previous
	return nil
}

// logRights notices when a caller loses some of the right under which logs were opened.
type logRights struct {
	call
	granted *access.Scope
	heard   map[string]bool
}

func (r *logRights) check(ctx context.Context) error {
	heard := slices.Collect(maps.Keys(r.heard))
	ids := func() []string {
		return slices.Compact(slices.Sorted(slices.Values(append(idsOf(r.clusters), heard...))))
	}
	now, err := access.From(ctx).Scope(ctx, access.ReadLogs, ids, r.named...)
	if err != nil {
		return err
	}
	for _, cluster := range heard {
		if !now.Has(cluster) {
			return r.refuse(ctx, access.ReadLogs, cluster)
		} else if !now.Covers(r.granted, cluster) {
			return status.Errorf(codes.PermissionDenied, "your right read-logs now has less of cluster %s; ask again", cluster)
		}
	}
	r.granted = now
	return nil
}

// deliverLogs writes to the client for as long as it keeps its right on the clusters that it has heard from.
func deliverLogs(ctx context.Context, rights *logRights, batches <-chan *protocol.LogBatch, stream grpc.ServerStream) (err error) {
	ticks := time.Tick(rightsInterval)
	for begun := false; err == nil; {
		select {
		case batch := <-batches:
			if !begun {
				begun, err = true, stream.SendHeader(acceptedHeader)
			}
			if batch.Cluster != "" {
				rights.heard[batch.Cluster] = true
			}
			err = cmp.Or(err, stream.SendMsg(batch))
		case <-ticks:
			err = rights.check(ctx)
		case <-rights.Stopping:
			err = status.Error(codes.Unavailable, "this hub is shutting down; try again")
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func readPodLog(ctx context.Context, c *call, r *protocol.LogsRequest, send func(*protocol.LogBatch)) error {
	cluster := c.clusters[0]
	if _, _, err := c.withRight(ctx, access.ReadLogs, c.clusters); err != nil {
		return err
	}
	if err := c.checkNamespace(ctx, access.ReadLogs, cluster); err != nil {
		return err
	}
	c.Fleet.Wake(ctx, []*registry.Cluster{cluster})
	reader := &logReader{request: &peer.LogRequest{
		Cluster: cluster.ID, Namespace: r.Namespace, Pod: r.Pod, Container: r.Container,
		Follow: r.Follow, Previous: r.Previous, Since: r.Since, Tail: r.Tail,
	}}
	return reader.read(ctx, c.Router, send)
}
