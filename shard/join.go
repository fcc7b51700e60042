package shard

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/internal/listwatch"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	rejoinInterval = 5 * time.Second
	// maxDials bounds one round; any one answer brings the whole fleet.
	maxDials = 16
	// maxFailed is how many failed members an isolated one goes on trying.
	maxFailed = 8
)

// keepJoining never stops trying, since that is also what heals a partition.
func (n *Node) keepJoining(ctx context.Context) {
	for round := 1; ; round++ {
		n.joinOnce(ctx)
		if !pause.For(ctx, listwatch.Backoff(round, rejoinInterval)) {
			return
		}
	}
}

func (n *Node) joinOnce(ctx context.Context) {
	addrs, complete := n.resolveSeeds(ctx)
	var failed atomic.Bool
	var dials sync.WaitGroup
	for _, addr := range n.strangers(addrs) {
		dials.Go(func() {
			if _, err := n.list.Join([]string{addr}); err != nil && ctx.Err() == nil {
				failed.Store(true)
				n.explainJoin(addr, err)
			}
		})
	}
	dials.Wait()
	// With no failure and no peer, every address led back to this member.
	if complete && !failed.Load() && ctx.Err() == nil && n.size() == 1 {
		n.markJoined()
	}
}

func (n *Node) resolveSeeds(ctx context.Context) (addrs []string, complete bool) {
	complete = true
	for _, seed := range n.seeds {
		found, err := seed.resolve(ctx, n.lookup)
		if err != nil && ctx.Err() == nil {
			complete = false
			n.log.warn("resolve "+seed.host,
				"The join name has no addresses yet, retrying; if this goes on, check the name and that its Service publishes unready pods",
				logrus.Fields{"join": seed.String(), "error": err})
		}
		for _, addr := range found {
			if n.loopbackOnly && !addr.Addr().IsLoopback() {
				complete = false
				n.log.warn("loopback", "Skipped a join address that is not on loopback; give the fleet credentials to reach other hosts",
					logrus.Fields{"address": addr.String()})
				continue
			}
			addrs = append(addrs, addr.String())
		}
	}
	return addrs, complete
}

// strangers picks the addresses worth dialling: none, in a fleet that is whole.
func (n *Node) strangers(addrs []string) []string {
	known := map[string]bool{n.addr: true}
	n.mu.Lock()
	if n.isolated {
		addrs = append(addrs, n.failed...)
	}
	if n.joined {
		for _, p := range n.peers {
			known[p.gossipAddr] = true
		}
	}
	n.mu.Unlock()
	addrs = slices.DeleteFunc(addrs, func(addr string) bool {
		skip := known[addr]
		known[addr] = true
		return skip
	})
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs[:min(len(addrs), maxDials)]
}

func (n *Node) explainJoin(addr string, err error) {
	// memberlist gathers errors in a list that prints on several lines.
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	message := "A join address hung up or could not be understood, retrying; " +
		"check that it is a gossip port with the same fleet name and gossip key"
	if strings.Contains(err.Error(), "dial tcp") { // memberlist keeps only the text of the error
		message = "Cannot connect to a join address, retrying; " +
			"if this goes on, check that the member runs and that TCP to its gossip port is allowed"
	}
	n.log.warn(message, message, logrus.Fields{"address": addr, "error": err})
}

func (n *Node) markJoined() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.joined {
		n.joined = true
		n.changed.Send()
	}
}
