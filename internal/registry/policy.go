package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/internal/glob"
)

// DefaultExecTimeout is the time that minting a credential may take.
const DefaultExecTimeout = 30 * time.Second

// Policy limits what a cluster Secret can make an agent do. The zero value
// allows no exec plugin.
type Policy struct {
	// AllowExec holds rules of the form "[KEY=pattern ...] command [pattern ...] [...]".
	AllowExec []string
	// ExecEnv holds patterns for the further variables that plugins inherit.
	ExecEnv []string
	// MintFor holds patterns for the servers and proxies that may be given
	// credentials from a plugin or a cloud. None means any, except for Google's.
	MintFor []string
	// ExecTimeout defaults to DefaultExecTimeout.
	ExecTimeout time.Duration
	// Tunnel connects to the connector of a cluster that dials out.
	Tunnel func(ctx context.Context, cluster string) (net.Conn, error)
}

// RegisterFlags adds the policy's flags.
func (p *Policy) RegisterFlags(flags *pflag.FlagSet) {
	p.ExecTimeout = cmp.Or(p.ExecTimeout, DefaultExecTimeout)
	flags.StringArrayVar(&p.AllowExec, "allow-exec", p.AllowExec,
		"exec plugin that cluster Secrets may run, as '[KEY=pattern ...] command [pattern ...]'; repeat for more")
	flags.StringSliceVar(&p.ExecEnv, "exec-env", p.ExecEnv,
		"environment variables that those plugins inherit besides PATH, HOME and the like, such as AZURE_*")
	flags.StringArrayVar(&p.MintFor, "mint-for", p.MintFor,
		"server that may get exec and cloud credentials, such as https://*.eks.amazonaws.com; "+
			"repeat for more (default: any, but none for GKE)")
	flags.DurationVar(&p.ExecTimeout, "exec-timeout", p.ExecTimeout, "time after which a credential plugin is ended")
}

// Validate reports the first flag that cannot be used.
func (p *Policy) Validate() error {
	if p.ExecTimeout < 0 {
		return errors.New("--exec-timeout is negative; give a time such as 30s")
	}
	for _, text := range p.AllowExec {
		if _, err := parseExecRule(text); err != nil {
			return fmt.Errorf("--allow-exec %q: %w", text, err)
		}
	}
	for _, text := range p.ExecEnv {
		if err := glob.Check(trim(text)); err != nil {
			return fmt.Errorf("--exec-env %q: %w", text, err)
		}
	}
	for _, text := range p.MintFor {
		pattern := originPattern(text)
		if _, host, _ := strings.Cut(pattern, "://"); host == "" || strings.Contains(host, "/") {
			return fmt.Errorf("--mint-for %q: give a host with no path, such as https://*.example.com:6443", text)
		}
		if err := glob.Check(pattern); err != nil {
			return fmt.Errorf("--mint-for %q: %w", text, err)
		}
	}
	return nil
}

func originPattern(text string) string {
	text = strings.ToLower(trim(text))
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	text = strings.TrimRight(text, "/")
	if strings.HasPrefix(text, "https://") {
		return strings.TrimSuffix(text, ":443")
	}
	return text
}

// checkDestination covers the proxy too, because a registration also chooses
// the CA, and so its proxy could pose as the server. Paths are left out, so that
// a * cannot reach past the host.
func (p *Policy) checkDestination(server, proxy string) error {
	if len(p.MintFor) == 0 {
		return nil
	}
	for _, text := range []string{server, proxy} {
		if text == "" {
			continue
		}
		address, err := url.Parse(text)
		if err != nil {
			return errors.New("the server or proxy is not a URL")
		}
		origin := originPattern(address.Scheme + "://" + address.Host)
		if !slices.ContainsFunc(p.MintFor, func(pattern string) bool { return glob.Compile(originPattern(pattern)).Match(origin) }) {
			return fmt.Errorf("exec and cloud credentials may not be sent to %s; add it to the agents' --mint-for", origin)
		}
	}
	return nil
}

// checkExec names no argument and no value, since either could be a credential.
func (p *Policy) checkExec(exec *ExecProviderConfig) error {
	cause := "no rule names this command"
	for _, text := range p.AllowExec {
		rule, err := parseExecRule(text)
		if err != nil || rule.command != exec.Command {
			continue
		}
		cause = rule.objection(exec)
		if cause == "" {
			return nil
		}
	}
	return fmt.Errorf("exec plugin %q is not allowed: %s; describe it in the agents' --allow-exec", exec.Command, cause)
}

var basicEnv = []string{"PATH", "HOME", "TMPDIR", "LANG", "TZ", "SSL_CERT_{FILE,DIR}", "{HTTP,HTTPS,NO}_PROXY", "{http,https,no}_proxy"}

// inherited picks what an untrusted plugin gets of the agent's environment.
func (p *Policy) inherited(environ []string) []string {
	var patterns []glob.Pattern
	for _, text := range slices.Concat(basicEnv, p.ExecEnv) {
		patterns = append(patterns, glob.Compile(trim(text)))
	}
	return slices.DeleteFunc(environ, func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return !slices.ContainsFunc(patterns, func(pattern glob.Pattern) bool { return pattern.Match(key) })
	})
}

type execRule struct {
	env     map[string]string
	command string
	args    []string
	anyMore bool
}

var envWord = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_]*)=(.*)$`)

func parseExecRule(text string) (execRule, error) {
	rule := execRule{env: map[string]string{}}
	words := strings.Fields(text)
	for ; len(words) > 0 && envWord.MatchString(words[0]); words = words[1:] {
		key, pattern, _ := strings.Cut(words[0], "=")
		rule.env[key] = pattern
	}
	if len(words) == 0 || words[0] == "..." {
		return rule, errors.New("it names no command")
	}
	rule.command, rule.args = words[0], words[1:]
	if strings.ContainsAny(rule.command, "*?[{") {
		return rule, errors.New("the command cannot be a pattern; give its name or path")
	}
	if i := slices.Index(rule.args, "..."); i >= 0 {
		if i != len(rule.args)-1 {
			return rule, errors.New("... can only be the last word")
		}
		rule.args, rule.anyMore = rule.args[:i], true
	}
	for _, pattern := range slices.AppendSeq(slices.Clone(rule.args), maps.Values(rule.env)) {
		if err := glob.Check(pattern); err != nil {
			return rule, err
		}
	}
	return rule, nil
}

// objection is "" if the rule covers the plugin's arguments and environment.
func (r execRule) objection(exec *ExecProviderConfig) string {
	if len(exec.Args) < len(r.args) || (len(exec.Args) > len(r.args) && !r.anyMore) {
		return fmt.Sprintf("it has %d arguments where the rule has %d", len(exec.Args), len(r.args))
	}
	for i, pattern := range r.args {
		// A wildcard stands for a value, and must not let an option in.
		smuggled := strings.HasPrefix(exec.Args[i], "-") && !strings.HasPrefix(pattern, "-") && !strings.HasPrefix(pattern, "{-")
		if smuggled || !glob.Compile(pattern).Match(exec.Args[i]) {
			return fmt.Sprintf("argument %d does not match the rule", i+1)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(exec.Env)) {
		if pattern, listed := r.env[key]; !listed || !glob.Compile(pattern).Match(exec.Env[key]) {
			return fmt.Sprintf("environment variable %q does not match the rule", key)
		}
	}
	return ""
}
