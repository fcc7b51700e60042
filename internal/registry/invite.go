package registry

import (
	"context"
	"encoding/pem"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/shoal-fleet/shoal/internal/tunnel"
)

// Invitation describes a cluster that will dial out.
type Invitation struct {
	Name    string
	Patch   Patch
	Expires time.Time
	// MayUpdate is asked if the cluster exists, since a new token gives it to whoever has that.
	MayUpdate func() error
	// Replace allows a new token for a cluster that has joined.
	Replace bool
}

// Invite registers a cluster, or gives one a new join token. Its connector stays until that is used.
func (w *Writer) Invite(ctx context.Context, invitation Invitation) (cluster *Cluster, token string, _ error) {
	if w.secrets == nil {
		return nil, "", fmt.Errorf("%w: an invitation is kept in a management cluster, and --clusters-from=kubeconfig has none",
			ErrReadOnly)
	}
	if err := checkConnectorName(invitation.Name); err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	token = tunnel.NewToken(invitation.Name)
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		cluster, err = w.tryInvite(ctx, invitation, token)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return cluster, token, nil
}

func (w *Writer) tryInvite(ctx context.Context, invitation Invitation, token string) (*Cluster, error) {
	name := invitation.Name
	secret, err := w.secrets.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{connectorLabel: SourceConnector}},
			Type:       "shoal-fleet.github.io/connector", Data: map[string][]byte{formatKey: []byte(connectorFormat)},
		}
	case err != nil:
		return nil, explain(name, err)
	case !isConnector(secret):
		return nil, fmt.Errorf("%w: another Secret is named %s; choose another name", ErrExists, name)
	default:
		if err := invitation.MayUpdate(); err != nil {
			return nil, err
		}
		if len(secret.Data[certificateKey]) > 0 && !invitation.Replace {
			return nil, fmt.Errorf("%w: a connector has joined as %s; choose another name, or give --replace", ErrExists, name)
		}
	}
	if err := w.change(secret, invitation.Patch); err != nil {
		return nil, err
	}
	setField(secret, tokenDigestKey, tunnel.Digest(token))
	setTimeField(secret, tokenExpiresKey, invitation.Expires)
	return w.save(ctx, name, secret)
}

// Adopt makes the last key of a claim the cluster's. It judges the claim by the stored
// Secret and writes by compare-and-swap, so that a token works once, whichever hubs see it.
func (w *Writer) Adopt(ctx context.Context, id string, claim Claim) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		secret, err := w.secrets.Get(ctx, id, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || (err == nil && !isConnector(secret)) {
			return ErrUnknownConnector
		} else if err != nil {
			return explain(id, err)
		}
		c, err := FromConnectorSecret(secret)
		if err != nil {
			return err
		}
		now, last := time.Now(), len(claim.Certificates)-1
		held, byToken, err := c.Admission.Judge(claim, now)
		if err != nil || (held == last && !byToken) {
			return err
		}
		if byToken {
			delete(secret.Data, tokenDigestKey)
			delete(secret.Data, tokenExpiresKey)
			setTimeField(secret, joinedKey, now)
		}
		secret.Data[certificateKey] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: claim.Certificates[last]})
		setTimeField(secret, renewedKey, now)
		_, err = w.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return explain(id, err)
	})
}
