package connector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Store keeps identities, by cluster.
type Store interface {
	fmt.Stringer
	load(ctx context.Context) (map[string][]byte, error)
	save(ctx context.Context, cluster string, data []byte) error
}

// SecretStore keeps them in a Secret of the connector's own cluster, which it makes if need be.
func SecretStore(config *rest.Config, namespace, name string) (Store, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &secretStore{client.Secrets(namespace), namespace, name}, nil
}

type secretStore struct {
	secrets         corev1client.SecretInterface
	namespace, name string
}

func (s *secretStore) String() string { return "identity Secret " + s.namespace + "/" + s.name }

func (s *secretStore) load(ctx context.Context) (map[string][]byte, error) {
	secret, err := s.secrets.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, withRemedy(err)
	}
	return secret.Data, nil
}

func (s *secretStore) save(ctx context.Context, cluster string, data []byte) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return withRemedy(retry.OnError(retry.DefaultRetry, raced, func() error {
		secret, err := s.secrets.Get(ctx, s.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Data: map[string][]byte{cluster: data}}
			_, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{})
			return err
		} else if err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[cluster] = data
		_, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	}))
}

func withRemedy(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; let the connector get and update that Secret, or give --identity-file", err)
	}
	return err
}

// FileStore keeps one identity in a file.
type FileStore string

func (f FileStore) String() string { return "identity file " + string(f) }

func (f FileStore) load(context.Context) (map[string][]byte, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(data) == 0) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var stored struct{ Cluster string }
	if json.Unmarshal(data, &stored) != nil || stored.Cluster == "" {
		return nil, errDamaged
	}
	return map[string][]byte{stored.Cluster: data}, nil
}

// save leaves the old file or the new one, whenever the power fails.
func (f FileStore) save(ctx context.Context, cluster string, data []byte) error {
	held, err := f.load(ctx)
	if err != nil {
		return err
	} else if held != nil && held[cluster] == nil {
		return errors.New("it holds another cluster's identity; give each cluster a file of its own")
	}
	return textfile.Replace(filepath.Dir(string(f)), map[string][]byte{filepath.Base(string(f)): data})
}
