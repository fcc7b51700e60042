package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/hub/internal/api"
	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/hub/internal/kubeapi"
	"github.com/shoal-fleet/shoal/hub/internal/openapi"
	"github.com/shoal-fleet/shoal/hub/internal/router"
	"github.com/shoal-fleet/shoal/hub/internal/tunnels"
	"github.com/shoal-fleet/shoal/hub/internal/web"
	"github.com/shoal-fleet/shoal/internal/assistant"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/credentials"
	"github.com/shoal-fleet/shoal/internal/historydb"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/tunnel"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// stopGrace is how long calls in flight get to finish.
	stopGrace = 5 * time.Second
	// workShare is the part of the memory limit that requests may take.
	workShare = 0.4
	// pipeWindow is what a stream of REST that is not being read can pile up.
	pipeWindow = 64 << 10
)

// server is a hub's listeners.
type server struct {
	*member.Member
	agents  *fleet.Fleet
	work    *budget.Budget
	tunnels *tunnels.Tunnels
	http    *http.Server
	// public has the gRPC address. inner takes the calls of REST, in memory.
	// shared takes gRPC calls that come to the HTTP address.
	public, inner, shared *grpc.Server
	pipe                  *bufconn.Listener
	conn                  *grpc.ClientConn
	health                *health.Server
	retired               atomic.Bool
	stopping              chan struct{}
	serving               sync.WaitGroup
}

func newServer(ctx context.Context, cfg *Config, m *member.Member, agents *fleet.Fleet, history *historydb.Directory) (*server, error) {
	s := &server{Member: m, agents: agents, health: health.NewServer(), stopping: make(chan struct{}), pipe: bufconn.Listen(256 << 10)}
	s.work = budget.OfMemory("hub "+m.Name, 0, workShare)
	gate, tlsConfig, err := security(ctx, cfg, m)
	if err != nil {
		return nil, err
	}
	m.Metrics.MustRegister(member.BudgetCollector(s.work))
	s.tunnels = tunnels.New(tunnels.Config{
		Hub: m.Name, Lifetime: cfg.keyLifetime, Registrations: agents.Registrations, Changed: agents.Changed,
		Adopt: m.Source.Writer().Adopt, Log: m.Log,
	})
	m.Metrics.MustRegister(member.Collector(func(samples member.Samples) {
		samples.Gauge("shoal_hub_tunnels", "Clusters whose connector has a tunnel to this hub.", float64(s.tunnels.Count()))
	}))
	service := &api.Service{
		Fleet: agents, Router: router.New(agents, m.Metrics), Writer: m.Source.Writer(), Budget: s.work, Log: m.Log,
		History: history, Stopping: s.stopping, Catalogs: cache.NewExpiring(),
	}
	guard := api.NewGuard(gate, m.Metrics, m.Log)
	common := slices.Concat(m.Recovery(), guard.Options())
	common = append(common, grpc.MaxRecvMsgSize(budget.MaxRequestBytes))
	build := func(options ...grpc.ServerOption) *grpc.Server {
		built := grpc.NewServer(slices.Concat(common, options)...)
		service.Register(built)
		grpc_health_v1.RegisterHealthServer(built, s.health)
		reflection.Register(built)
		return built
	}
	s.health.SetServingStatus(protocol.Shoal_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	publicOptions := append(member.Keepalive(), grpc.MaxConcurrentStreams(1000))
	if tlsConfig != nil {
		publicOptions = append(publicOptions, grpc.Creds(grpccredentials.NewTLS(tlsConfig)))
	}
	s.public, s.inner, s.shared = build(publicOptions...), build(), build()

	s.conn, err = grpc.NewClient("passthrough:///hub",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)),
		grpc.WithStaticStreamWindowSize(pipeWindow), grpc.WithStaticConnWindowSize(16<<20),
	)
	if err != nil {
		return nil, err
	}
	handler, err := s.routes(ctx, gate, guard)
	if err != nil {
		return nil, errors.Join(err, s.conn.Close())
	}
	s.http = m.HTTPServer(handler)
	s.http.TLSConfig = tlsConfig
	return s, nil
}

