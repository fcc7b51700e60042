package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/internal/wake"
)

const (
	maxNameBytes  = 253
	probeInterval = time.Second
	// leaveTimeout bounds each of the two announcements of a leave.
	leaveTimeout = time.Second
	// maxBroadcasts bounds the queue of a member with nobody to tell. Full
	// exchanges repair whatever is dropped.
	maxBroadcasts = 1024
)

// Config describes one member of the gossip.
type Config struct {
	// Fleet is the fleet's name. Members of different fleets never merge.
	Fleet string
	// Self is this member. The advertised gossip IP replaces an unspecified
	// host in its Addr.
	Self Member
	// BindAddr is where to listen, for TCP and UDP. The default is port 7946
	// on every interface, and port 0 picks a free one.
	BindAddr string
	// AdvertiseAddr is where others reach this member. The default is BindAddr,
	// or the host's first routable address if that names no host.
	AdvertiseAddr string
	// Join lists other members as host or host:port. Names are resolved on each
	// try. A missing port is BindAddr's, or 7946 if that is 0.
	Join []string
	// Keys are AES keys of 16, 24 or 32 bytes. The first encrypts, and all decrypt.
	Keys [][]byte
	// LoopbackOnly narrows an unspecified BindAddr to 127.0.0.1 and refuses
	// every address that is not on loopback.
	LoopbackOnly bool
	// FailureTimeout is about how long a member may be silent before it is taken for dead. The least, and the default, is four seconds.
	FailureTimeout time.Duration
	// Log may be nil.
	Log logrus.FieldLogger
}

// Node is a member of the gossip. Its methods are safe for concurrent use.
type Node struct {
	name, addr   string
	seeds        []endpoint
	lookup       lookupFunc
	loopbackOnly bool
	log          *gossipLog
	list         *memberlist.Memberlist
	broadcasts   *memberlist.TransmitLimitedQueue
	weights      *weightTable
	changed      wake.Signal
	stateChanged wake.Signal
	ran          atomic.Bool

	keysMu  sync.Mutex
	keyring *memberlist.Keyring // nil without encryption

	mu   sync.Mutex
	self metadata
	// announced is the metadata that memberlist last accepted for this member.
	announced []byte
	peers     map[string]peer
	// failed holds the gossip addresses of the latest members to fail.
	failed           []string
	joined, isolated bool
}

type peer struct {
	metadata
	gossipAddr string
}

// Listen binds the gossip address. The caller must then call [Node.Run], which
// is what releases it.
func Listen(cfg Config) (*Node, error) {
	return listen(cfg, net.DefaultResolver.LookupNetIP, func(*memberlist.Config) {})
}

func listen(cfg Config, lookup lookupFunc, adjust func(*memberlist.Config)) (*Node, error) {
	n, err := newNode(cfg, lookup)
	if err != nil {
		return nil, err
	}
	bind, err := bindAddress(cfg, lookup)
	if err != nil {
		return nil, err
	}
	n.seeds, err = parseJoin(cfg.Join, cmp.Or(bind.Port(), defaultPort))
	if err != nil {
		return nil, err
	}
	n.joined = len(n.seeds) == 0
	config := n.memberlistConfig(cfg)
	sockets, err := listenTransport(bind, config.Logger)
	if err != nil {
		return nil, err
	}
	config.Transport = sockets
	bound := netip.AddrPortFrom(bind.Addr(), uint16(sockets.GetAutoBindPort()))
	err = n.advertise(cfg, bound, config)
	if err == nil {
		adjust(config)
		n.list, err = memberlist.Create(config)
	}
	if err != nil {
		_ = sockets.Shutdown()
		return nil, err
	}
	return n, nil
}

func newNode(cfg Config, lookup lookupFunc) (*Node, error) {
	if size := len(cfg.Fleet); size == 0 || size > maxNameBytes {
		return nil, fmt.Errorf("the fleet's name has %d bytes; give it 1 to %d", size, maxNameBytes)
	}
	if size := len(cfg.Self.Name); size == 0 || size > maxNameBytes {
		return nil, fmt.Errorf("the member's name has %d bytes; give it 1 to %d", size, maxNameBytes)
	}
	if cfg.Log == nil {
		cfg.Log = &logrus.Logger{Out: io.Discard}
	}
	n := &Node{
		name:         cfg.Self.Name,
		lookup:       lookup,
		loopbackOnly: cfg.LoopbackOnly,
		log:          &gossipLog{FieldLogger: cfg.Log, reported: map[string]time.Time{}},
		weights:      newWeightTable(),
		changed:      wake.New(),
		stateChanged: wake.New(),
		self:         metadata{State: cfg.Self.State, Zone: cfg.Self.Zone, Capacity: cfg.Self.Capacity},
		peers:        map[string]peer{},
	}
	n.broadcasts = &memberlist.TransmitLimitedQueue{NumNodes: n.size, RetransmitMult: 4}
	if len(cfg.Keys) > 0 {
		n.keyring = &memberlist.Keyring{}
	}
	return n, n.SetKeys(cfg.Keys)
}

