package helm

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

func TestValuesFiles(t *testing.T) {
	for _, file := range valuesFiles(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			if result := helm(t, "lint", "--strict", chartDir, "--values", file); result.ExitCode != 0 {
				t.Errorf("helm lint: %s%s", result.Stdout, result.Stderr)
			}
			objects := render(t, "--values", file)
			if !maps.Equal(objects, render(t, "--values", file, "--is-upgrade")) {
				t.Error("rendering again gives other objects")
			}
			if !reflect.DeepEqual(objects.pods(t), render(t, "--values", file, "--set", "agent.replicas=7").pods(t)) {
				t.Error("agent.replicas changes a pod template")
			}
			for program, pod := range objects.pods(t) {
				checkFlags(t, program, pod.Spec)
			}
			checkServices(t, objects)
		})
	}
}

func checkFlags(t *testing.T, program string, pod corev1.PodSpec) {
	t.Helper()
	args := pod.Containers[0].Args
	// A program parses all of its flags before it shows its version.
	if result := harness.Exec(t, harness.Command(harness.Program(t, program), append(args, "--version")...)); result.ExitCode != 0 {
		t.Errorf("%s refuses the chart's flags: %s", program, result.Stderr)
	}
	flag := map[string]string{"shoal-agent": "--drain-timeout=", "shoal-hub": "--shutdown-delay="}[program]
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
	if i < 0 {
		t.Fatalf("%s has no %s", program, flag)
	}
	stopping, err := time.ParseDuration(strings.TrimPrefix(args[i], flag))
	if grace := time.Duration(*pod.TerminationGracePeriodSeconds) * time.Second; err != nil || grace <= stopping+5*time.Second {
		t.Errorf("%s does not fit in a grace period of %s", args[i], grace)
	}
}

func checkServices(t *testing.T, objects manifests) {
	t.Helper()
	pods := objects.pods(t)
	pods["test"] = corev1.PodTemplateSpec{ObjectMeta: decode[corev1.Pod](t, objects, "Pod/shoal-test").ObjectMeta}
	for service, want := range map[string][]string{
		"shoal-gossip": {"shoal-agent", "shoal-hub"}, "shoal-agent": {"shoal-agent"}, "shoal-hub": {"shoal-hub"},
	} {
		selector := labels.SelectorFromSet(decode[corev1.Service](t, objects, "Service/"+service).Spec.Selector)
		for name, pod := range pods {
			if selected := selector.Matches(labels.Set(pod.Labels)); selected != slices.Contains(want, name) {
				t.Errorf("Service %s selects %s: %t", service, name, selected)
			}
		}
	}
}

func TestUpgradesKeepTheCredentials(t *testing.T) {
	if secret := decode[corev1.Secret](t, render(t), "Secret/shoal-credentials"); secret.Data != nil || secret.StringData != nil {
		t.Errorf("the chart would overwrite what members wrote: %+v", secret)
	}
}

// grants lists a role's rights as "VERB RESOURCE" or "VERB RESOURCE/NAME".
func grants(t *testing.T, objects manifests, key string) (rights []string) {
	t.Helper()
	for _, rule := range decode[rbacv1.ClusterRole](t, objects, key).Rules {
		for _, verb := range rule.Verbs {
			for _, resource := range rule.Resources {
				rights = append(rights, verb+" "+strings.Join(append([]string{resource}, rule.ResourceNames...), "/"))
			}
		}
	}
	return slices.Sorted(slices.Values(rights))
}

