package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// A Writer's errors wrap one of these, unless the management cluster failed.
var (
	ErrInvalid  = errors.New("invalid registration")
	ErrExists   = errors.New("already registered")
	ErrNotFound = errors.New("not registered")
	ErrReadOnly = errors.New("registration is read-only")
)

var (
	errNoSecrets = fmt.Errorf("%w: cluster Secrets are not in --clusters-from; edit the kubeconfig or the inventory instead",
		ErrReadOnly)
	conflictBackoff = wait.Backoff{Steps: 12, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}
)

// Writer changes cluster Secrets. It writes by compare-and-swap, and keeps
// whatever it was not asked to change. The zero value refuses every write.
type Writer struct {
	secrets corev1client.SecretInterface
	// local is nil where cluster Secrets are not a source, and only those of connectors are written.
	local func() Local
}

// NewWriter returns a Writer for the Secrets of one namespace.
func NewWriter(secrets corev1client.SecretInterface, local func() Local) *Writer {
	return &Writer{secrets: secrets, local: local}
}

// Create registers a server that no Secret names yet.
func (w *Writer) Create(ctx context.Context, r Registration) (*Cluster, error) {
	return w.create(ctx, r.Server, Patch{
		Name: &r.Name, Server: &r.Server, Project: &r.Project, Namespaces: &r.Namespaces, ClusterResources: &r.ClusterResources,
		Labels: r.Labels, Annotations: r.Annotations, Config: r.Config,
	})
}

func (w *Writer) create(ctx context.Context, server string, patches ...Patch) (*Cluster, error) {
	if w.local == nil {
		return nil, errNoSecrets
	}
	name, err := SecretName(server)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{typeLabel: typeCluster}, Annotations: map[string]string{managedByAnnotation: managedByArgoCD},
	}}
	if err := w.change(secret, patches...); err != nil {
		return nil, err
	}
	others, err := w.checkServerIsFree(ctx, secret)
	if err != nil {
		return nil, err
	}
	for i := range others {
		if others[i].Name == name { // it was made for this server, and has moved to another since
			secret.Name, secret.GenerateName = "", name+"-"
		}
	}
	return w.save(ctx, name, secret)
}

// Update patches a cluster's Secret, or creates one for the implicit in-cluster
// entry. A change of server, proxy or TLS settings must bring credentials.
func (w *Writer) Update(ctx context.Context, c *Cluster, p Patch) (*Cluster, error) {
	if err := w.checkWritable(c); err != nil {
		return nil, err
	}
	if c.implicit {
		return w.updateImplicit(ctx, c, p)
	}
	var updated *Cluster
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		updated, err = w.tryUpdate(ctx, c, p)
		return err
	})
	return updated, err
}