func (n *Node) memberlistConfig(cfg Config) *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label, c.Keyring = n.name, cfg.Fleet, n.keyring
	c.Delegate, c.Events = delegate{n}, delegate{n}
	c.Logger = stdlog.New(n.log, "", 0)
	// A dead member is suspected within about two seconds and has the rest of the timeout to answer.
	// These timers are most of what an idle member costs.
	c.ProbeInterval, c.ProbeTimeout = probeInterval, probeInterval/2
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = max(int(cfg.FailureTimeout/probeInterval)-2, 2), 1, 2
	c.GossipInterval = probeInterval / 4
	// Full exchanges are all that is left when UDP is blocked.
	c.PushPullInterval, c.TCPTimeout = 10*time.Second, 3*time.Second
	// A restarted pod comes back under its name at a new address.
	c.DeadNodeReclaimTime = time.Nanosecond
	if n.loopbackOnly {
		c.CIDRsAllowed = []net.IPNet{
			{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)},
			{IP: net.IPv6loopback, Mask: net.CIDRMask(128, 128)},
		}
	}
	return c
}

func (n *Node) advertise(cfg Config, bound netip.AddrPort, config *memberlist.Config) error {
	addr, err := advertiseAddress(cfg, bound, n.lookup)
	if err != nil {
		return err
	}
	config.AdvertiseAddr, config.AdvertisePort = addr.Addr().String(), int(addr.Port())
	n.addr, n.self.Addr = addr.String(), withHost(cfg.Self.Addr, addr.Addr())
	longest := n.self
	longest.State, longest.Leaving = unreadableState, true
	if excess := len(encode(longest)) - memberlist.MetaMaxSize; excess > 0 {
		return fmt.Errorf("the zone and gRPC address of member %s are %d bytes too long for gossip; shorten them", n.name, excess)
	}
	return nil
}

// Run joins the fleet and keeps rejoining it. When ctx ends it leaves the fleet
// and closes the node, which takes about two seconds, or up to four if peers do not
// answer. It can be called once.
func (n *Node) Run(ctx context.Context) error {
	if n.ran.Swap(true) {
		return errors.New("this gossip node has already run; call Listen for another")
	}
	var joining sync.WaitGroup
	joining.Go(func() { n.keepJoining(ctx) })
	defer joining.Wait()
	tidy := time.Tick(10 * time.Second)
	for {
		select {
		case <-n.stateChanged:
			n.announce(time.Nanosecond)
		case <-tidy:
			if n.weights.expire() {
				n.changed.Send()
			}
			if n.broadcasts.NumQueued() > maxBroadcasts {
				n.broadcasts.Prune(maxBroadcasts)
			}
		case <-ctx.Done():
			return n.leave()
		}
	}
}

// announce gossips this member's metadata, and waits up to timeout for it to go out.
func (n *Node) announce(timeout time.Duration) {
	// memberlist drops an update that races with refuting a rumour, so check.
	for {
		n.mu.Lock()
		done := bytes.Equal(n.announced, encode(n.self))
		n.mu.Unlock()
		if done {
			return
		}
		_ = n.list.UpdateNode(timeout) // its only error is the timeout, and the update stays queued
	}
}

func (n *Node) leave() error {
	n.mu.Lock()
	n.self.Leaving = true
	n.mu.Unlock()
	n.announce(leaveTimeout)
	if err := n.list.Leave(leaveTimeout); err != nil {
		n.log.WithError(err).Debug("Some members may take this leave for a failure")
	}
	n.log.closed.Store(true)
	err := n.list.Shutdown()
	// memberlist does not wait for a probe in flight, which ends only on its timer.
	if score := n.list.GetHealthScore(); score > 0 || n.size() > 1 {
		time.Sleep(time.Duration(score+1) * probeInterval)
	}
	return err
}

// Addr returns the host:port at which others can join this member.
func (n *Node) Addr() string { return n.addr }

// Members returns the live members, this one included, sorted by name.
func (n *Node) Members() []Member {
	n.mu.Lock()
	defer n.mu.Unlock()
	members := append(make([]Member, 0, len(n.peers)+1), n.self.member(n.name))
	for name, p := range n.peers {
		members = append(members, p.member(name))
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func (n *Node) size() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.peers) + 1
}

// Changed receives after the members, the weights or Joined have changed.
// Changes are coalesced into one slot, so it serves one reader.
func (n *Node) Changed() <-chan struct{} { return n.changed }

// SetState changes this member's state. It does not wait for the fleet to hear.
func (n *Node) SetState(state State) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.self.State != state {
		n.self.State = state
		n.stateChanged.Send()
		n.changed.Send()
	}
}

// SetKeys replaces the gossip keys. It cannot turn encryption on or off.
func (n *Node) SetKeys(keys [][]byte) error {
	if (len(keys) == 0) != (n.keyring == nil) {
		return errors.New("gossip encryption cannot be turned on or off in a running member; restart it")
	}
	if len(keys) == 0 {
		return nil
	}
	for i, key := range keys {
		if memberlist.ValidateKey(key) != nil {
			return fmt.Errorf("gossip key %d has %d bytes; it needs 16, 24 or 32", i+1, len(key))
		}
	}
	n.keysMu.Lock()
	defer n.keysMu.Unlock()
	var errs []error
	for _, key := range keys {
		errs = append(errs, n.keyring.AddKey(bytes.Clone(key)))
	}
	errs = append(errs, n.keyring.UseKey(bytes.Clone(keys[0])))
	// From the end, because removing any other key shifts a slice that memberlist may be reading.
	for _, old := range slices.Backward(slices.Clone(n.keyring.GetKeys())) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
			errs = append(errs, n.keyring.RemoveKey(old))
		}
	}
	return errors.Join(errs...)
}

// Joined reports whether this member has ever exchanged state with another, or
// has nobody to look for: Join is empty or leads only to itself.
func (n *Node) Joined() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.joined
}

// Isolated reports whether this member sees nobody, having lost the last of its
// peers by failure rather than by a leave. It may be the one that is cut off.
func (n *Node) Isolated() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.isolated
}
