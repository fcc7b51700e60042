package management

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/argorbac"
)

// policy follows argocd-rbac-cm.
type policy struct {
	feed *feed[corev1.ConfigMap]
	// global is the last version that parsed, without projects. seen means that there has been a version.
	global *argorbac.Policy
	seen   bool
}

// update gives no policy until the ConfigMap and the projects are both known, since either may have a deny.
func (p *policy) update(next *State, projects map[string]*apps.AppProject, projectsChanged, projectsLoaded bool) feedStatus {
	changes, status := p.feed.take()
	if !p.seen && len(changes) == 0 && status.loaded && status.problem == "" {
		changes = map[objectKey]*corev1.ConfigMap{{}: nil}
	}
	for _, configMap := range changes {
		var data map[string]string
		if configMap != nil {
			data = configMap.Data
		}
		parsed, err := argorbac.Parse(data)
		p.seen, next.PolicyError = true, ""
		if err != nil {
			next.PolicyError = "Argo CD's RBAC policy was refused, so only the last good one grants anything: " + err.Error()
		} else {
			p.global = parsed
		}
	}
	if p.global != nil && projectsLoaded && (next.Policy == nil || projectsChanged || len(changes) > 0) {
		roles := map[string][]argorbac.Role{}
		for name, project := range projects {
			if len(project.Roles) > 0 {
				roles[name] = project.Roles
			}
		}
		next.Policy = p.global.WithProjects(roles)
	}
	return status
}
