package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
)

const (
	defaultAudience = "shoal"
	maxDecisions    = 100_000
	// A caller who is limited to some clusters needs a review of each, so the
	// client's default of 5 a second would not do.
	reviewsPerSecond, reviewBurst = 500, 2000
)

// kubernetes asks the management cluster about tokens and rights.
type kubernetes struct {
	namespace string
	audiences []string
	tokens    authenticationclient.TokenReviewInterface
	reviews   authorizationclient.SubjectAccessReviewInterface
	logins    *logins
	decisions *answers[bool]
	bindings  *bindings
}

func newKubernetes(
	management *rest.Config, namespace string, audiences []string, log logrus.FieldLogger, now func() time.Time,
) (*kubernetes, error) {
	config := rest.CopyConfig(management)
	config.QPS, config.Burst, config.RateLimiter = reviewsPerSecond, reviewBurst, nil
	authentication, errAuthentication := authenticationclient.NewForConfig(config)
	authorization, errAuthorization := authorizationclient.NewForConfig(config)
	rbac, errRBAC := rbacclient.NewForConfig(config)
	if err := cmp.Or(errAuthentication, errAuthorization, errRBAC); err != nil {
		return nil, fmt.Errorf("management cluster: %w", err)
	}
	k := &kubernetes{
		bindings:  &bindings{client: rbac.RESTClient(), namespace: namespace, log: log},
		namespace: namespace,
		audiences: audiences,
		tokens:    authentication.TokenReviews(),
		reviews:   authorization.SubjectAccessReviews(),
		decisions: newAnswers[bool](maxDecisions,
			"rights cannot be checked, since the management cluster is away or the hub may not create subjectaccessreviews", log, now),
	}
	k.logins = newLogins(k.check, "tokens cannot be checked, since the management cluster is away or the hub may not create tokenreviews",
		log, now)
	return k, nil
}

func (k *kubernetes) check(ctx context.Context, t *token) (*identity, error) {
	if len(k.audiences) > 0 {
		return k.review(ctx, t, k.audiences)
	}
	// The API server's own audience has no name that is known here: it is
	// what a review without audiences accepts.
	who, err := k.review(ctx, t, nil)
	if errors.As(err, &refusal{}) {
		return k.review(ctx, t, []string{defaultAudience})
	}
	return who, err
}

func (k *kubernetes) review(ctx context.Context, t *token, audiences []string) (*identity, error) {
	review, err := k.tokens.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: t.text, Audiences: audiences},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	user := review.Status.User
	// An authenticator that knows nothing of audiences answers without them.
	meantForUs := len(audiences) == 0 || slices.ContainsFunc(review.Status.Audiences, func(a string) bool {
		return slices.Contains(audiences, a)
	})
	if !review.Status.Authenticated || !meantForUs || user.Username == "" || user.Username == "system:anonymous" {
		audience := append(slices.Clone(audiences), defaultAudience)[0]
		return nil, refusal{"the token is unknown, revoked or meant for another audience; " +
			"get one with: kubectl create token SERVICE_ACCOUNT --audience " + audience}
	}
	who := &identity{
		account: account{fromKubernetes, user.Username},
		uid:     user.UID,
		groups:  user.Groups,
		extra:   make(map[string]authorizationv1.ExtraValue, len(user.Extra)),
	}
	for key, values := range user.Extra {
		who.extra[key] = authorizationv1.ExtraValue(values)
	}
	return who.sealed(), nil
}

func (k *kubernetes) allows(ctx context.Context, who *identity, right Right, clusterID string) (bool, error) {
	key := sha256.Sum256(slices.Concat(who.fingerprint[:], []byte{byte(right)}, []byte(clusterID)))
	return k.decisions.get(ctx, key, func(ctx context.Context) (bool, error) {
		review, err := k.reviews.Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: who.name, UID: who.uid, Groups: who.groups, Extra: who.extra,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace:   k.namespace,
					Group:       apiGroup,
					Resource:    "clusters",
					Subresource: rights[right].subresource,
					Verb:        rights[right].verb,
					Name:        clusterID,
				},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return false, err
		}
		return review.Status.Allowed, nil
	})
}
