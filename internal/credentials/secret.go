package credentials

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// filledAnnotation outlasts the data, and so tells an emptied Secret from a new one.
	filledAnnotation = "shoal-fleet.github.io/filled"
	requestTimeout   = 10 * time.Second
	maxConflicts     = 5
)

// errNotYet marks trouble that can pass without a change to this member.
var errNotYet = errors.New("not available")

// secretSource reads and tends the credentials Secret. It polls, which needs
// only get and update on that one name, and notices an outage as a watch might not.
type secretSource struct {
	client coreclient.SecretInterface
	name   string
	issuer issuer
	log    logrus.FieldLogger

	// gossip is the keys and stage that every read since gossipSince has shown.
	// Stages are timed by that, so clocks need not agree and an outage does not count.
	gossip      string
	gossipSince time.Time
	emptySince  time.Time
}

// sync returns what the Secret holds after any change that was due. With an
// error it may still return what is stored.
func (s *secretSource) sync(ctx context.Context, previous files) (stored files, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for range maxConflicts {
		stored, err = s.syncOnce(ctx, previous)
		if !apierrors.IsConflict(err) {
			break
		}
	}
	return stored, err
}

func (s *secretSource) syncOnce(ctx context.Context, previous files) (files, error) {
	secret, err := s.client.Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		s.gossipSince = time.Time{}
		return nil, explain(err)
	}
	stored := files{}
	maps.Copy(stored, secret.Data)
	if previous == nil && s.awaitsRestore(secret) {
		return nil, fmt.Errorf("%w: it was emptied, and running members get a moment to restore it", errNotYet)
	}
	wanted, err := s.tend(stored, previous, secret.Annotations[RotateAnnotation])
	if err != nil || changedFiles(stored, wanted) == nil {
		return stored, err
	}
	secret.Data = wanted
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, filledAnnotation, "true")
	// The resource version makes this a compare-and-swap.
	if _, err := s.client.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return stored, explain(err)
	}
	s.log.WithField("files", changedFiles(stored, wanted)).Info("Updated the credentials Secret")
	return wanted, nil
}

// awaitsRestore keeps a starting member from replacing credentials that the
// running ones are about to put back.
func (s *secretSource) awaitsRestore(secret *corev1.Secret) bool {
	if secret.Annotations[filledAnnotation] == "" || files(secret.Data).has(gossipKeysFile) {
		return false
	}
	if s.emptySince.IsZero() {
		s.emptySince = time.Now()
	}
	return time.Since(s.emptySince) < 3*s.issuer.timing.Poll
}

// tend returns what the Secret should hold. Keys that it does not know are kept.
func (s *secretSource) tend(stored, previous files, rotationRequest string) (files, error) {
	if err := stored.checkVersion(); err != nil {
		return nil, err
	}
	if gossip := string(stored[gossipKeysFile]) + string(stored[rotationFile]); gossip != s.gossip || s.gossipSince.IsZero() {
		s.gossip, s.gossipSince = gossip, time.Now()
	}
	wanted := maps.Clone(stored)
	if err := s.issuer.fill(wanted, previous); err != nil {
		return nil, err
	}
	if ca := ownAuthority(wanted); ca != nil {
		if err := s.issuer.renew(wanted, ca, false); err != nil {
			return nil, err
		}
	}
	rotate(wanted, rotationRequest, time.Since(s.gossipSince) >= s.issuer.timing.RotationStage)
	// Nothing is written over a set that someone has to repair anyway.
	_, err := parse(wanted, s.issuer.fleet)
	return wanted, err
}

func explain(err error) error {
	remedy := "check the connection to the management cluster"
	switch {
	case apierrors.IsNotFound(err):
		remedy = "create it with no data, and the members fill it"
	case apierrors.IsForbidden(err):
		remedy = "let this member get and update that Secret"
	case apierrors.IsInvalid(err):
		remedy = "make it a Secret that is not immutable"
	case apierrors.IsConflict(err):
		remedy = "find what else keeps writing to it"
	}
	return fmt.Errorf("%w: %w; %s", errNotYet, err, remedy)
}

func changedFiles(before, after files) (names []string) {
	for _, name := range allFiles {
		if string(before[name]) != string(after[name]) {
			names = append(names, name)
		}
	}
	return names
}
