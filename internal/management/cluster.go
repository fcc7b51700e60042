package management

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/internal/apps"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// cluster turns what the management cluster holds into States.
type cluster struct {
	config Config
	link   *link

	secretFeed     *feed[corev1.Secret]    // nil if cluster Secrets are not a source
	settingsFeed   *feed[corev1.ConfigMap] // nil with --settings
	appFeed        *feed[apps.Application]
	appProjectFeed *feed[apps.AppProject]
	policy         *policy // nil without --argocd-rbac

	secrets  map[string]*corev1.Secret
	projects map[string]*apps.AppProject
	resolver registry.Resolver
	listing  Listing
	builder  *apps.Builder
	// These say what the resolver and the builder last saw.
	resolved          bool
	resolvedWith      registry.Local
	builtLookup       *lookup
	builtWith         *settings.Settings
	projectsForbidden bool
}

func openCluster(cfg Config, link *link) (*cluster, error) {
	elsewhere, err := apps.CompileNamespaces(cfg.ApplicationNamespaces)
	if err != nil {
		return nil, fmt.Errorf("--application-namespaces: %w", err)
	}
	c := &cluster{config: cfg, link: link, builder: apps.NewBuilder(cfg.Namespace)}
	if cfg.from(registry.SourceSecrets) {
		c.secretFeed = secretFeed("cluster Secrets", cfg.Namespace, registry.SecretSelector).start(link)
	}
	if cfg.SettingsFile == "" {
		c.settingsFeed = configMapFeed(cfg.Namespace, "argocd-cm").start(link)
	}
	if cfg.ArgoCDRBAC {
		c.policy = &policy{feed: configMapFeed(cfg.Namespace, "argocd-rbac-cm").start(link)}
	}
	scope, where := scopeOf(cfg.Namespace)
	c.appProjectFeed = &feed[apps.AppProject]{
		what: "AppProjects" + where, path: argoAPI + scope + "/appprojects", optional: true, custom: true,
		reduce: func(_ objectKey, data []byte) *apps.AppProject { return apps.ParseAppProject(data) },
		table:  table[apps.AppProject]{equal: (*apps.AppProject).Equal},
	}
	if len(elsewhere) > 0 {
		scope, where = "", " in all namespaces"
	}
	c.appFeed = &feed[apps.Application]{
		what: "Applications" + where, path: argoAPI + scope + "/applications", optional: true, custom: true,
		reduce: func(key objectKey, data []byte) *apps.Application {
			if key.namespace != cfg.Namespace && !elsewhere.Match(key.namespace) {
				return nil
			}
			return apps.ParseApplication(data)
		},
		table: table[apps.Application]{equal: (*apps.Application).Equal},
	}
	c.appFeed.start(link)
	c.appProjectFeed.start(link)
	return c, nil
}

func (c *cluster) local(state *State) registry.Local {
	return registry.Local{Access: c.link.current.Load().access, Enabled: !c.config.NoInCluster && state.Settings.InClusterEnabled}
}

// updateRegistrations applies the settings to next, and brings c.listing up to date.
func (c *cluster) updateRegistrations(next *State) (statuses []feedStatus) {
	settingsLoaded := true
	if c.settingsFeed != nil {
		status := c.updateSettings(next)
		statuses, settingsLoaded = append(statuses, status), status.loaded
	}
	if c.secretFeed != nil {
		statuses = slices.Insert(statuses, 0, c.updateClusters(next, settingsLoaded))
	}
	return statuses
}

func (c *cluster) updateSettings(next *State) feedStatus {
	changes, status := c.settingsFeed.take()
	for key, configMap := range changes {
		if configMap == nil {
			next.setSettings(settings.Default(), nil)
		} else if parsed, err := settings.Parse(configMap.Data); err != nil {
			next.setSettings(nil, fmt.Errorf("ConfigMap %s/%s: %w", key.namespace, key.name, err))
		} else {
			next.setSettings(parsed, nil)
		}
	}
	return status
}

// updateClusters waits for the settings, which say whether in-cluster is one of the clusters.
func (c *cluster) updateClusters(next *State, settingsLoaded bool) feedStatus {
	changes, status := c.secretFeed.take()
	if len(changes) > 0 {
		c.secrets, c.resolved = applied(c.secrets, changes), false
	}
	local := c.local(next)
	current := c.resolved && local.Enabled == c.resolvedWith.Enabled && local.Access.Equal(c.resolvedWith.Access)
	if status.loaded && settingsLoaded && !current {
		c.listing.Clusters, c.listing.Invalid = c.resolver.Resolve(slices.Collect(maps.Values(c.secrets)), local)
		c.resolved, c.resolvedWith = true, local
	}
	return status
}

func (c *cluster) updateApps(next *State, clustersLoaded bool) []feedStatus {
	projects, projectStatus := c.appProjectFeed.take()
	forbidden := c.projectsForbidden
	if !projectStatus.stale {
		forbidden = projectStatus.problem != ""
	}
	if len(projects) > 0 || next.Settings != c.builtWith || forbidden != c.projectsForbidden {
		c.projectsForbidden = forbidden
		c.projects, c.builtLookup, c.builtWith = applied(c.projects, projects), next.lookup, next.Settings
		c.builder.SetInputs(apps.Inputs{
			Clusters: next.Clusters, Projects: c.projects, GlobalProjects: next.Settings.GlobalProjects, ProjectsForbidden: forbidden,
		})
	} else if next.lookup != c.builtLookup {
		c.builtLookup = next.lookup
		c.builder.SetClusters(next.Clusters)
	}
	applications, appStatus := c.appFeed.take()
	for key, application := range applications {
		c.builder.Set(key.namespace, key.name, application)
	}
	// An app must not be said to lack a cluster or project that has not been read yet.
	if clustersLoaded && projectStatus.loaded {
		next.Apps = c.builder.Build()
	}
	statuses := []feedStatus{appStatus, projectStatus}
	if c.policy != nil {
		statuses = append(statuses, c.policy.update(next, c.projects, len(projects) > 0, projectStatus.loaded))
		all := combine(statuses)
		next.PolicyStale, next.PolicyConfirmedAt = all.stale, all.confirmedAt
	}
	return statuses
}

// applied returns a copy of objects, which are keyed by name, with changes made.
func applied[T any](objects map[string]*T, changes map[objectKey]*T) map[string]*T {
	result := make(map[string]*T, len(objects))
	maps.Copy(result, objects)
	for key, object := range changes {
		result[key.name] = object
		if object == nil {
			delete(result, key.name)
		}
	}
	return result
}
