package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxClockSkew is how far a caller's "now" may be ahead of the hub's.
const maxClockSkew = 5 * time.Second

// fixTime replaces a duration in a request's at, so that it means the same to every agent. It is zero for none.
func fixTime(request proto.Message) (time.Time, error) {
	now := time.Now()
	at, err := filter.Time("at", peer.Text(request, "at"), now)
	switch {
	case err != nil:
		return at, badRequest(err)
	case at.After(now.Add(maxClockSkew)):
		return at, status.Errorf(codes.InvalidArgument, "at (%s) is in the future; it is %s now",
			at.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	case strings.TrimSpace(peer.Text(request, "at")) == "":
		peer.SetField(request, "at", "")
	default:
		at = time.UnixMicro(max(at.UnixMicro(), 1))
		peer.SetField(request, "at", at.UTC().Format(time.RFC3339Nano))
	}
	return at, nil
}

// oneAppAtAnyTime is oneApp, but for a past time it also finds an app that has since been deleted.
func oneAppAtAnyTime(ctx context.Context, c *call, request proto.Message) error {
	at, err := fixTime(request)
	if err != nil {
		return err
	}
	if !at.IsZero() {
		c.recallGone()
	}
	absent := oneApp(ctx, c, request)
	if at.IsZero() || status.Code(absent) != codes.NotFound || peer.Text(request, "cluster") != "" {
		return absent
	} else if err := c.addGone(at, ""); err != nil {
		return err
	}
	app := strings.TrimPrefix(peer.Text(request, "app_namespace")+"/"+peer.Text(request, "app"), "/")
	q := &historyQuery{call: c, request: &peer.HistoryRequest{
		Query: &protocol.SearchRequest{App: app}, Since: at.UnixMicro(), Limit: 1, TimesOnly: true,
	}}
	answers, sources, err := q.gather(ctx, c.clusters)
	if err != nil {
		return err
	}
	maps.DeleteFunc(answers, func(_ string, answer *peer.ClusterHistory) bool { return answer.Unconcerned })
	switch found := slices.Sorted(maps.Keys(answers)); {
	case len(found) > 1:
		return status.Errorf(codes.InvalidArgument, "app %q was in %d clusters: %s; name one with cluster",
			app, len(found), display.List(found, maxNamed))
	case len(found) == 1:
		c.unseen = sources.Missing
		peer.SetField(request, "cluster", found[0])
		return oneCluster(ctx, c, request)
	case c.goneUnknown:
		return status.Errorf(codes.Unavailable,
			"app %q may have been in a cluster that is gone, and the history database has not been read", app)
	case len(sources.Missing) > 0:
		first := sources.Missing[0]
		return status.Errorf(codes.Unavailable, "app %q may have been in cluster %s, which cannot answer: %s",
			app, first.Cluster, first.Reason)
	}
	return status.Errorf(codes.NotFound, "app %q is in no cluster, and history has no trace of it since then; `shoal apps` lists the apps",
		app)
}

// oneClusterAtAnyTime is oneCluster, but for a past time it also finds a cluster that is gone.
func oneClusterAtAnyTime(ctx context.Context, c *call, request proto.Message) error {
	if at, err := fixTime(request); err != nil {
		return err
	} else if !at.IsZero() {
		c.recallGone()
	}
	return oneCluster(ctx, c, request)
}

// askAt puts a question about the past to a holder that is new enough to understand it, or else to the history database.
func askAt[A router.Answer](ctx context.Context, c *call, request proto.Message) (none A, _ error) {
	var unanswered error
	if !c.isGone(c.cluster.ID) {
		work := router.Heavy
		work.Level = peer.Level
		answer, err := c.ask(ctx, work, request)
		if err == nil {
			return answer.(A), nil
		} else if !c.archiveMayAnswer(err) {
			return none, err
		}
		unanswered = err
	}
	results, err := askArchive[A](ctx, c, []string{c.cluster.ID}, string(c.method.Name()), func(string) proto.Message { return request })
	result := results[c.cluster.ID]
	if err = cmp.Or(err, result.Err); status.Code(err) == codes.Unavailable {
		return none,
			cmp.Or(unanswered, status.Errorf(codes.Unavailable, "cluster %s is gone, and %s", c.cluster.ID, status.Convert(err).Message()))
	} else if err != nil {
		return none, err
	}
	appendClusters(result.Answer, "missing", c.unseen)
	return result.Answer.(A), nil
}

func getManifest(ctx context.Context, c *call, r *protocol.ObjectRequest) (proto.Message, error) {
	if r.At != "" {
		return askAt[*protocol.Manifest](ctx, c, r)
	}
	return c.ask(ctx, router.OneRead, r)
}

// getHierarchy refuses at itself, since an agent of the first release would ignore it.
func getHierarchy(ctx context.Context, c *call, r *protocol.ObjectRequest) (proto.Message, error) {
	if r.At != "" {
		return nil, status.Error(codes.InvalidArgument,
			"a hierarchy takes no at; ask for the tree of the object's app, or for its manifest")
	}
	return c.ask(ctx, router.Light, r)
}
