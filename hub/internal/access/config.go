package access

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Config says how callers log in and how much they may ask. Zero values mean defaults.
type Config struct {
	// TokenAudiences are those of which a Kubernetes token needs one. The default
	// accepts "shoal" and the API server's own.
	TokenAudiences []string

	OIDCIssuer        string
	OIDCClientID      string
	OIDCCAFile        string
	OIDCUsernameClaim string
	OIDCGroupsClaim   string
	// OIDCPrefix is put before OIDC users and groups.
	OIDCPrefix string
	// OIDCScopes are what the web page asks for. None leaves the choice to it.
	OIDCScopes []string
	// OIDCUserInfoGroups takes groups from userinfo, for callers who also send an access token.
	OIDCUserInfoGroups bool

	AccessFile string

	// RateLimit is in requests a second for each caller.
	RateLimit float64
	RateBurst int
	// MaxStreams bounds the open streams of each caller, and MaxTotalStreams those of all.
	MaxStreams      int
	MaxTotalStreams int
}

// RegisterFlags binds the fields to flags.
func (c *Config) RegisterFlags(flags *pflag.FlagSet) {
	d := c.withDefaults()
	flags.StringSliceVar(&c.TokenAudiences, "token-audiences", c.TokenAudiences,
		`Audiences of which a Kubernetes token needs one (default "shoal" and the API server's own)`)
	flags.StringVar(&c.OIDCIssuer, "oidc-issuer", d.OIDCIssuer, "URL of an OpenID Connect issuer whose ID tokens are accepted")
	flags.StringVar(&c.OIDCClientID, "oidc-client-id", d.OIDCClientID, "Client ID that ID tokens must be issued for")
	flags.StringVar(&c.OIDCCAFile, "oidc-ca-file", d.OIDCCAFile, "CA of the issuer's certificate (default: the system's)")
	flags.StringVar(&c.OIDCUsernameClaim, "oidc-username-claim", d.OIDCUsernameClaim, "Claim that names the user")
	flags.StringVar(&c.OIDCGroupsClaim, "oidc-groups-claim", d.OIDCGroupsClaim, "Claim that lists the user's groups")
	flags.StringVar(&c.OIDCPrefix, "oidc-prefix", d.OIDCPrefix, "Prefix of OIDC users and groups; it ends in a colon")
	flags.StringSliceVar(&c.OIDCScopes, "oidc-scopes", d.OIDCScopes,
		"Scopes that the web page asks for besides openid (default: those of profile, email and groups that the issuer lists)")
	flags.BoolVar(&c.OIDCUserInfoGroups, "oidc-userinfo-groups", d.OIDCUserInfoGroups,
		"Take groups from the issuer's userinfo endpoint, for tokens of the form ID_TOKEN~ACCESS_TOKEN, which the web page then sends")
	flags.StringVar(&c.AccessFile, "access-file", d.AccessFile, "YAML file of tokens and rights, reloaded when it changes")
	flags.Float64Var(&c.RateLimit, "rate-limit", d.RateLimit, "Requests a second for each caller")
	flags.IntVar(&c.RateBurst, "rate-burst", c.RateBurst, "Requests that a caller may send at once (default: twice --rate-limit)")
	flags.IntVar(&c.MaxStreams, "max-streams", d.MaxStreams, "Open streams for each caller")
	flags.IntVar(&c.MaxTotalStreams, "max-total-streams", d.MaxTotalStreams, "Open streams for all callers together")
}

func (c *Config) withDefaults() Config {
	d := *c
	d.TokenAudiences = trimmed(slices.Clone(c.TokenAudiences))
	d.OIDCIssuer, d.OIDCClientID = strings.TrimSpace(c.OIDCIssuer), strings.TrimSpace(c.OIDCClientID)
	d.OIDCUsernameClaim = cmp.Or(c.OIDCUsernameClaim, "sub")
	d.OIDCGroupsClaim = cmp.Or(c.OIDCGroupsClaim, "groups")
	d.OIDCPrefix = cmp.Or(c.OIDCPrefix, "oidc:")
	d.OIDCScopes = strings.Fields(strings.Join(c.OIDCScopes, " "))
	d.RateLimit = cmp.Or(c.RateLimit, 200)
	d.RateBurst = cmp.Or(c.RateBurst, int(min(math.Ceil(2*d.RateLimit), math.MaxInt32)))
	d.MaxStreams = cmp.Or(c.MaxStreams, 256)
	d.MaxTotalStreams = cmp.Or(c.MaxTotalStreams, max(4096, d.MaxStreams))
	return d
}

func (c *Config) validate() error {
	switch {
	case c.RateLimit < 0 || math.IsNaN(c.RateLimit) || c.RateBurst < 0 || c.MaxStreams < 0 || c.MaxTotalStreams < 0:
		return errors.New("--rate-limit, --rate-burst, --max-streams and --max-total-streams must be positive, or 0 for the default")
	case (c.OIDCIssuer == "") != (c.OIDCClientID == ""):
		return errors.New("--oidc-issuer and --oidc-client-id go together; set both or neither")
	case !strings.HasSuffix(c.OIDCPrefix, ":") || strings.HasPrefix(c.OIDCPrefix, "system:"):
		return errors.New(
			`--oidc-prefix must end in a colon and not start with "system:", so that no token can claim a Kubernetes identity`)
	}
	return nil
}
