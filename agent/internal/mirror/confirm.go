package mirror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// A watch that has brought not even a bookmark for this many intervals is reopened.
	silentIntervals = 12
	rewindIntervals = 12
	// A kind with skipped objects is listed again this often, since no event could bring them.
	skippedIntervals = 4
)

// prober is the state of keepConfirming.
type prober struct {
	*Mirror
	failures      int
	conn          net.Conn
	rewindChecked time.Time
	doubt         *doubt
	lastRound     time.Time
}

// keepConfirming asks the API server for its version on each connection. An
// answer confirms the caught-up watches on that connection.
func (m *Mirror) keepConfirming(ctx context.Context) {
	p := &prober{Mirror: m, lastRound: time.Now()}
	for {
		wait := jitter(m.cfg.ConfirmInterval)
		unsettled, err := p.round(ctx)
		if err != nil && ctx.Err() == nil {
			p.fail(err)
			wait = min(wait, m.cfg.backoff(p.failures+1))
		} else if unsettled {
			wait = 0
		}
		// The first pause coalesces requests for a probe, and lets new watches settle.
		if !pause(ctx, settleTime+quietTime, nil) || !pause(ctx, wait-settleTime, m.probeNow) {
			return
		}
	}
}

// round reports whether some watch was too young to be confirmed.
func (p *prober) round(ctx context.Context) (unsettled bool, err error) {
	c, started := p.client.Load(), time.Now()
	p.mu.Lock()
	feedsByLane := append([]int{1}, p.lanes[min(1, len(p.lanes)):]...)
	p.mu.Unlock()

	conns := make([]net.Conn, len(feedsByLane))
	serverVersion := ""
	for i, feeds := range feedsByLane {
		if feeds == 0 {
			continue
		}
		if serverVersion, conns[i], err = p.probe(ctx, c.lane(i)); err != nil {
			if p.client.Load() != c {
				return true, nil
			}
			if statusCode(err) == http.StatusUnauthorized {
				p.rereadToken(c)
			}
			return false, err
		}
	}
	// A restore restarts the API server, so a new connection is the time to look.
	if p.failures > 0 || conns[0] != p.conn || time.Since(p.rewindChecked) > rewindIntervals*p.cfg.ConfirmInterval {
		if p.failures > 0 || time.Since(p.rewindChecked) > p.cfg.ConfirmInterval/2 {
			p.checkRewind(ctx, c.lane(0))
			p.conn, p.rewindChecked = conns[0], time.Now()
		}
	}
	p.resolveDoubt()

	p.update(func() {
		p.markReachable(serverVersion)
		for _, f := range p.feeds {
			unsettled = f.confirm(started, conns) || unsettled
			f.measureRate(started.Sub(p.lastRound))
		}
	})
	p.failures, p.lastRound = 0, started
	return unsettled, nil
}

// rereadToken replaces a client whose token comes from a file, which client-go reads only once a minute.
func (p *prober) rereadToken(c *client) {
	if c.config.BearerTokenFile != "" && p.client.CompareAndSwap(c, newClient(c.config)) {
		c.close()
	}
}

func (p *prober) probe(ctx context.Context, l *lane) (serverVersion string, conn net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.patience())
	defer cancel()
	body, conn, err := l.fetch(ctx, request{path: "/version", accept: jsonType})
	switch code := statusCode(err); {
	case code == http.StatusTooManyRequests || code == http.StatusForbidden:
		// The server is there, and each feed finds out what it may read.
		return "", conn, nil
	case code == http.StatusUnauthorized:
		return "", nil, fmt.Errorf("the API server refuses the credentials (%w); renew them in the cluster's registration", err)
	case isLinkError(err):
		l.hangUp()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("no answer within %s: %w", p.cfg.patience(), err)
		}
		return "", nil, fmt.Errorf("cannot reach the API server: %w", err)
	case err != nil:
		return "", nil, fmt.Errorf("the API server does not give its version: %w", err)
	}
	parsed, err := version.ParseGeneric(gjson.GetBytes(body, "gitVersion").Str)
	if err != nil {
		return "", nil, errors.New("the server's answer to /version is not that of a Kubernetes API server; check the cluster's URL")
	}
	return fmt.Sprintf("v%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch()), conn, nil
}

func minorOf(serverVersion string) int {
	parsed, err := version.ParseGeneric(serverVersion)
	if err != nil {
		return 0
	}
	return int(parsed.Minor())
}

func (p *prober) fail(err error) {
	p.failures++
	p.update(func() {
		if p.isReachable() {
			p.reachable = make(chan struct{})
		}
		p.attemptedAt = time.Now()
		// One lost connection is routine for a cluster that has been working.
		if p.failures > 1 || p.version == "" {
			if p.connectionErr == nil {
				p.cfg.Log.WithError(err).Warn("the cluster failed; what is cached is served as stale, and this is retried")
			}
			p.connectionErr = err
		}
	})
}

// markReachable needs the mirror's lock.
func (p *prober) markReachable(serverVersion string) {
	if p.connectionErr != nil {
		p.cfg.Log.Info("the cluster answers again")
	}
	if serverVersion != "" && serverVersion != p.version {
		if p.version != "" {
			// An upgrade brings other kinds, and may call for another encoding.
			signal(p.rediscover)
			for _, f := range p.feeds {
				f.interrupt()
			}
		}
		p.version = serverVersion
	}
	if !p.isReachable() {
		close(p.reachable)
		if p.failures > 0 {
			signal(p.rediscover)
		}
	}
	p.connectionErr, p.attemptedAt = nil, time.Now()
}

// confirm needs the mirror's lock. It reports whether the watch is too young to tell.
func (f *feed) confirm(probed time.Time, conns []net.Conn) (young bool) {
	w := f.watch
	if w == nil || f.gap || f.lane >= len(conns) {
		return false
	}
	interval := f.m.cfg.ConfirmInterval
	if !w.caughtUp(probed) {
		return !f.confirmed || f.failures > 0 || probed.Sub(f.confirmedAt) > interval*3/2
	}
	at, vouched := w.completeUntil(probed), w.conn != nil && w.conn == conns[f.lane]
	if probed.Sub(at) > f.m.cfg.patience() {
		f.cancelAttempt(errUnfinished)
		return false
	}
	if !vouched {
		// As over HTTP/1.1, the probe says nothing about this watch. Only opening one does.
		at = w.openedAt
	}
	f.relistDue = f.nameless > 0 && probed.Sub(f.listedAt) > skippedIntervals*interval
	if f.relistDue || w.silence(probed) > silentIntervals*interval || (!vouched && probed.Sub(w.openedAt) > interval/2) {
		f.interrupt()
	}
	if at.After(f.confirmedAt) {
		f.confirmedAt = at
	}
	f.confirmed, f.failures = true, 0
	f.setProblem(nil)
	return false
}

// measureRate needs the mirror's lock.
func (f *feed) measureRate(elapsed time.Duration) {
	if elapsed <= 0 {
		return
	}
	events := f.events.Load()
	weight := 1 - math.Exp(-elapsed.Seconds()/(3*f.m.cfg.ConfirmInterval.Seconds()))
	f.eventRate += weight * (float64(events-f.eventsCounted)/elapsed.Seconds() - f.eventRate)
	f.eventsCounted = events
}
