package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	componentLabels = "app.kubernetes.io/name=shoal,app.kubernetes.io/component="
	defaultPort     = 8080
	maxCABytes      = 1 << 20
	howToNameAHub   = "name a hub with --server URL or SHOAL_SERVER (`shoal up` prints its address, usually http://127.0.0.1:8080), " +
		"or say where it is installed with --kubeconfig, --context and --hub-namespace"
)

// hubCluster is the namespace in which the hub is installed.
type hubCluster struct {
	config             *rest.Config
	core               *typedcorev1.CoreV1Client
	context, namespace string
}

func (o *Options) hubCluster() (*hubCluster, error) {
	config, name, err := RESTConfig(o.Kubeconfig, o.Context)
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", name, err)
	}
	return &hubCluster{config: config, core: core, context: name, namespace: o.HubNamespace}, nil
}

func (c *hubCluster) String() string {
	return fmt.Sprintf("namespace %q of context %q", c.namespace, c.context)
}

func (h *Hub) openTunnel(ctx context.Context, o Options) error {
	cluster, err := o.hubCluster()
	if err != nil {
		return fmt.Errorf("no hub was found: %w; %s", err, howToNameAHub)
	}
	h.tunnel, h.url, h.name = cluster, "https://localhost", "the hub in "+cluster.String()
	if _, err := cluster.pickPod(ctx); err != nil {
		return &Error{codeOf(err), fmt.Sprintf("no hub was found in %s: %v; %s", cluster, err, howToNameAHub)}
	}
	if h.token == nil {
		h.token, err = cluster.ownToken()
		if err != nil {
			return err
		}
	}
	if h.CA != nil {
		return nil
	} else if err := h.fetchCA(ctx); err != nil {
		return &Error{codeOf(err), fmt.Sprintf("cannot reach %s: %v; %s", h.name, err, howToNameAHub)}
	}
	return nil
}

var errNoHubPod = errors.New("no pod has the labels " + componentLabels + "hub")

// codeOf separates what waiting can cure from what it cannot.
func codeOf(err error) codes.Code {
	if errors.Is(err, errNoHubPod) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return codes.FailedPrecondition
	}
	return codes.Unavailable
}

// fetchCA trusts the pod's word, because the API server vouches for the route to it.
func (h *Hub) fetchCA(ctx context.Context) error {
	response, err := h.get(ctx, "/ca.crt", &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	pem, err := io.ReadAll(io.LimitReader(response.Body, maxCABytes))
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK || !h.trust(pem) {
		return errors.New("it gave no CA certificate; give one with --ca-file")
	}
	// A hub with its own certificate is not signed by the fleet's CA, or named localhost.
	leaf := response.TLS.PeerCertificates[0]
	h.tls.RootCAs.AddCert(leaf)
	if leaf.VerifyHostname("localhost") != nil && len(leaf.DNSNames) > 0 {
		h.url = "https://" + nameFor(leaf.DNSNames[0])
	}
	return nil
}

// nameFor returns a host name that a certificate's name, or wildcard, covers.
func nameFor(pattern string) string {
	if len(pattern) > 0 && pattern[0] == '*' {
		return "shoal" + pattern[1:]
	}
	return pattern
}

func (c *hubCluster) pickPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := c.core.Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: componentLabels + "hub"})
	if failure, is := errors.AsType[*url.Error](err); is {
		return nil, fmt.Errorf("the API server cannot be reached (%w)", failure.Err)
	} else if err != nil {
		return nil, err
	} else if len(pods.Items) == 0 {
		return nil, errNoHubPod
	}
	ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		})
	})
	if len(ready) == 0 {
		return nil, errors.New("none of the hub's pods is ready")
	}
	return &ready[rand.IntN(len(ready))], nil
}

func httpPort(pod *corev1.Pod) int {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == "http" {
				return int(port.ContainerPort)
			}
		}
	}
	return defaultPort
}

// dial reaches a hub pod by port-forward. It opens no local port, and picks a
// pod for each connection, so it outlives any one of them.
func (c *hubCluster) dial(ctx context.Context) (net.Conn, error) {
	pod, err := c.pickPod(ctx)
	if err != nil {
		return nil, err
	}
	address := c.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	session, err := c.upgrade(address)
	if err != nil {
		return nil, fmt.Errorf("port-forward to pod %s: %w", pod.Name, err)
	}
	stream, err := openStream(session, httpPort(pod))
	if err != nil {
		_ = session.Close()
		return nil, fmt.Errorf("port-forward to pod %s: %w", pod.Name, err)
	}
	// The pipe adds the deadlines and addresses that a stream lacks.
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		_, _ = far.Close(), session.Close()
	}
	go relay(stream, far)
	go relay(far, stream)
	return near, nil
}

// upgrade tries WebSocket and then SPDY, as kubectl does.
func (c *hubCluster) upgrade(address *url.URL) (httpstream.Connection, error) {
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	dialer := portforward.NewFallbackDialerForStreaming(websocket, plain, func(error) bool { return true })
	session, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return session, err
}

func openStream(session httpstream.Connection, port int) (httpstream.Stream, error) {
	create := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(headers)
	}
	failures, err := create(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = failures.Close()
	go func() {
		if n, _ := io.Copy(io.Discard, failures); n > 0 {
			_ = session.Close()
		}
	}()
	return create(corev1.StreamTypeData)
}