// security returns no TLS configuration under --insecure.
func security(ctx context.Context, cfg *Config, m *member.Member) (*access.Gate, *tls.Config, error) {
	if m.Insecure {
		return access.Open(cfg.access), nil, nil
	}
	if cfg.member.Management.ArgoCDRBAC && m.Source.RESTConfig() == nil {
		return nil, nil, errors.New(
			"--argocd-rbac needs a management cluster, and --clusters-from names only a kubeconfig; add secrets to it")
	}
	gate, err := access.New(cfg.access, m.Source.RESTConfig(), m.Source.Namespace(), m.Log)
	if err != nil {
		return nil, nil, err
	}
	gate.Follow(ctx, m.Source.State)
	certificate := m.Credentials.HubCertificate
	if cfg.certFile != "" {
		certificate, err = credentials.KeyPair(cfg.certFile, cfg.keyFile)
	} else {
		_, err = certificate()
	}
	return gate, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}, err
}

func (s *server) routes(ctx context.Context, gate *access.Gate, guard *api.Guard) (http.Handler, error) {
	rest, err := api.REST(ctx, s.conn)
	if err != nil {
		return nil, err
	}
	kubernetes := kubeapi.Handler(kubeapi.NewClient(budget.Conn{ClientConnInterface: s.conn}))
	mux := s.Mux(s.ready)
	login := gate.OIDC()
	mux.Handle("/", web.Handler(web.Config{
		Insecure: s.Insecure, OIDCIssuer: login.OIDCIssuer, OIDCClientID: login.OIDCClientID,
		OIDCScopes: login.OIDCScopes, OIDCSendAccessToken: login.OIDCUserInfoGroups,
	}))
	tools := guard.Login(assistant.Handler(budget.Conn{ClientConnInterface: s.conn}))
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) { s.withLease(tools, w, r) })
	mux.Handle("GET /openapi.json", openapi.Handler(!s.Insecure))
	mux.Handle("GET "+tunnel.Path, s.tunnels)
	if s.Credentials != nil {
		mux.HandleFunc("GET /ca.crt", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-pem-file")
			_, _ = w.Write(s.Credentials.CA())
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			s.shared.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/v1/"):
			// Not through the mux, which would tidy the slashes of a cluster's URL.
			s.withLease(rest, w, r)
		case strings.HasPrefix(r.URL.Path+"/", kubeapi.Prefix+"/"):
			s.withLease(kubernetes, w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	}), nil
}

func (s *server) withLease(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, release := s.work.Open(r.Context(), false)
	defer release()
	handler.ServeHTTP(w, r.WithContext(ctx))
}

func (s *server) ready() error {
	if s.retired.Load() {
		return errors.New("shutting down")
	} else if !s.agents.Complete() {
		return errors.New("waiting for the cluster registrations and the agents' reports")
	}
	return nil
}

// serve returns a channel with the error of each listener that ends.
func (s *server) serve() <-chan error {
	listeners := []func() error{
		func() error { return s.public.Serve(s.GRPC) },
		func() error { return s.inner.Serve(s.pipe) },
		func() error {
			if s.Insecure {
				return s.http.Serve(s.HTTP)
			}
			return s.http.ServeTLS(s.HTTP, "", "")
		},
	}
	failed := make(chan error, len(listeners))
	for _, listen := range listeners {
		s.serving.Go(func() { failed <- listen() })
	}
	return failed
}

// retire tells load balancers and clients to go elsewhere.
func (s *server) retire() {
	s.retired.Store(true)
	s.health.Shutdown()
	s.http.SetKeepAlivesEnabled(false)
}

func (s *server) stop() {
	close(s.stopping)
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	defer context.AfterFunc(ctx, s.public.Stop)()
	s.serving.Go(s.public.GracefulStop)
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	_ = s.conn.Close()
	s.inner.Stop()
	s.shared.Stop()
	s.serving.Wait()
}
