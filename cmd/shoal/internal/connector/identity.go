package connector

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shoal-fleet/shoal/internal/tunnel"
)

const (
	identityFormat = 1
	storeTimeout   = 10 * time.Second
)

// storedIdentity is what outlives a restart.
type storedIdentity struct {
	FormatVersion int    `json:"formatVersion"`
	Cluster       string `json:"cluster"`
	// Keys has a second key from before a hub is shown it until a hub has taken it, so that no crash can lose the one that counts.
	Keys []tunnel.Key `json:"keys"`
	// UsedToken is the digest of the join token that needs no showing any more.
	UsedToken string `json:"usedToken,omitempty"`
}

// identity is the connector's keys. Only certificateFor may be called concurrently.
type identity struct {
	cluster, token string
	store          Store
	stored         storedIdentity
	// served also has the key before the last renewal, for agents that have not heard of that yet.
	served atomic.Pointer[[]tunnel.Key]
}

func openIdentity(ctx context.Context, store Store, token string) (*identity, error) {
	id := &identity{cluster: tunnel.ClusterOf(token), token: token, store: store}
	if token != "" && id.cluster == "" {
		return nil, errors.New("the token is not a join token; give what `shoal clusters invite NAME` prints")
	}
	if err := id.load(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", store, err)
	}
	id.served.Store(new(slices.Clone(id.stored.Keys)))
	// A new token gets a new key, since the old one may be why the cluster was invited again.
	if id.tokenIsUnused() && len(id.stored.Keys) < 2 {
		return id, id.addKey(ctx)
	}
	return id, nil
}

func (id *identity) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	all, err := id.store.load(ctx)
	if err != nil {
		return err
	}
	if id.cluster == "" {
		clusters := slices.Sorted(maps.Keys(all))
		if len(clusters) == 0 {
			return errors.New("it holds no identity, and there is no join token; give one with --token-file")
		} else if len(clusters) > 1 {
			return fmt.Errorf("it holds the identities of %s; choose one by giving its join token, even a used one",
				strings.Join(clusters, ", "))
		}
		id.cluster = clusters[0]
	}
	id.stored = storedIdentity{FormatVersion: identityFormat, Cluster: id.cluster}
	if all[id.cluster] == nil {
		return nil
	}
	err = json.Unmarshal(all[id.cluster], &id.stored)
	switch keys := id.stored.Keys; {
	case id.stored.FormatVersion != identityFormat:
		return fmt.Errorf("its formatVersion is not %d, the only one that this program knows; upgrade it", identityFormat)
	case err != nil || len(keys) < 1 || len(keys) > 2 || slices.ContainsFunc(keys, func(k tunnel.Key) bool { return !k.Valid() }):
		return errDamaged
	}
	return nil
}

var errDamaged = errors.New("it is not a connector's identity; delete it, and join again with a new token")

func (id *identity) tokenIsUnused() bool {
	return id.token != "" && tunnel.Digest(id.token) != id.stored.UsedToken
}

func (id *identity) save(ctx context.Context, stored storedIdentity) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	data, err := json.Marshal(stored)
	if err == nil {
		err = id.store.save(ctx, id.cluster, data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", id.store, err)
	}
	return nil
}

// addKey stores a key before anything uses it.
func (id *identity) addKey(ctx context.Context) error {
	key, err := tunnel.NewKey()
	if err != nil {
		return err
	}
	next := id.stored
	next.Keys = append(slices.Clone(next.Keys), key)
	if err := id.save(ctx, next); err != nil {
		return err
	}
	id.stored = next
	id.served.Store(&next.Keys)
	return nil
}

// prepareRenewal does nothing if old has been replaced, or has a successor already.
func (id *identity) prepareRenewal(ctx context.Context, old tunnel.Key) error {
	if len(id.stored.Keys) > 1 || !bytes.Equal(id.stored.Keys[0].Seed, old.Seed) {
		return nil
	}
	return id.addKey(ctx)
}

func (id *identity) claim(challenge tunnel.Challenge) tunnel.Claim {
	claim := tunnel.Claim{Cluster: id.cluster}
	if id.tokenIsUnused() {
		claim.Token = id.token
	}
	for _, key := range id.stored.Keys {
		claim.Proofs = append(claim.Proofs, key.Prove(challenge, id.cluster))
	}
	return claim
}

// admitted forgets what came before the key that a hub has taken. It returns that key even with an error.
func (id *identity) admitted(ctx context.Context, index int) (tunnel.Key, error) {
	key, changed := id.stored.Keys[index], index > 0 || id.tokenIsUnused()
	if !changed {
		return key, nil
	}
	id.stored.Keys = id.stored.Keys[index:]
	if id.token != "" {
		id.stored.UsedToken = tunnel.Digest(id.token)
	}
	return key, id.save(ctx, id.stored)
}

func (id *identity) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	for _, key := range *id.served.Load() {
		if tunnel.ServerName(key.Certificate) == hello.ServerName {
			return key.TLS(), nil
		}
	}
	return nil, errors.New("the agent asks for a key that this connector does not have")
}
