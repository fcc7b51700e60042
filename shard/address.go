package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	defaultPort   = 7946
	lookupTimeout = 3 * time.Second
)

type lookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// endpoint is an address as a user gave it: the host is an IP, a name or empty.
type endpoint struct {
	host string
	port uint16
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// parseEndpoint reads host or host:port, with or without brackets around IPv6.
func parseEndpoint(text string, port uint16) (endpoint, error) {
	text = strings.TrimSpace(text)
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	if _, err := netip.ParseAddr(bare); err == nil {
		return endpoint{bare, port}, nil
	}
	host, number := text, uint64(port)
	var err error
	if strings.Contains(text, ":") {
		var digits string
		host, digits, err = net.SplitHostPort(text)
		if err == nil {
			number, err = strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
		}
	}
	host = strings.TrimSpace(host)
	if err != nil || strings.ContainsAny(host, "/[]@, \t") {
		return endpoint{}, fmt.Errorf("%q is not an address; write host or host:port, such as gossip.example.com:7946 or [::1]:7946", text)
	}
	return endpoint{host, uint16(number)}, nil
}

func parseJoin(join []string, port uint16) ([]endpoint, error) {
	var seeds []endpoint
	for text := range strings.SplitSeq(strings.Join(join, ","), ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		seed, err := parseEndpoint(text, port)
		if err != nil {
			return nil, fmt.Errorf("join address: %w", err)
		}
		if seed.host == "" || seed.port == 0 {
			return nil, fmt.Errorf("join address %q needs a host, and a port other than 0", text)
		}
		seeds = append(seeds, seed)
	}
	return seeds, nil
}

// resolve returns at least one address, or an error.
func (e endpoint) resolve(ctx context.Context, lookup lookupFunc) ([]netip.AddrPort, error) {
	if e.host == "" {
		return []netip.AddrPort{netip.AddrPortFrom(netip.IPv4Unspecified(), e.port)}, nil
	}
	if ip, err := netip.ParseAddr(e.host); err == nil {
		return []netip.AddrPort{netip.AddrPortFrom(ip.Unmap(), e.port)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := lookup(ctx, "ip", e.host)
	if err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%s has no addresses", e.host)
	}
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), e.port)
	}
	return addrs, nil
}

// ownAddress turns one of this member's addresses into a single IP and port.
func ownAddress(text string, port uint16, lookup lookupFunc) (netip.AddrPort, error) {
	e, err := parseEndpoint(text, port)
	if err != nil {
		return netip.AddrPort{}, err
	}
	addrs, err := e.resolve(context.Background(), lookup)
	if err != nil {
		return netip.AddrPort{}, err
	}
	for _, addr := range addrs {
		if addr.Addr().Is4() {
			return addr, nil
		}
	}
	return addrs[0], nil
}

func bindAddress(cfg Config, lookup lookupFunc) (netip.AddrPort, error) {
	bind, err := ownAddress(cfg.BindAddr, defaultPort, lookup)
	switch {
	case err != nil:
		return bind, fmt.Errorf("gossip address: %w", err)
	case !cfg.LoopbackOnly || bind.Addr().IsLoopback():
		return bind, nil
	case bind.Addr().IsUnspecified():
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), bind.Port()), nil
	}
	return bind, fmt.Errorf("gossip address %s is not on loopback; use 127.0.0.1, or give the fleet credentials", bind)
}

func advertiseAddress(cfg Config, bound netip.AddrPort, lookup lookupFunc) (netip.AddrPort, error) {
	given, err := ownAddress(cfg.AdvertiseAddr, 0, lookup)
	if err != nil {
		return given, fmt.Errorf("advertised gossip address: %w", err)
	}
	ip, port := given.Addr(), cmp.Or(given.Port(), bound.Port())
	if ip.IsUnspecified() {
		ip = bound.Addr()
	}
	if ip.IsUnspecified() {
		ip, err = interfaceAddress()
		if err != nil {
			return given, fmt.Errorf("cannot choose a gossip address to advertise: %w; name one", err)
		}
	}
	if cfg.LoopbackOnly && !ip.IsLoopback() {
		return given, fmt.Errorf("advertised gossip address %s is not on loopback; use 127.0.0.1, or give the fleet credentials", ip)
	}
	return netip.AddrPortFrom(ip.WithZone(""), port), nil
}

// interfaceAddress returns the host's first routable address, IPv4 if it has one.
func interfaceAddress() (netip.Addr, error) {
	addrs, err := net.InterfaceAddrs()
	if err != nil {
		return netip.Addr{}, err
	}
	var best netip.Addr
	for _, addr := range addrs {
		prefix, err := netip.ParsePrefix(addr.String())
		if ip := prefix.Addr(); err == nil && ip.IsGlobalUnicast() && (!best.IsValid() || best.Is6() && ip.Is4()) {
			best = ip
		}
	}
	if !best.IsValid() {
		return best, errors.New("this host has no routable address")
	}
	return best, nil
}

// withHost puts ip in place of an empty or unspecified host.
func withHost(addr string, ip netip.Addr) string {
	host, port, err := net.SplitHostPort(addr)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort(ip.String(), port)
	}
	return addr
}
