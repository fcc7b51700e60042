package daemon

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/agent"
)

// agentFlags are the real ones, so that an alias cannot outlive its flag.
func agentFlags(t *testing.T, environment map[string]string, args ...string) (flags *pflag.FlagSet, ignored []string, err error) {
	t.Helper()
	flags = pflag.NewFlagSet("agent", pflag.ContinueOnError)
	new(agent.Config).RegisterFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	ignored, err = applyEnvironment(flags, func(name string) (string, bool) {
		value, found := environment[name]
		return value, found
	})
	return flags, ignored, err
}

func TestArgoCDAliases(t *testing.T) {
	for _, c := range []struct{ variable, value, flag, want string }{
		{"ARGOCD_CLUSTER_CACHE_RESYNC_DURATION", "2d", "resync-interval", "48h0m0s"},
		{"ARGOCD_CLUSTER_CACHE_RESYNC_DURATION", "0", "resync-interval", "0s"},
		{"ARGOCD_CLUSTER_CACHE_WATCH_RESYNC_DURATION", " 10m\n", "relist-interval", "10m0s"},
		{"ARGOCD_CLUSTER_CACHE_LIST_PAGE_SIZE", "0100", "list-page-size", "100"},
		{"ARGOCD_CLUSTER_CACHE_LIST_SEMAPHORE", "50", "list-concurrency", "50"},
		{"ARGOCD_CLUSTER_CACHE_ATTEMPT_LIMIT", "1", "list-attempts", "1"},
		{"ARGOCD_CLUSTER_CACHE_RETRY_USE_BACKOFF", "fAlSe", "list-backoff", "false"},
		{"ARGO_CD_UPDATE_CLUSTER_INFO_TIMEOUT", "1m", "confirm-interval", "1m0s"},
		{"ARGOCD_APPLICATION_NAMESPACES", "team-*,shop", "application-namespaces", "[team-*,shop]"},
		{"ARGOCD_APPLICATION_CONTROLLER_METRICS_CLUSTER_LABELS", "tier", "argocd-metrics-labels", "[tier]"},
	} {
		flags, ignored, err := agentFlags(t, map[string]string{c.variable: c.value})
		if got := flags.Lookup(c.flag).Value.String(); got != c.want || ignored != nil || err != nil {
			t.Errorf("%+v: got %s, %v, %v", c, got, ignored, err)
		}
	}
}

func TestUnusableAliasKeepsTheDefault(t *testing.T) {
	for variable, value := range map[string]string{
		"ARGOCD_CLUSTER_CACHE_RESYNC_DURATION":       "-1h",
		"ARGOCD_CLUSTER_CACHE_WATCH_RESYNC_DURATION": "soon",
		"ARGOCD_CLUSTER_CACHE_LIST_PAGE_SIZE":        "0",
		"ARGOCD_CLUSTER_CACHE_RETRY_USE_BACKOFF":     "1",
		"ARGO_CD_UPDATE_CLUSTER_INFO_TIMEOUT":        "5s",
	} {
		flags, ignored, err := agentFlags(t, map[string]string{variable: value})
		if flags.NFlag() != 0 || len(ignored) != 1 || !strings.Contains(ignored[0], variable) || err != nil {
			t.Errorf("%s=%s set %d flags, with %v, %v", variable, value, flags.NFlag(), ignored, err)
		}
	}
}

func TestFlagThenVariableThenAlias(t *testing.T) {
	environment := map[string]string{"ARGOCD_CLUSTER_CACHE_LIST_PAGE_SIZE": "1", "SHOAL_LIST_PAGE_SIZE": "2"}
	for want, args := range map[string][]string{"2": nil, "3": {"--list-page-size=3"}} {
		if flags, _, err := agentFlags(t, environment, args...); err != nil || flags.Lookup("list-page-size").Value.String() != want {
			t.Errorf("with %v: got %s, %v", args, flags.Lookup("list-page-size").Value, err)
		}
	}
}

func TestBadVariableIsAnError(t *testing.T) {
	if _, _, err := agentFlags(t, map[string]string{"SHOAL_COPIES": "two"}); err == nil || !strings.Contains(err.Error(), "SHOAL_COPIES") {
		t.Errorf("got %v", err)
	}
}
