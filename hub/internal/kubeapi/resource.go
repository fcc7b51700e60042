package kubeapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/shoal-fleet/shoal/protocol"
)

const (
	leftOut    = "is left out"
	incomplete = "may be out of date"
)

// read is a request for objects of one kind.
type read struct {
	*call
	kind *protocol.APIResource
	// version is the one in the URL, which need not be the one that the cache keeps.
	version, namespace, name string
	options                  metav1.ListOptions
	fields                   fields.Selector
	// objects has the full objects of a table's rows, if they were asked for and read apart.
	objects map[rowKey][]byte
	// only is the cluster in which an object of the fleet was found.
	only string
	// asTable is set for a table, and columns once it has been laid out.
	asTable bool
	columns []column
}

func (c *call) serveResource(ctx context.Context, group, version string, path []string) error {
	r := &read{call: c, version: version}
	// In namespaces/NAME/status, the last part is a subresource and not a kind.
	if len(path) > 2 && path[0] == "namespaces" && path[2] != "status" && path[2] != "finalize" {
		r.namespace, path = path[1], path[2:]
	}
	isLog := group == "" && len(path) == 3 && path[0] == "pods" && path[2] == "log"
	if len(path) > 2 && !isLog {
		return readOnly(fmt.Sprintf("the subresource %q", path[2]))
	} else if c.r.Method != http.MethodGet {
		return readOnly(c.r.Method)
	} else if len(path) >= 2 {
		r.name = path[1]
	}
	if err := r.findKind(group, path[0]); err != nil {
		return err
	}
	if isLog {
		if err := cmp.Or(r.checkNamespace(), r.readOptions()); err != nil {
			return err
		}
		return r.serveLog(ctx)
	}
	asTable, err := c.prefers("meta.k8s.io/v1/Table")
	if err := cmp.Or(err, r.checkNamespace(), r.readOptions()); err != nil {
		return err
	}
	r.asTable = asTable
	switch {
	case r.readsReleases():
		return refuse(http.StatusForbidden, "Shoal masks the Secrets that Helm keeps its releases in, so Helm would find none; "+
			"use `shoal releases`, or point Helm at the cluster itself")
	case asTable && isEvents(r.kind) && !r.options.Watch:
		return r.listEventTable(ctx)
	case asTable && !isEvents(r.kind) && r.options.Watch:
		return r.until(ctx, r.watchTable)
	case r.options.Watch:
		return r.until(ctx, r.watchObjects)
	case asTable:
		return r.listTable(ctx)
	case r.name != "":
		return r.getObject(ctx)
	}
	return r.listObjects(ctx)
}

// readsReleases recognizes Helm, which skips without a word the Secrets that it cannot decode.
func (r *read) readsReleases() bool {
	selector, err := labels.Parse(r.options.LabelSelector)
	if err != nil || r.kind.Group != "" || r.kind.Kind != "Secret" || r.asTable || strings.HasPrefix(r.r.UserAgent(), "kubectl") {
		return false
	}
	owner, _ := selector.RequiresExactMatch("owner")
	return owner == "helm"
}

func (r *read) findKind(group, resource string) error {
	i := slices.IndexFunc(r.served.Items, func(kind *protocol.APIResource) bool { return kind.Group == group && kind.Resource == resource })
	switch {
	case i >= 0:
		r.kind = r.served.Items[i]
		return nil
	case group == "" && resource == "namespaces":
		// On 404, kubectl would tell its user that the namespace of a missing object does not exist.
		return refuse(http.StatusForbidden, "Namespaces are not watched here; see the cluster's namespaces and the resource exclusions")
	}
	name := schema.GroupResource{Group: group, Resource: resource}.String()
	// kubectl describe takes any error for "none", but it does print warnings.
	r.warn(fmt.Sprintf("%.200q is not watched by Shoal here, so nothing of it is shown, even if the cluster has some", name))
	if len(r.served.Missing) > 0 {
		return cannotAnswer(r.served.Missing)
	}
	return notWatched(name)
}

func (r *read) checkNamespace() error {
	switch watched := r.served.Namespaces; {
	case r.namespace == "" && r.kind.Namespaced && r.name != "":
		return refuse(http.StatusBadRequest, "a %s is named by its namespace and its name; give both", r.kind.Kind)
	case r.namespace == "":
	case !r.kind.Namespaced:
		return refuse(http.StatusNotFound, "%s are not in namespaces; leave the namespace out", r.kind.Resource)
	case len(content.IsDNS1123Label(r.namespace)) > 0:
		return refuse(http.StatusBadRequest, "%.80q is not the name of a namespace; use lower-case letters, digits and dashes", r.namespace)
	case len(watched) > 0 && !slices.Contains(watched, r.namespace):
		return refuse(http.StatusForbidden, "namespace %q is not watched in cluster %s; use one of %.300s",
			r.namespace, r.served.Cluster, strings.Join(watched, ", "))
	}
	return nil
}

