package apps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// Inputs is what Applications are resolved against. It must not be changed once given.
type Inputs struct {
	Clusters []*registry.Cluster
	// Projects is keyed by name.
	Projects       map[string]*AppProject
	GlobalProjects []settings.GlobalProject
	// ProjectsForbidden means that a project which is not in Projects may exist all the same.
	ProjectsForbidden bool
}

// Builder makes each Index from the last, at a cost that follows the change. It
// is not safe for concurrent use.
type Builder struct {
	namespace    string
	applications map[string]*Application
	dirty        map[string]struct{}
	index        *Index

	inputs           Inputs
	byServer, byName map[string][]*registry.Cluster
	// previous holds the projects from before the last SetInputs, to keep their pointers.
	projects, previous map[string]*compiledProject
}

// NewBuilder returns an empty Builder for a control-plane namespace.
func NewBuilder(namespace string) *Builder {
	return &Builder{
		namespace: namespace, applications: map[string]*Application{}, dirty: map[string]struct{}{},
		index: &Index{}, projects: map[string]*compiledProject{},
	}
}

// Set adds or replaces an Application, or removes it if application is nil.
func (b *Builder) Set(namespace, name string, application *Application) {
	if namespace != b.namespace {
		name = namespace + "_" + name
	}
	if application == nil {
		delete(b.applications, name)
	} else {
		b.applications[name] = application
	}
	b.dirty[name] = struct{}{}
}

// SetInputs makes the next Build resolve every Application again.
func (b *Builder) SetInputs(in Inputs) {
	b.inputs = in
	b.indexClusters()
	if len(b.projects) > 0 {
		b.previous, b.projects = b.projects, map[string]*compiledProject{}
	}
	for name := range b.applications {
		b.dirty[name] = struct{}{}
	}
}

// SetClusters replaces those of the inputs, and makes the next Build resolve the Applications that the change may concern.
func (b *Builder) SetClusters(clusters []*registry.Cluster) {
	concerned := map[string]bool{}
	for before, after := range registry.Changes(b.inputs.Clusters, clusters) {
		if before != nil && after != nil && sameDestination(before, after) {
			continue
		}
		c := cmp.Or(after, before)
		for _, project := range b.projects {
			delete(project.byCluster, c.ID)
		}
		// It may take a destination from another cluster, or make one ambiguous.
		concerned[""], concerned[c.ID] = true, true
		for _, rival := range slices.Concat(b.byName[c.Name], b.byServer[c.Server], b.byName[registry.InClusterName]) {
			concerned[rival.ID] = true
		}
	}
	b.inputs.Clusters = clusters
	if len(concerned) > 0 {
		b.indexClusters()
	}
	for id := range concerned {
		for _, app := range b.index.InCluster(id) {
			b.dirty[app.Name] = struct{}{}
		}
	}
}

// sameDestination compares all that destinations and projects read of a cluster.
func sameDestination(a, b *registry.Cluster) bool {
	return a.Name == b.Name && a.Server == b.Server && a.Source == b.Source &&
		a.Project == b.Project && slices.Equal(a.Namespaces, b.Namespaces)
}

func (b *Builder) indexClusters() {
	b.byServer, b.byName = map[string][]*registry.Cluster{}, map[string][]*registry.Cluster{}
	for _, c := range b.inputs.Clusters {
		b.byServer[c.Server] = append(b.byServer[c.Server], c)
		b.byName[c.Name] = append(b.byName[c.Name], c)
	}
	// Argo CD knows only its own Secrets, so a namesake in an inventory does not make a destination ambiguous.
	foreign := func(c *registry.Cluster) bool { return c.Source != registry.SourceSecrets }
	for name, named := range b.byName {
		if own := slices.DeleteFunc(slices.Clone(named), foreign); len(own) > 0 {
			b.byName[name] = own
		}
	}
	if b.byName[registry.InClusterName] == nil {
		b.byName[registry.InClusterName] = b.byServer[registry.InClusterServer]
	}
}

// Build returns the current Index, which is the last one if no app changed.
func (b *Builder) Build() *Index {
	changed := map[string]*App{}
	for name := range b.dirty {
		old, app := b.index.Get(name), b.resolve(name)
		if old != app && (old == nil || app == nil || !old.equal(app)) {
			changed[name] = app
		}
	}
	b.dirty, b.previous = map[string]struct{}{}, nil
	if len(changed) > 0 {
		b.index = b.index.with(changed)
	}
	return b.index
}

