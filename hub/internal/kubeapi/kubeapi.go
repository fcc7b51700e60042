// Package kubeapi serves a read-only Kubernetes API for the whole fleet and for
// each cluster. It only translates: every answer comes from the hub's service,
// which checks the caller's rights. Tables and the fleet's full objects come from
// the caches, and one cluster's full objects are read live.
package kubeapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/shoal-fleet/shoal/protocol"
)

// Prefix is where the API is mounted.
const Prefix = "/k8s"

type handler struct {
	client Client
	lists  listMemory
}

// Client is the hub's own service.
type Client struct {
	protocol.ShoalClient
	protocol.KubernetesClient
	protocol.IncidentsClient
	protocol.AccessClient
}

// NewClient calls the service through conn.
func NewClient(conn grpc.ClientConnInterface) Client {
	return Client{
		protocol.NewShoalClient(conn), protocol.NewKubernetesClient(conn),
		protocol.NewIncidentsClient(conn), protocol.NewAccessClient(conn),
	}
}

// Handler serves Prefix and all below it by calling the service through client.
func Handler(client Client) http.Handler {
	return &handler{client: client}
}

// call is one request.
type call struct {
	*handler
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	// served is the discovery of the endpoint. Its Cluster is empty for the fleet.
	served *protocol.DiscoverResponse
	// discovering is set for /api, /apis and what they lead to, down to a version.
	discovering bool
	// streaming is set once the headers of a watch have been sent, and onBegin, if any, is called then.
	streaming bool
	onBegin   func()
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Type", jsonType)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	c := &call{handler: h, w: w, r: r}
	if err := c.serve(ctx); err != nil {
		c.fail(err)
	}
}

func (c *call) serve(ctx context.Context) error {
	token := c.r.Header.Get("Authorization")
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return refuse(http.StatusUnauthorized, "the token has characters that no token has; copy it again")
	}
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", token)
	cluster, path, err := splitPath(c.r.URL)
	if err != nil {
		return err
	}
	_, rest, isAPI := splitGroup(path)
	c.discovering = isAPI && len(rest) <= 1
	if c.r.Header.Get("Impersonate-User") != "" {
		return refuse(http.StatusForbidden, "Shoal does not impersonate; leave out --as, and use that user's own token")
	} else if c.posts(path, whoAmIPath) {
		return c.serveWhoAmI(ctx)
	}
	// This comes first, so that nothing about clusters is answered without the access check.
	c.served, err = c.client.Discover(ctx, &protocol.DiscoverRequest{Cluster: cluster})
	if err != nil {
		return err
	}
	if len(c.served.Items) > 0 {
		c.served.Items = append(c.served.Items, eventsKind())
	}
	c.query, err = url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return refuse(http.StatusBadRequest, "the URL's parameters do not parse: %.80s", err)
	}
	return c.route(ctx, path)
}

func (c *call) fleetWide() bool { return c.served.Cluster == "" }

// splitPath keeps the escaped slashes of a cluster's URL within their segment.
func splitPath(address *url.URL) (cluster string, path []string, err error) {
	for segment := range strings.FieldsFuncSeq(address.EscapedPath(), func(r rune) bool { return r == '/' }) {
		text, err := url.PathUnescape(segment)
		if err != nil || !utf8.ValidString(text) {
			return "", nil, refuse(http.StatusBadRequest, "the path is not valid UTF-8; check its escapes")
		}
		path = append(path, text)
	}
	if len(path) >= 3 && path[1] == "clusters" {
		return path[2], path[3:], nil
	}
	return "", path[min(1, len(path)):], nil
}

func (c *call) route(ctx context.Context, path []string) error {
	group, rest, isAPI := splitGroup(path)
	switch {
	case c.posts(path, accessReviewPath):
		return c.serveAccessReview(ctx)
	case c.posts(path, rulesReviewPath):
		return c.serveRulesReview(ctx)
	case isAPI && len(rest) > 1:
		return c.serveResource(ctx, group, rest[0], rest[1:])
	case c.r.Method != http.MethodGet:
		return readOnly(c.r.Method)
	case isAPI && len(rest) == 1:
		return c.serveVersionResources(group, rest[0])
	case isAPI:
		return c.serveGroups(path[0] == "api", group)
	case len(path) == 1 && path[0] == "version":
		return c.serveServerVersion()
	case len(path) > 0 && path[0] == "openapi":
		return c.serveSchema(ctx, path[1:])
	}
	return refuse(http.StatusNotFound, "%.200q is not served; use /api, /apis or /version, under /k8s or /k8s/clusters/ID", c.r.URL.Path)
}

// splitGroup returns what follows the API group in a path.
func splitGroup(path []string) (group string, rest []string, isAPI bool) {
	switch {
	case len(path) == 0 || (path[0] != "api" && path[0] != "apis"):
		return "", nil, false
	case path[0] == "api" || len(path) == 1:
		return "", path[1:], true
	}
	return path[1], path[2:], true
}
