package access

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/argorbac"
	"github.com/shoal-fleet/shoal/internal/management"
	"github.com/shoal-fleet/shoal/internal/peer"
)

// usesArgoCD leaves out Kubernetes users. Argo CD does not know them, and its default role would go to every Pod's account.
func (g *Gate) usesArgoCD(who *identity, right Right) bool {
	return who.source != fromKubernetes && rights[right].argoCD != ""
}

// argoCDSubject keeps every claim that has names, since the policy may come to ask for any.
func argoCDSubject(claims map[string]any) (subject string, names map[string][]string) {
	federated, _ := claims["federated_claims"].(map[string]any)
	subject, _ = federated["user_id"].(string)
	if subject == "" {
		subject, _ = claims["sub"].(string)
	}
	names = map[string][]string{}
	for claim, value := range claims {
		values, isList := value.([]any)
		if !isList {
			values = []any{value}
		}
		for _, each := range values {
			if name, _ := each.(string); name != "" {
				names[claim] = append(names[claim], name)
			}
		}
	}
	return subject, names
}

// argoCDJudge returns a function that gives the line which grants a right on an app, or "".
func argoCDJudge(policy *argorbac.Policy, who *identity, right Right) func(*apps.App) string {
	applications, logs := policy.For(who.subject, who.claims, argorbac.Applications), policy.For(who.subject, who.claims, argorbac.Logs)
	return func(app *apps.App) string {
		// With no project to bound it, an Application could name any object as its own.
		if app.Project == nil && !app.Refused {
			return ""
		}
		namespace := app.Namespace
		if app.Name == app.ObjectName {
			namespace = ""
		}
		object := argorbac.Object(app.ProjectName, namespace, app.ObjectName)
		source := applications.MayGet(app.ProjectName, object)
		if source != "" && right == ReadLogs {
			return logs.MayGet(app.ProjectName, object)
		}
		return source
	}
}

func (g *Gate) addArgoCD(s *Scope, who *identity, right Right, state *management.State, ids []string) error {
	if state.Policy == nil {
		return nil
	}
	judge := argoCDJudge(state.Policy, who, right)
	granted := func(cluster string) (names []string) {
		for _, app := range state.Apps.InCluster(cluster) {
			if judge(app) != "" {
				names = append(names, app.Name)
			}
		}
		return names
	}
	used := false
	for _, id := range ids {
		if names := granted(id); names != nil && id != "" && !s.whole[id] {
			used, s.parts[id] = true, &peer.Scope{Grants: append(slices.Clone(s.parts[id].GetGrants()), &peer.Grant{Applications: names})}
		}
	}
	s.unplaced = map[string]bool{}
	for _, name := range granted("") {
		used, s.unplaced[name] = true, true
	}
	if used && state.PolicyStale && g.now().Sub(state.PolicyConfirmedAt) > outageGrace {
		return status.Error(codes.Unavailable,
			"rights cannot be checked, since Argo CD's policy cannot be read from the management cluster; try again")
	}
	return nil
}