// resolve returns nil for an Application that is gone.
func (b *Builder) resolve(name string) *App {
	a := b.applications[name]
	if a == nil {
		return nil
	}
	app := &App{
		Name: name, Namespace: a.namespace, ObjectName: a.name, DestinationNamespace: a.destination.Namespace, ProjectName: a.project,
		Labels: a.labels, ApplicationSet: a.set, Resources: a.resources, Empty: a.empty, IgnoreDifferences: a.ignoreDifferences,
	}
	cluster, problem := b.findCluster(a.destination)
	if cluster != nil {
		app.Cluster = cluster.ID
		app.Project, problem = b.findProject(a, cluster)
	}
	app.Problem = problem
	app.Refused = a.malformed || cluster == nil || (problem != "" && !b.inputs.ProjectsForbidden)
	if a.malformed {
		app.Problem = "the Application has a field of the wrong type in spec.project, spec.destination or status.resources"
	}
	return app
}

// findCluster words its problems as Argo CD does.
func (b *Builder) findCluster(to destination) (*registry.Cluster, string) {
	switch {
	case to.Server == "" && to.Name == "":
		return nil, "Destination server missing from app spec"
	case to.Server != "":
		server, err := registry.NormalizeServer(to.Server)
		switch {
		case err != nil:
			return nil, "destination " + err.Error()
		case to.Name != "":
			return nil, fmt.Sprintf("application destination can't have both name and server defined: %s %s", to.Name, server)
		case len(b.byServer[server]) == 0:
			return nil, fmt.Sprintf("cluster %q not found", server)
		}
		return b.byServer[server][0], ""
	}
	named := b.byName[to.Name]
	switch len(named) {
	case 0:
		return nil, "there are no clusters with this name: " + to.Name
	case 1:
		return named[0], ""
	}
	servers := make([]string, len(named))
	for i, c := range named {
		servers[i] = c.Server
	}
	return nil, fmt.Sprintf("there are %d clusters with the same name: [%s]", len(named), strings.Join(servers, " "))
}

func (b *Builder) findProject(a *Application, cluster *registry.Cluster) (*Project, string) {
	switch source := b.inputs.Projects[a.project]; {
	case source == nil && b.inputs.ProjectsForbidden:
		return nil, fmt.Sprintf("AppProject %q cannot be read, so its rules are not applied", a.project)
	case source == nil:
		return nil, fmt.Sprintf("AppProject %q does not exist in namespace %s", a.project, b.namespace)
	case source.malformed:
		return nil, fmt.Sprintf("AppProject %q has a field of the wrong type", a.project)
	}
	compiled := b.projects[a.project]
	if compiled == nil {
		compiled = compileProject(a.project, &b.inputs, b.previous[a.project])
		b.projects[a.project] = compiled
	}
	if a.namespace != b.namespace && !compiled.admits(a.namespace) {
		return nil, fmt.Sprintf("AppProject %q does not list namespace %s in sourceNamespaces", a.project, a.namespace)
	}
	project := compiled.forCluster(cluster, b.previous[a.project])
	if namespace := a.destination.Namespace; namespace != "" && !project.permitsNamespace(namespace) {
		return project, fmt.Sprintf("AppProject %q has no destination that permits namespace %s of cluster %s",
			a.project, namespace, cluster.ID)
	}
	return project, ""
}

// with returns a copy that shares all that changed leaves alone. A nil app is removed.
func (x *Index) with(changed map[string]*App) *Index {
	next := &Index{byName: x.byName, byCluster: x.byCluster}
	var copied [shardCount]bool
	arrivals := map[string][]*App{} // has a key for each cluster that is affected
	for name, app := range changed {
		i := shardOf(name)
		if !copied[i] {
			next.byName[i], copied[i] = make(map[string]*App, len(x.byName[i])), true
			maps.Copy(next.byName[i], x.byName[i])
		}
		if old := x.Get(name); old != nil && arrivals[old.Cluster] == nil {
			arrivals[old.Cluster] = nil
		}
		if app == nil {
			delete(next.byName[i], name)
			continue
		}
		next.byName[i][name] = app
		arrivals[app.Cluster] = append(arrivals[app.Cluster], app)
	}
	for id, members := range arrivals {
		for _, app := range x.InCluster(id) {
			if _, replaced := changed[app.Name]; !replaced {
				members = append(members, app)
			}
		}
		i := shardOf(id)
		if next.byCluster[i] == x.byCluster[i] {
			next.byCluster[i] = &clusterShard{byID: map[string]clusterApps{}}
			maps.Copy(next.byCluster[i].byID, x.byCluster[i].all())
		}
		if len(members) == 0 {
			delete(next.byCluster[i].byID, id)
		} else {
			next.byCluster[i].byID[id] = newClusterApps(members)
		}
	}
	return next
}

func newClusterApps(members []*App) clusterApps {
	slices.SortFunc(members, func(a, b *App) int { return cmp.Compare(a.Name, b.Name) })
	group := clusterApps{apps: slices.Clip(members)}
	for _, app := range members {
		if app.Project != nil {
			group.count++
		}
	}
	return group
}
