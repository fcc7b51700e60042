// Package apps indexes Argo CD Applications by name and by cluster, each with
// the rules of its project. Its values are compact and immutable, and keep their
// pointers while they are unchanged. Reading the objects is left to package
// management.
package apps

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unique"
)

// Key identifies a desired resource.
type Key struct{ Group, Version, Kind, Namespace, Name string }

// App is an Application with its destination and project resolved.
type App struct {
	// Name is the instance name, which tracking labels and annotations hold.
	Name string
	// Namespace and ObjectName are those of the Application object.
	Namespace, ObjectName string
	// Cluster is the destination's ID, or "" if there is no such cluster.
	Cluster string
	// Problem says why the destination or project is not usable.
	Problem string
	// Refused means that Argo CD would show nothing of the app, because of Problem.
	Refused              bool
	DestinationNamespace string
	Labels               map[string]string
	ApplicationSet       string
	// Resources is status.resources less hooks.
	Resources []Key
	// Empty means that Argo CD has compared the app, and wants nothing of it but hooks.
	Empty bool
	// IgnoreDifferences is the JSON of spec.ignoreDifferences, or "".
	IgnoreDifferences string
	// ProjectName is spec.project.
	ProjectName string
	// Project is as it applies to Cluster. It is nil if the project is missing or
	// closed to the Application's namespace, or if Cluster is "".
	Project *Project
}

func (a *App) equal(o *App) bool {
	return a.Name == o.Name && a.Namespace == o.Namespace && a.Cluster == o.Cluster && a.Problem == o.Problem &&
		a.DestinationNamespace == o.DestinationNamespace && a.ApplicationSet == o.ApplicationSet && a.Project == o.Project &&
		a.ProjectName == o.ProjectName && a.Refused == o.Refused && a.Empty == o.Empty && a.IgnoreDifferences == o.IgnoreDifferences &&
		maps.Equal(a.Labels, o.Labels) && slices.Equal(a.Resources, o.Resources)
}

// Application is what is kept of an Application object.
type Application struct {
	namespace, name, project, set string
	destination                   destination
	labels                        map[string]string
	resources                     []Key
	ignoreDifferences             string
	malformed, empty              bool
}

type destination struct{ Server, Name, Namespace string }

// ParseApplication reduces an Application's JSON. One with a field of the wrong
// type becomes an App with a Problem.
func ParseApplication(data []byte) *Application {
	var object struct {
		Metadata struct {
			Namespace, Name string
			Labels          map[string]string
			OwnerReferences []struct{ APIVersion, Kind, Name string }
		}
		Spec struct {
			Project           string
			Destination       destination
			IgnoreDifferences json.RawMessage
		}
		Status struct {
			Sync      struct{ Status string }
			Resources []struct {
				Key
				Hook bool
			}
		}
	}
	err := json.Unmarshal(data, &object)
	meta, to := object.Metadata, object.Spec.Destination
	a := &Application{
		namespace: shared(meta.Namespace), name: meta.Name, labels: meta.Labels, project: cmp.Or(shared(object.Spec.Project), "default"),
		destination: destination{shared(to.Server), shared(to.Name), shared(to.Namespace)}, malformed: err != nil,
	}
	for _, owner := range meta.OwnerReferences {
		if owner.Kind == "ApplicationSet" && strings.HasPrefix(owner.APIVersion, "argoproj.io/") {
			a.set = shared(owner.Name)
		}
	}
	a.resources = slices.Grow(a.resources, len(object.Status.Resources))
	for _, r := range object.Status.Resources {
		if !r.Hook && r.Kind != "" && r.Name != "" {
			a.resources = append(a.resources, Key{shared(r.Group), shared(r.Version), shared(r.Kind), shared(r.Namespace), shared(r.Name)})
		}
	}
	// The sync status changes often, so it is kept only where it decides something.
	hooksOnly := len(object.Status.Resources) > 0
	a.empty = len(a.resources) == 0 && (hooksOnly || object.Status.Sync.Status == "Synced")
	a.ignoreDifferences = shared(string(object.Spec.IgnoreDifferences))
	return a
}

func shared(text string) string { return unique.Make(strings.TrimSpace(text)).Value() }

// Equal reports whether nothing that is kept differs.
func (a *Application) Equal(o *Application) bool {
	return a.namespace == o.namespace && a.name == o.name && a.project == o.project && a.set == o.set &&
		a.destination == o.destination && a.malformed == o.malformed && a.empty == o.empty && a.ignoreDifferences == o.ignoreDifferences &&
		maps.Equal(a.labels, o.labels) && slices.Equal(a.resources, o.resources)
}
