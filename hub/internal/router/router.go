// Package router takes queries to the agents. It can ask about one cluster, scatter
// a query over many with one call for each agent, and follow a stream. Only it knows
// about holders, failover and hedging, and it says what an answer lacks.
package router

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
)

// Agents is what a router needs to know of a fleet.
type Agents interface {
	// Holders returns the agents that hold a cluster or should, best first.
	Holders(cluster string) []Holder
	// Changed returns a channel that is closed when the holders may have changed.
	Changed() <-chan struct{}
	// WhyNoData explains a cluster that no agent serves, and is "" for any other.
	WhyNoData(cluster string) string
	// Observe is told of the changes that an answer may have shown.
	Observe(cluster string, positions []*peer.Position)
}

// Holder is an agent that can be asked about a cluster.
type Holder struct {
	Name string
	Conn grpc.ClientConnInterface
	// Level is the agent's peer.Level. One of the first release has 0, and watches one cluster on each stream.
	Level uint32
	// Serving means that it has data, Fresh that this is current, and Responsive that the agent reports.
	Serving, Fresh, Responsive bool
	// Problems counts the parts of the cluster that it cannot read.
	Problems int
	// Behind means that it is known to lack changes. Expected are those that it may lack, and must check for.
	Behind   bool
	Expected []*peer.Position
}

// Router is safe for concurrent use.
type Router struct {
	agents            Agents
	hedges, failovers prometheus.Counter
	restriction       func(cluster string) *peer.Restriction
	whyNoData         func(cluster string) string
}

// New returns a router over some agents.
func New(agents Agents, metrics prometheus.Registerer) *Router {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &Router{
		agents:      agents,
		restriction: func(string) *peer.Restriction { return nil },
		whyNoData:   agents.WhyNoData,
		hedges:      counter("shoal_hub_hedges_total", "Queries sent to another holder because the first did not respond."),
		failovers:   counter("shoal_hub_failovers_total", "Queries sent to another holder because the first failed or was stale."),
	}
}

// For returns a router for one caller. restriction is nil for a cluster that they may see
// whole, and whyNoData stands in for that of the agents.
func (r *Router) For(restriction func(cluster string) *peer.Restriction, whyNoData func(cluster string) string) *Router {
	own := *r
	own.restriction, own.whyNoData = restriction, whyNoData
	return &own
}

// levelFor is that of the agents which may be asked about a cluster. Those of the first release would ignore a restriction.
func (r *Router) levelFor(cluster string, level uint32) uint32 {
	if level == 0 && r.restriction(cluster) != nil {
		return 1
	}
	return level
}

// restrict adds a cluster's restriction, if any, to an envelope. entries finds those that it has.
func restrict(envelope *peer.Envelope, entries map[*peer.Restriction]*peer.Restricted, cluster string, restriction *peer.Restriction) {
	if restriction == nil {
		return
	}
	if entries[restriction] == nil {
		entries[restriction] = &peer.Restricted{Restriction: restriction}
		envelope.Restricted = append(envelope.Restricted, entries[restriction])
	}
	entries[restriction].Clusters = append(entries[restriction].Clusters, cluster)
}

var errUnrestricted = status.Error(peer.CannotAnswer, "its agent is too old to limit an answer to the caller's rights")

// checkReceipt refuses what an agent said without applying the caller's restriction.
func checkReceipt(envelope *peer.Envelope, header metadata.MD) error {
	if len(envelope.Restricted) > 0 && !peer.ReceiptIn(header).GetRestricted() {
		return errUnrestricted
	}
	return nil
}

// Call is one call to one agent, about some clusters.
type Call struct {
	Clusters   []string
	router     *Router
	conn       grpc.ClientConnInterface
	envelope   *peer.Envelope
	restricted map[*peer.Restriction]*peer.Restricted
}

// Invoke sends a request in the call's envelope, and reads the answer within the request's budget.
func (c *Call) Invoke(ctx context.Context, method string, request, answer proto.Message) error {
	var header metadata.MD
	err := budget.Conn{ClientConnInterface: c.conn}.Invoke(c.envelope.Attach(ctx), method, request, answer, grpc.Header(&header))
	if code := status.Code(err); code == codes.OK || code == codes.NotFound || code == codes.InvalidArgument {
		if err := checkReceipt(c.envelope, header); err != nil {
			return err
		}
	}
	for cluster, recent := range peer.ReceiptIn(header).GetRecent() {
		c.router.agents.Observe(cluster, recent.Items)
	}
	return err
}

// ErrOldAgents is the error for a cluster whose holders would not understand a question.
var ErrOldAgents = status.Error(peer.CannotAnswer, "its agents are of an older release, which cannot answer this; finish the upgrade")

// TooOld reports whether a cluster is served, but by no agent of a level.
func (r *Router) TooOld(cluster string, level uint32) bool {
	level = r.levelFor(cluster, level)
	holders := slices.DeleteFunc(r.agents.Holders(cluster), func(h Holder) bool { return !h.Serving })
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h Holder) bool { return h.Level >= level })
}

var errNoHolder = status.Error(peer.NotHeld, "no agent holds it")

// isMove reports whether an error says only that the cluster is not where the hub thought.
func isMove(err error) bool {
	code := status.Code(err)
	return code == peer.NotHeld || code == codes.Unavailable || code == codes.Canceled
}

// worthAnotherHolder is false for an error that any holder would give.
func worthAnotherHolder(err error) bool { return isMove(err) || status.Code(err) == peer.CannotAnswer }
