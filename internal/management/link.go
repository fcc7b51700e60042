package management

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/wake"
)

// link is the transport to the management cluster, or to an inventory's own server.
// Its credentials can be replaced under the clients that use it.
type link struct {
	feedSet
	// changed is sent when a feed has news.
	changed wake.Signal
	// name is for messages.
	name, host string
	core       *corev1client.CoreV1Client
	current    atomic.Pointer[connection]

	// files is nil for a pod's service account, whose token client-go reloads.
	files *kubeconfigFiles
	// context is fixed at the start, so that `kubectl config use-context` does not swap the fleet.
	context string
}

type connection struct {
	access    registry.Access
	transport http.RoundTripper
}

func openLink(name, kubeconfig string, changed wake.Signal) (*link, error) {
	l := &link{name: name, changed: changed, feedSet: feedSet{added: wake.New()}}
	access, err := l.firstAccess(kubeconfig)
	if err == nil {
		err = l.connect(access)
	}
	if err == nil {
		config := l.config()
		config.QPS, config.ContentType, config.WarningHandler = -1, "application/json", rest.NoWarnings{}
		l.core, err = corev1client.NewForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.TrimPrefix(name, "the "), err)
	}
	return l, nil
}

func (l *link) firstAccess(kubeconfig string) (registry.Access, error) {
	podErr := rest.ErrNotInCluster
	if kubeconfig == "" && os.Getenv("KUBECONFIG") == "" {
		var access registry.Access
		access, podErr = registry.PodAccess()
		if podErr == nil {
			return access, nil
		}
	}
	l.files = newKubeconfigFiles(kubeconfig)
	config, err := l.files.load()
	if err != nil {
		if !errors.Is(podErr, rest.ErrNotInCluster) {
			err = fmt.Errorf("the pod's service account cannot be read (%w), and %w", podErr, err)
		}
		return registry.Access{}, err
	}
	l.context = config.CurrentContext
	if l.context == "" {
		if len(config.Contexts) != 1 {
			return registry.Access{}, errors.New("the kubeconfig has no current context; " +
				"choose one with `kubectl config use-context`, or use --clusters-from=kubeconfig")
		}
		l.context = slices.Collect(maps.Keys(config.Contexts))[0]
	}
	return registry.ContextAccess(config, l.context)
}

func (l *link) connect(access registry.Access) error {
	config, err := access.RESTConfig(registry.Policy{})
	if err != nil {
		return err
	}
	if l.host == "" {
		l.host = config.Host
	} else if config.Host != l.host {
		return fmt.Errorf("context %q now leads to %s; restart to change %s", l.context, config.Host, l.name)
	}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: answerLimit, KeepAlive: 15 * time.Second}).DialContext
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return err
	}
	if old := l.current.Swap(&connection{access, transport}); old != nil {
		utilnet.CloseIdleConnectionsFor(old.transport)
	}
	return nil
}

// check takes up new credentials from the kubeconfig.
func (l *link) check() error {
	if l.files == nil || !l.files.settled() {
		return nil
	}
	config, err := l.files.load()
	if err != nil {
		return err
	}
	access, err := registry.ContextAccess(config, l.context)
	if err != nil || access.Equal(l.current.Load().access) {
		return err
	}
	return l.connect(access)
}

func (l *link) config() *rest.Config {
	return &rest.Config{Host: l.host, Transport: l, UserAgent: "shoal"}
}

func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	return l.current.Load().transport.RoundTrip(req)
}

func (l *link) close() { utilnet.CloseIdleConnectionsFor(l.current.Load().transport) }
