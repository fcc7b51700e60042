package assistant

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shoal-fleet/shoal/internal/peer"
)

const defaultPageSize, maxPageSize = 30, 200

// tool offers one method of the API.
type tool struct {
	name, method, description string
	// takes has the fields of the request, with spaces between. Those that end in ! are required.
	takes string
	// meanings replace the usual ones.
	meanings map[string]string
	// narrow says how to get what an answer left out.
	narrow string
	// ask, if set, takes the place of a plain call.
	ask func(context.Context, grpc.ClientConnInterface, proto.Message) (object, error)
}

const (
	clusterFields = " cluster clusterSelector"
	objectFields  = clusterFields + " kind group namespace name app labelSelector image health filter"
	appFields     = clusterFields + " app appNamespace applicationSet appSelector"
	pageFields    = " pageSize pageToken"
)

var exactly = map[string]string{
	"cluster": "One cluster's ID, name or server URL.", "app": "One app's name.",
	"kind": "A kind, plural or short name.", "namespace": "Leave it out for a cluster-scoped kind.", "name": "The object's name.",
}

var tools = []tool{
	{
		name: "status", method: "GetStatus", ask: askStatus, narrow: "Use clusters for the state of each cluster.",
		description: "Sums up the fleet: clusters by condition, apps by health, and the clusters that cannot be read or are stale.",
	},
	{
		name: "clusters", method: "ListClusters", takes: "clusterSelector" + pageFields, narrow: "Give a clusterSelector.",
		description: "Lists clusters with their IDs, labels, Kubernetes versions, states and problems.",
	},
	{
		name: "apps", method: "ListApps", takes: appFields + " health" + pageFields, narrow: "Filter by app, cluster or health.",
		description: "Lists apps (Argo CD Applications, Helm releases, Flux objects and labelled workloads), one item for each " +
			"app and cluster, with health and running images. Give health=unhealthy to find what is broken.",
	},
	{
		name: "search", method: "SearchResources", takes: objectFields + " column countBy" + pageFields,
		description: "Finds or counts Kubernetes objects of any kind in all clusters at once, by any field. " +
			"For questions like how many or which versions, use countBy instead of reading pages.",
		narrow: "Add filters, or use countBy.",
	},
	{
		name: "tree", method: "GetTree", takes: "app! cluster appNamespace at", meanings: exactly, ask: askTree,
		description: "Gives every object of one app in one cluster, least healthy first, with owners, health and images. " +
			"The cluster may be left out if the app is in only one.",
		narrow: "Use search with this app and cluster, and a kind or health.",
	},
	{
		name: "manifest", method: "GetManifest", takes: "cluster! kind! group namespace name! at", meanings: exactly, ask: askManifest,
		description: "Gives one whole object, as kubectl get -o json does. The values of Secrets are masked.",
		narrow:      "Use search for this object with a column for the part that you need, such as part=object.spec.template.",
	},
	{
		name: "why", method: "Why", takes: appFields + " except", narrow: "Name one app and one cluster.",
		description: "Explains why an app is not healthy, in all of its clusters: the failing objects, " +
			"likeliest cause first, with reason, start, Warning Events and the changes just before. " +
			"Start here in an incident. It needs one of app, applicationSet and appSelector.",
	},
	{
		name: "events", method: "ListEvents", takes: clusterFields + " app kind namespace name reason message since until" + pageFields,
		description: "Searches the Warning Events of the last day in all clusters, newest first. " +
			"The filters are on the objects that they are about.",
		narrow: "Give an app, a reason, or a shorter time with since and until.",
	},
	{
		name: "history", method: "ListChanges", takes: objectFields + " since until" + pageFields,
		description: "Lists what changed, newest first: additions, deletions, changed fields and health, each with its time and " +
			"who made it. A GAP is a time that was not seen, and nothing is known to be whole before completeSince.",
		narrow: "Give an app, a kind, or a shorter time with since and until.",
	},
	{
		name: "compare", method: "Compare", takes: appFields + " except", narrow: "Name two clusters.",
		description: "Groups an app's clusters by what they really run, and gives each field that differs with who has which value. " +
			"It needs one of app, applicationSet and appSelector.",
	},
	{
		name: "logs", method: "StreamLogs", takes: appFields + " namespace pod container previous since tail", ask: askLogs,
		description: "Reads the last lines of the logs of an app's Pods, or of one Pod given by cluster, namespace and pod. " +
			"After a crash, give previous=true.",
		meanings: map[string]string{"namespace": "The namespace of the one Pod."},
		narrow:   "Name one cluster, namespace, pod and container, or give since or a smaller tail.",
	},
}

