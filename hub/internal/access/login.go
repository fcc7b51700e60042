package access

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/utils/lru"
)

// Tokens that are not known to be good are checked at this rate and no faster.
const newTokensPerSecond, newTokenBurst = 20, 100

type digest = [sha256.Size]byte

type source uint8

const (
	fromFile source = iota
	fromOIDC
	fromKubernetes
)

// account is what limits are counted against.
type account struct {
	source source
	name   string
}

type identity struct {
	account
	uid    string
	groups []string
	extra  map[string]authorizationv1.ExtraValue
	// subject and claims are what Argo CD's policy knows of the user, with no prefix.
	subject string
	claims  map[string][]string
	// fingerprint covers all that a review of this identity can depend on.
	fingerprint digest
}

func (who *identity) sealed() *identity {
	data, _ := json.Marshal([]any{who.name, who.uid, who.groups, who.extra}) // strings always encode
	who.fingerprint = sha256.Sum256(data)
	return who
}

// token is a bearer token. The issuer, audience and expiry of a JWT are read
// unverified: they only choose who checks it and refuse it early.
type token struct {
	text   string
	digest digest
	// An ID token may be followed by a tilde, which no JWT has, and an access token for userinfo.
	idToken, accessToken string

	issuer   string
	audience jwt.Audience
	expiry   time.Time
}

func parseToken(text string) *token {
	t := &token{text: text, digest: sha256.Sum256([]byte(text))}
	t.idToken, t.accessToken, _ = strings.Cut(text, "~")
	parts := strings.SplitN(t.idToken, ".", 4)
	if len(parts) != 3 {
		return t
	}
	var claims struct {
		Issuer   string       `json:"iss"`
		Audience jwt.Audience `json:"aud"`
		Expiry   *json.Number `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return t
	}
	t.issuer, t.audience = claims.Issuer, claims.Audience
	if claims.Expiry != nil {
		seconds, _ := claims.Expiry.Float64() // out of range gives an infinity, which is clamped
		t.expiry = time.Unix(int64(min(max(seconds, 0), 1<<40)), 0)
	}
	return t
}

// refusal says that a token was checked and is not good.
type refusal struct{ reason string }

func (r refusal) Error() string { return r.reason }

// verdict is a checked token: an identity, or else a refusal.
type verdict struct {
	who    *identity
	reason string
}

// logins stands between callers and whoever checks tokens, and shields the latter.
type logins struct {
	check    func(context.Context, *token) (*identity, error)
	verdicts *answers[verdict]
	// good is apart from the verdicts, so that bad tokens cannot push it out.
	good      *lru.Cache
	newTokens *rate.Limiter
}

func newLogins(
	check func(context.Context, *token) (*identity, error), trouble string, log logrus.FieldLogger, now func() time.Time,
) *logins {
	return &logins{
		check:     check,
		verdicts:  newAnswers[verdict](2*maxCallers, trouble, log, now),
		good:      lru.New(maxCallers),
		newTokens: rate.NewLimiter(newTokensPerSecond, newTokenBurst),
	}
}

func (l *logins) identify(ctx context.Context, t *token) (*identity, error) {
	_, good := l.good.Get(t.digest)
	if !good && !l.verdicts.atHand(t.digest) && !l.newTokens.AllowN(l.verdicts.now(), 1) {
		return nil, status.Error(codes.ResourceExhausted, "the hub is being sent too many unknown tokens; try again in a moment")
	}
	v, err := l.verdicts.get(ctx, t.digest, func(ctx context.Context) (verdict, error) {
		who, err := l.check(ctx, t)
		if refused := (refusal{}); errors.As(err, &refused) {
			l.good.Remove(t.digest)
			return verdict{reason: refused.reason}, nil
		}
		if err == nil {
			l.good.Add(t.digest, nil)
		}
		return verdict{who: who}, err
	})
	if err == nil && v.who == nil {
		return nil, status.Error(codes.Unauthenticated, v.reason)
	}
	return v.who, err
}
