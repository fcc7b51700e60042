package registry

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shoal-fleet/shoal/internal/tunnel"
)

// SourceConnector is the source of a cluster that dials out.
const SourceConnector = "connector"

// The Secret of a cluster that dials out. Argo CD does not select it, and it holds nothing that opens anything.
const (
	// ConnectorSelector selects such Secrets.
	ConnectorSelector = connectorLabel + "=" + SourceConnector

	connectorLabel  = "shoal-fleet.github.io/secret-type"
	connectorFormat = "1"

	formatKey       = "format-version"
	tokenDigestKey  = "token-sha256"
	tokenExpiresKey = "token-expires"
	certificateKey  = "connector.crt"
	joinedKey       = "joined"
	renewedKey      = "renewed"
)

// Admission says which connector may serve a cluster.
type Admission struct {
	// Certificate is that of the connector's key, which it has had since RenewedAt. It is nil until one has joined.
	Certificate []byte
	RenewedAt   time.Time
	// TokenExpires is zero unless there is an unused join token.
	TokenExpires time.Time
	tokenDigest  string
}

func (a *Admission) equal(o *Admission) bool {
	if a == nil || o == nil {
		return a == o
	}
	return bytes.Equal(a.Certificate, o.Certificate) && a.RenewedAt.Equal(o.RenewedAt) &&
		a.tokenDigest == o.tokenDigest && a.TokenExpires.Equal(o.TokenExpires)
}

// ErrRefused is wrapped by the errors of a claim that will never do.
var ErrRefused = errors.New("refused")

// ErrUnknownConnector reads the same whether or not the cluster exists.
var ErrUnknownConnector = fmt.Errorf("%w: this connector's key is not that of a registered cluster, and it has no unused join token; "+
	"get one with `shoal clusters invite NAME`", ErrRefused)

// Claim is what a connector has shown.
type Claim struct {
	Token string
	// Certificates are those whose keys it has. It wants the last to be the cluster's.
	Certificates [][]byte
	// Lifetime is how long a key is good for.
	Lifetime time.Duration
}

// Judge says whether a claim stands, and whether on its token. held is the index of the cluster's key in it, or -1.
func (a *Admission) Judge(claim Claim, now time.Time) (held int, byToken bool, err error) {
	held = slices.IndexFunc(claim.Certificates, func(c []byte) bool { return bytes.Equal(c, a.Certificate) })
	lapsed := held >= 0 && now.Sub(a.RenewedAt) > claim.Lifetime
	if lapsed {
		held = -1
	}
	invited := subtle.ConstantTimeCompare([]byte(tunnel.Digest(claim.Token)), []byte(a.tokenDigest)) == 1
	const remedy = "get a new token with `shoal clusters invite NAME --replace`"
	switch {
	case invited && now.Before(a.TokenExpires):
		return held, true, nil
	case held >= 0:
		return held, false, nil
	case invited:
		return held, false, fmt.Errorf("%w: the join token expired at %s; %s", ErrRefused, a.TokenExpires.Format(time.RFC3339), remedy)
	case lapsed:
		return held, false, fmt.Errorf("%w: this connector's key was not renewed within %s; %s", ErrRefused, claim.Lifetime, remedy)
	}
	return held, false, ErrUnknownConnector
}

func isConnector(secret *corev1.Secret) bool { return secret.Labels[connectorLabel] == SourceConnector }

// FromConnectorSecret reads the Secret of a cluster that dials out. With an error it still gives the ID and name.
func FromConnectorSecret(secret *corev1.Secret) (*Cluster, error) {
	c := &Cluster{
		ID: secret.Name, Name: cmp.Or(field(secret, "name"), secret.Name), Server: "https://" + secret.Name + "." + tunnel.Domain,
		Source: SourceConnector, Project: field(secret, "project"),
		ClusterResources: strings.EqualFold(field(secret, "clusterResources"), "true"),
		Labels:           without(secret.Labels, connectorLabel), Annotations: without(secret.Annotations, hiddenAnnotations...),
		uid: secret.UID, created: secret.CreationTimestamp.Time,
	}
	if field(secret, formatKey) != connectorFormat {
		return c, fmt.Errorf("its %s is not %s, the only format that this program knows; upgrade it", formatKey, connectorFormat)
	}
	if err := checkConnectorName(c.ID); err != nil {
		return c, err
	}
	var err error
	c.Namespaces, err = parseNamespaces(field(secret, "namespaces"))
	if err != nil {
		return c, err
	}
	c.readAnnotations()
	c.Admission = &Admission{
		RenewedAt: timeField(secret, renewedKey), tokenDigest: field(secret, tokenDigestKey),
		TokenExpires: timeField(secret, tokenExpiresKey),
	}
	if len(secret.Data[certificateKey]) == 0 {
		expires := c.Admission.TokenExpires.Format(time.RFC3339)
		return c.pending("its connector has not joined; install the chart shoal-connector there before %s, or invite it again",
			expires), nil
	}
	block, _ := pem.Decode(secret.Data[certificateKey])
	if block == nil || tunnel.ServerName(block.Bytes) == "" {
		return c, fmt.Errorf("its %s is not a connector's certificate; remove the cluster and invite it again", certificateKey)
	}
	c.Admission.Certificate = block.Bytes
	// A connector that joins anew may be in another cluster, of which the old cache says nothing.
	if joined := timeField(secret, joinedKey); joined.After(c.RefreshAt) {
		c.RefreshAt = joined
	}
	pinned := TLSClientConfig{CAData: pem.EncodeToMemory(block), ServerName: tunnel.ServerName(block.Bytes)}
	return c.reachBy(route{Host: c.Server, Tunnel: c.ID, Config: Config{TLSClientConfig: pinned}}, nil)
}

func checkConnectorName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 || name == InClusterName {
		return fmt.Errorf("%.80q cannot name a cluster that dials out; use at most 63 lower-case letters, digits and dashes, and not %s",
			name, InClusterName)
	}
	return nil
}

// timeField is zero, and so long past, if it does not parse.
func timeField(secret *corev1.Secret, key string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, field(secret, key))
	return parsed
}

func setTimeField(secret *corev1.Secret, key string, t time.Time) {
	setField(secret, key, t.UTC().Format(time.RFC3339Nano))
}