const several = " Separate several with commas; * is a wildcard."

var meanings = map[string]string{
	"app":             "App names, or NAMESPACE/NAME." + several,
	"appNamespace":    "Picks among apps of one name.",
	"appSelector":     "A label selector on Argo CD Applications.",
	"applicationSet":  "Only the Applications that this Argo CD ApplicationSet owns.",
	"at":              "As it was then: RFC 3339, or a duration back from now such as 90m. Default: now.",
	"cluster":         "Cluster IDs or names, separated by commas. Default: all.",
	"clusterSelector": "A label selector on clusters, such as env=prod.",
	"column":          "Fields to add to each item, each as NAME=CEL, such as kubelet=object.status.nodeInfo.kubeletVersion.",
	"container":       "One container's name. Default: all.",
	"countBy":         "Count instead of listing: image, cluster, kind, health, app, namespace, or a CEL expression on object.",
	"except":          "Clusters to leave out, separated by commas.",
	"filter":          "A CEL expression on the whole object, such as object.spec.containers.exists(c, !has(c.resources.limits)).",
	"group":           "The API group, needed only where two have the same kind. The one with no name is core.",
	"health":          "Healthy, Suspended, Progressing, Missing, Degraded, Unknown or unhealthy, separated by commas.",
	"image":           "Images such as nginx or nginx:1.27*, or digests." + several,
	"kind":            "Kinds, plurals or short names, separated by commas.",
	"labelSelector":   "A label selector on objects.",
	"message":         "Text that the message contains, in any letter case.",
	"reason":          "Reasons such as FailedScheduling." + several,
	"name":            "Names of objects." + several,
	"namespace":       "Namespaces." + several,
	"pageSize":        "How many items to give. Default 30.",
	"pageToken":       "The nextPageToken of the last answer. Keep the other arguments the same.",
	"pod":             "One Pod's name, in place of an app.",
	"previous":        "Read each container's run before its last restart.",
	"since":           "RFC 3339, or a duration back from now such as 90m or 2d.",
	"tail":            "How many lines of each container. Default 50.",
	"until":           "Like since. Default: now.",
}

func (t tool) descriptor() protoreflect.MethodDescriptor { return peer.PublicMethods()[t.method] }

// schema refuses arguments that the tool does not take, since a misspelt filter would match everything.
func (t tool) schema() object {
	properties, required := object{}, []string{}
	for word := range strings.FieldsSeq(t.takes) {
		name, needed := strings.CutSuffix(word, "!")
		if needed {
			required = append(required, name)
		}
		property := typeOf(t.descriptor().Input().Fields().ByJSONName(name))
		property["description"] = cmp.Or(t.meanings[name], meanings[name])
		properties[name] = property
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func typeOf(field protoreflect.FieldDescriptor) object {
	switch {
	case field.IsList():
		return object{"type": "array", "items": object{"type": "string"}}
	case field.Kind() == protoreflect.BoolKind:
		return object{"type": "boolean"}
	case field.Kind() == protoreflect.Int32Kind:
		return object{"type": "integer", "minimum": 1, "maximum": maxPageSize}
	}
	return object{"type": "string"}
}