func (w *Writer) tryUpdate(ctx context.Context, c *Cluster, p Patch) (*Cluster, error) {
	before, err := w.get(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(p.Config) > 0 && p.Server == nil && !isConnector(before) && serverOf(before) != c.Server {
		return nil, fmt.Errorf("%w: the server of cluster %s has just changed; check it and send the config again", ErrInvalid, c.ID)
	}
	secret := before.DeepCopy()
	if err := w.change(secret, p); err != nil {
		return nil, err
	}
	if equality.Semantic.DeepEqual(before, secret) {
		return w.read(secret)
	}
	if serverOf(secret) != serverOf(before) {
		if _, err := w.checkServerIsFree(ctx, secret); err != nil {
			return nil, err
		}
	}
	return w.save(ctx, c.ID, secret)
}

func (w *Writer) updateImplicit(ctx context.Context, c *Cluster, p Patch) (*Cluster, error) {
	if p.Server != nil {
		if server, _ := NormalizeServer(*p.Server); server != c.Server {
			return nil, fmt.Errorf("%w: the server of %s is fixed; register the other server as a new cluster", ErrInvalid, c.ID)
		}
	}
	created, err := w.create(ctx, c.Server, Patch{Name: &c.Name, Server: &c.Server}, p)
	if !errors.Is(err, ErrExists) {
		return created, err
	}
	// An earlier write made the Secret, and the caller has not seen it yet.
	name, _ := SecretName(InClusterServer)
	if updated, retryErr := w.Update(ctx, &Cluster{ID: name, Server: c.Server}, p); !errors.Is(retryErr, ErrNotFound) {
		return updated, retryErr
	}
	return nil, err
}

// Delete removes a Secret that Shoal or Argo CD made. Any other is someone
// else's, and only loses the label that makes it a cluster.
func (w *Writer) Delete(ctx context.Context, c *Cluster) error {
	if err := w.checkWritable(c); err != nil {
		return err
	}
	if c.implicit {
		return fmt.Errorf("%w: %s has no Secret to remove; turn it off with --no-in-cluster, or cluster.inClusterEnabled in argocd-cm",
			ErrInvalid, c.ID)
	}
	return retry.RetryOnConflict(conflictBackoff, func() error {
		secret, err := w.get(ctx, c)
		if err != nil {
			return err
		}
		if secret.Annotations[managedByAnnotation] == managedByArgoCD || isConnector(secret) {
			unchanged := &metav1.Preconditions{UID: &secret.UID, ResourceVersion: &secret.ResourceVersion}
			return explain(c.ID, w.secrets.Delete(ctx, c.ID, metav1.DeleteOptions{Preconditions: unchanged}))
		}
		delete(secret.Labels, typeLabel)
		_, err = w.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return explain(c.ID, err)
	})
}

// Refresh asks every holder to rebuild the cluster's cache.
func (w *Writer) Refresh(ctx context.Context, c *Cluster) (*Cluster, error) {
	// Fractions keep apart two requests within a second.
	return w.Update(ctx, c, Patch{Annotations: map[string]string{refreshAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}})
}

// SetVersionLabel keeps VersionLabel equal to version, if the cluster asks for that.
func (w *Writer) SetVersionLabel(ctx context.Context, c *Cluster, version string) error {
	if !c.AutoLabel || version == "" || c.Labels[VersionLabel] == version {
		return nil
	}
	_, err := w.Update(ctx, c, Patch{Labels: map[string]string{VersionLabel: version}})
	return err
}

// checkWritable takes a cluster with no source, as an invalid one is, for a Secret.
func (w *Writer) checkWritable(c *Cluster) error {
	switch {
	case c.Source == SourceKubeconfig:
		return fmt.Errorf("%w: cluster %s comes from a kubeconfig; edit that file instead", ErrReadOnly, c.ID)
	case c.Source != "" && c.Source != SourceSecrets && c.Source != SourceConnector:
		return fmt.Errorf("%w: cluster %s comes from %s; change, annotate or delete its object there", ErrReadOnly, c.ID, c.Source)
	case w.secrets == nil:
		return errNoSecrets
	}
	return nil
}

// change patches a Secret in memory, and checks that the result is usable.
func (w *Writer) change(secret *corev1.Secret, patches ...Patch) error {
	for _, p := range patches {
		if err := p.apply(secret); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	cluster, err := w.read(secret)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if cluster.Server == InClusterServer && !w.local().Enabled {
		return fmt.Errorf("%w: %s is turned off by --no-in-cluster, or by cluster.inClusterEnabled in argocd-cm",
			ErrInvalid, InClusterServer)
	}
	return nil
}

// save creates a Secret, or updates one that was read, and returns its cluster.
func (w *Writer) save(ctx context.Context, name string, secret *corev1.Secret) (_ *Cluster, err error) {
	if secret.ResourceVersion == "" {
		secret, err = w.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		secret, err = w.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, explain(name, err)
	}
	return w.read(secret)
}

func (w *Writer) read(secret *corev1.Secret) (*Cluster, error) {
	if isConnector(secret) {
		return FromConnectorSecret(secret)
	}
	return FromSecret(secret, w.local().Access)
}

func (w *Writer) get(ctx context.Context, c *Cluster) (*corev1.Secret, error) {
	secret, err := w.secrets.Get(ctx, c.ID, metav1.GetOptions{})
	if err != nil {
		return nil, explain(c.ID, err)
	}
	registered := isConnector(secret) || (w.local != nil && secret.Labels[typeLabel] == typeCluster)
	if !registered || (c.uid != "" && c.uid != secret.UID) {
		return nil, fmt.Errorf("%w: cluster %s has been removed or replaced", ErrNotFound, c.ID)
	}
	return secret, nil
}

// checkServerIsFree also returns the cluster Secrets that it read.
func (w *Writer) checkServerIsFree(ctx context.Context, secret *corev1.Secret) ([]corev1.Secret, error) {
	list, err := w.secrets.List(ctx, metav1.ListOptions{LabelSelector: SecretSelector})
	if err != nil {
		return nil, explain(secret.Name, err)
	}
	server := serverOf(secret)
	for i := range list.Items {
		if other := &list.Items[i]; other.UID != secret.UID && serverOf(other) == server {
			return nil, fmt.Errorf("%w: Secret %s has server %s; update or remove that cluster", ErrExists, other.Name, server)
		}
	}
	return list.Items, nil
}

func explain(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %w; if Shoal lacks the right to write Secrets, set the chart value registration.write=true",
			ErrReadOnly, err)
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%w: a Secret named %s exists; delete it, or label it %s", ErrExists, name, SecretSelector)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	case apierrors.IsInvalid(err), apierrors.IsRequestEntityTooLargeError(err):
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return fmt.Errorf("cluster Secret %s: %w", name, err)
}