func (r *read) readOptions() (err error) {
	o := &r.options
	err = metav1.Convert_url_Values_To_v1_ListOptions(&r.query, o, nil)
	if err != nil || o.Limit < 0 || (o.TimeoutSeconds != nil && *o.TimeoutSeconds < 0) {
		return refuse(http.StatusBadRequest, "limit or timeoutSeconds is not a count; give a whole number from 0 up")
	}
	if !utf8.ValidString(o.LabelSelector + o.FieldSelector + o.Continue + o.ResourceVersion) {
		return refuse(http.StatusBadRequest, "a parameter is not valid UTF-8; check its escapes")
	}
	if o.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return refuse(http.StatusBadRequest, "Shoal lists only the latest state; leave out resourceVersionMatch=Exact")
	}
	r.fields, err = fields.ParseSelector(o.FieldSelector)
	if err != nil {
		return refuse(http.StatusBadRequest, "fieldSelector %.80q is not valid; write it like status.phase=Running", o.FieldSelector)
	}
	if named := fields.OneTermEqualSelector("metadata.name", r.name); r.name != "" {
		r.fields, o.LabelSelector, o.Limit, o.Continue = named, "", 0, ""
	}
	return nil
}

// until runs a watch, which ends without error when the client's time, counted from the headers, is up.
func (r *read) until(ctx context.Context, watch func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A deadline would be passed on, and its error could come back before ctx knows of it.
	if seconds := r.options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		r.onBegin = func() {
			timer := time.AfterFunc(time.Duration(min(*seconds, 1<<31))*time.Second, cancel)
			context.AfterFunc(ctx, func() { timer.Stop() })
		}
	}
	if err := watch(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// fromStart reports whether a watch begins with the current state.
func (r *read) fromStart() bool {
	return ptr.Deref(r.options.SendInitialEvents, false) || r.options.ResourceVersion == "" || r.options.ResourceVersion == "0"
}

func (r *read) apiVersion() string {
	return schema.GroupVersion{Group: r.kind.Group, Version: r.version}.String()
}

// notFound does not vouch for absence while clusters are missing.
func (r *read) notFound(missing []*protocol.MissingCluster) error {
	resource := schema.GroupResource{Group: r.kind.Group, Resource: r.kind.Resource}
	if len(missing) > 0 {
		return refuse(http.StatusServiceUnavailable, "%s %.300q was not found, but %s", resource, r.name, cannotAnswer(missing))
	}
	err := refuse(http.StatusNotFound, "%s %.300q not found", resource, r.name)
	err.ErrStatus.Details = &metav1.StatusDetails{Name: r.name, Group: resource.Group, Kind: resource.Resource}
	return err
}

func cannotAnswer(missing []*protocol.MissingCluster) error {
	others := ""
	if len(missing) > 1 {
		others = " (and " + strconv.Itoa(len(missing)-1) + " more)"
	}
	return refuse(http.StatusServiceUnavailable, "cluster %s%s cannot answer: %s", missing[0].Cluster, others, missing[0].Reason)
}

// search gives the request as one to the cache.
func (r *read) search() (*protocol.SearchRequest, error) {
	request := &protocol.SearchRequest{
		Cluster: cmp.Or(r.only, r.served.Cluster), Group: cmp.Or(r.kind.Group, "core"), Kind: r.kind.Resource,
		Namespace: r.namespace, LabelSelector: r.options.LabelSelector,
	}
	var terms []string
	selectable := selectableFields(r.kind)
	for _, term := range r.fields.Requirements() {
		variable := selectable[term.Field]
		switch {
		case variable == "":
			return nil, refuse(http.StatusBadRequest, "%s cannot be selected by %.80q; use %s",
				r.kind.Resource, term.Field, strings.Join(slices.Sorted(maps.Keys(selectable)), ", "))
		case term.Operator == "!=":
			terms = append(terms, variable+" != "+strconv.Quote(term.Value))
		case variable == "name" && request.Name == "" && len(content.IsDNS1123Subdomain(term.Value)) == 0:
			request.Name = term.Value // quicker than an expression, but other names could pass for patterns
		default:
			terms = append(terms, variable+" == "+strconv.Quote(term.Value))
		}
	}
	request.Filter = strings.Join(terms, " && ")
	return request, nil
}