func TestRightsAreTheLeastThatWork(t *testing.T) {
	byDefault, writing := render(t), render(t, "--set", "registration.write=true")
	for _, c := range []struct {
		objects manifests
		role    string
		writes  []string
	}{
		{byDefault, "Role/shoal-agent", []string{"update secrets/shoal-credentials"}},
		{byDefault, "Role/shoal-hub", []string{"update secrets/shoal-credentials"}},
		{byDefault, "Role/shoal-viewer", nil},
		{byDefault, "ClusterRole/shoal:argocd:shoal-hub", []string{"create subjectaccessreviews", "create tokenreviews"}},
		{writing, "Role/shoal-agent", []string{"update secrets/shoal-credentials"}},
		{writing, "Role/shoal-hub", []string{"create secrets", "delete secrets", "update secrets", "update secrets/shoal-credentials"}},
		{render(t, "--set", "localCluster.enabled=true"), "ClusterRole/shoal:argocd:shoal-agent", nil},
	} {
		writes := slices.DeleteFunc(grants(t, c.objects, c.role), func(right string) bool {
			return slices.Contains([]string{"get", "list", "watch"}, strings.Fields(right)[0])
		})
		if !slices.Equal(writes, c.writes) {
			t.Errorf("%s may %q, want %q", c.role, writes, c.writes)
		}
	}
	if role := byDefault["ClusterRole/shoal:argocd:shoal-agent"]; role != "" {
		t.Errorf("by default, agents have rights outside the namespace:\n%s", role)
	}
}

func TestFleetPortsAreOpenToMembersOnly(t *testing.T) {
	objects := render(t)
	members := decode[corev1.Service](t, objects, "Service/shoal-gossip").Spec.Selector
	for role, want := range map[string][]string{"agent": {"7948"}, "hub": {"8080", "8081"}} {
		var open []string
		for _, rule := range decode[networkingv1.NetworkPolicy](t, objects, "NetworkPolicy/shoal-"+role).Spec.Ingress {
			if len(rule.Ports) == 0 {
				t.Errorf("a rule opens all of the %s's ports", role)
			}
			if from := rule.From; len(from) == 1 && from[0].NamespaceSelector == nil && maps.Equal(from[0].PodSelector.MatchLabels, members) {
				continue
			}
			for _, port := range rule.Ports {
				open = append(open, port.Port.String())
			}
		}
		if !slices.Equal(open, want) {
			t.Errorf("others can reach the %s's ports %v, want %v", role, open, want)
		}
	}
}

func TestChangedHealthScriptRestartsAgents(t *testing.T) {
	with := func(script string) corev1.PodTemplateSpec {
		return render(t, "--set", "agent.healthScripts.Service="+script).pods(t)["shoal-agent"]
	}
	if reflect.DeepEqual(with("return nil"), with("return 1")) {
		t.Error("agents would keep the old script")
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"agent.replica=5":                    "replica",
		"agent.replicas=-1":                  "/agent/replicas",
		"agent.replicas=many":                "/agent/replicas",
		"agent.copies=0":                     "/agent/copies",
		"agent.monitor=some":                 "/agent/monitor",
		"agent.drainSeconds=50s":             "/agent/drainSeconds",
		"agent.resources.limits.memory=2GB":  "/agent/resources/limits/memory",
		"agent.healthScripts.a/b/c=x":        "a/b/c",
		"image.repository=shoal:1":           "/image/repository",
		"registration.write=yes":             "/registration/write",
		"hub.oidc.prefix=system:":            "/hub/oidc/prefix",
		"hub.oidc.issuer=http://example.com": "/hub/oidc/issuer",
		"hub.oidc.clientID=shoal":            "set both or neither",
		"hub.ingress.enabled=true":           "set hub.ingress.host",
		"agent.autoscaling.enabled=true,agent.autoscaling.minReplicas=11": "above maxReplicas",
	} {
		if result := helm(t, "template", "shoal", chartDir, "--set", setting); result.ExitCode == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("--set %s: exit status %d and %q, want a refusal with %q", setting, result.ExitCode, result.Stderr, want)
		}
	}
	if result := helm(t, "template", strings.Repeat("a", 47), chartDir); !strings.Contains(result.Stderr, "at most 46") {
		t.Errorf("a name too long for a StatefulSet gave %q", result.Stderr)
	}
}
