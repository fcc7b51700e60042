package tunnels

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/sirupsen/logrus"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/tunnel"
	"github.com/shoal-fleet/shoal/internal/wake"
)

// A key is renewed after this part of its lifetime, so that a cluster can be away for most of it. A renewal that fails is tried sooner.
const renewalShare, retryShare = 12, 1000

// ServeHTTP takes a connector's WebSocket.
func (t *Tunnels) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		http.Error(w,
			"this address is for `shoal connect`, which opens a WebSocket; have the ingress pass on the Upgrade and Connection headers",
			http.StatusUpgradeRequired)
		return
	}
	if !t.handshakes.TryAcquire(1) {
		http.Error(w, "too many connectors are joining at once; try again", http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{tunnel.Protocol}})
	if err != nil {
		t.handshakes.Release(1)
		return
	}
	cluster, certificate, err := t.handshake(socket, r.RemoteAddr)
	t.handshakes.Release(1)
	if err != nil {
		_ = socket.CloseNow()
		return
	}
	// The request's goroutine has a large stack, which an idle tunnel should not keep.
	go func() {
		log := t.Log.WithField("cluster", cluster)
		log.Info("a connector opened a tunnel")
		t.keep(cluster, certificate, tunnel.OverWebSocket(socket, true))
		log.Info("a connector's tunnel ended")
	}()
}

func (t *Tunnels) handshake(socket *websocket.Conn, from string) (cluster string, certificate []byte, _ error) {
	if socket.Subprotocol() != tunnel.Protocol {
		return "", nil, errors.New("another protocol")
	}
	ctx, cancel := context.WithTimeout(context.Background(), tunnel.HandshakeTimeout)
	defer cancel()
	socket.SetReadLimit(tunnel.MaxMessageBytes)
	challenge, claim := tunnel.Challenge{Hub: t.Hub, Nonce: []byte(rand.Text())}, tunnel.Claim{}
	if err := wsjson.Write(ctx, socket, challenge); err != nil {
		return "", nil, err
	}
	if err := wsjson.Read(ctx, socket, &claim); err != nil {
		return "", nil, err
	}
	verdict, err := t.judge(ctx, challenge, claim)
	if err != nil {
		verdict = tunnel.Verdict{Error: err.Error(), Refused: errors.Is(err, registry.ErrRefused)}
		if t.refusals.Allow() {
			fields := logrus.Fields{"audit": "refusal", "cluster": fmt.Sprintf("%.63s", claim.Cluster), "from": from}
			t.Log.WithFields(fields).WithError(err).Info("a connector was not admitted")
		}
		return "", nil, errors.Join(err, wsjson.Write(ctx, socket, verdict))
	}
	return claim.Cluster, claim.Proofs[verdict.Key].Certificate, wsjson.Write(ctx, socket, verdict)
}

// judge asks the management cluster only about a claim that stands by what the hub already knows.
func (t *Tunnels) judge(ctx context.Context, challenge tunnel.Challenge, shown tunnel.Claim) (verdict tunnel.Verdict, _ error) {
	claim, err := t.verify(challenge, shown)
	if err != nil {
		return verdict, err
	}
	state := t.Registrations()
	admission, last := admissionOf(state, shown.Cluster), len(claim.Certificates)-1
	held, byToken, err := -1, false, registry.ErrUnknownConnector
	if admission != nil {
		held, byToken, err = admission.Judge(claim, time.Now())
	}
	switch {
	case err != nil && (!state.Loaded || state.ConnectorsStale):
		return verdict, errors.New("the hub cannot read its registrations at the moment")
	case err != nil:
		return verdict, err
	case held == last && !byToken:
		return tunnel.Verdict{Key: held, RenewIn: max(0, t.Lifetime/renewalShare-time.Since(admission.RenewedAt))}, nil
	}
	log := t.Log.WithFields(logrus.Fields{"audit": "renew", "cluster": shown.Cluster})
	if byToken {
		log = log.WithField("audit", "join")
	}
	err = t.adopt(ctx, shown.Cluster, claim)
	if err == nil {
		log.Info("a connector's key was registered")
		return tunnel.Verdict{Key: last, RenewIn: t.Lifetime / renewalShare}, nil
	}
	log.WithError(err).Warn("a connector's key cannot be registered")
	if held < 0 || byToken || errors.Is(err, registry.ErrRefused) {
		return verdict, err
	}
	return tunnel.Verdict{Key: held, RenewIn: max(t.Lifetime/retryShare, time.Second)}, nil
}

func (t *Tunnels) verify(challenge tunnel.Challenge, shown tunnel.Claim) (registry.Claim, error) {
	claim := registry.Claim{Token: shown.Token, Lifetime: t.Lifetime}
	if len(shown.Proofs) < 1 || len(shown.Proofs) > 2 {
		return claim, fmt.Errorf("%w: a connector shows one key, or two while it renews", registry.ErrRefused)
	}
	for _, proof := range shown.Proofs {
		if err := proof.Verify(challenge, shown.Cluster); err != nil {
			return claim, fmt.Errorf("%w: %w", registry.ErrRefused, err)
		}
		if tunnel.ServerName(proof.Certificate) == "" {
			return claim, fmt.Errorf("%w: its certificate does not have one name", registry.ErrRefused)
		}
		claim.Certificates = append(claim.Certificates, proof.Certificate)
	}
	return claim, nil
}

// adopt waits until this hub's own view shows the key, since the tunnel would otherwise be cut. It leaves time for a verdict.
func (t *Tunnels) adopt(ctx context.Context, cluster string, claim registry.Claim) error {
	ctx, cancel := context.WithTimeout(ctx, tunnel.HandshakeTimeout/3)
	defer cancel()
	if err := t.Adopt(ctx, cluster, claim); err != nil {
		return err
	}
	key := claim.Certificates[len(claim.Certificates)-1]
	if !wake.Await(ctx, t.Changed, func() bool { return t.admits(t.Registrations(), cluster, key) }) {
		return errors.New("the hub's view of its registrations lags")
	}
	return nil
}
