package shard

import (
	"context"
	"fmt"
	stdlog "log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// transport is memberlist's own, except that Shutdown also ends outgoing
// connections, so that a frozen peer does not hold up an exit.
type transport struct {
	*memberlist.NetTransport
	ctx    context.Context
	cancel context.CancelFunc
}

func listenTransport(bind netip.AddrPort, log *stdlog.Logger) (*transport, error) {
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{bind.Addr().WithZone("").String()},
		BindPort:  int(bind.Port()),
		Logger:    log,
	}
	inner, err := memberlist.NewNetTransport(config)
	// A port that is free for TCP may be taken for UDP.
	for tries := 1; err != nil && bind.Port() == 0 && tries < 10; tries++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, fmt.Errorf("gossip address %s: %w; choose one that is free for both TCP and UDP", bind, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &transport{inner, ctx, cancel}, nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(t.ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return &boundConn{conn, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}, nil
}

func (t *transport) Shutdown() error {
	t.cancel()
	return t.NetTransport.Shutdown()
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c *boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}
