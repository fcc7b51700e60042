package printer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shoal-fleet/shoal/protocol"
)

func labelsColumn(name, path string) column {
	return text(name, func(o object) string {
		set := labels.Set{}
		for key, value := range o.Get(path).Map() {
			set[key] = value.Str
		}
		return labels.FormatLabels(set)
	})
}

func selectorColumn(name, path string) column {
	return text(name, func(o object) string { return selectorText(o.Get(path)) })
}

func selectorText(value object) string {
	var selector *metav1.LabelSelector
	if json.Unmarshal([]byte(value.Raw), &selector) != nil {
		return none
	}
	return metav1.FormatLabelSelector(selector)
}

// pathColumn shows two fields of a reference as FIRST/SECOND.
func pathColumn(name, path, first, second string) column {
	return text(name, func(o object) string { return pathOf(o.Get(path), first, second) })
}

func pathOf(reference object, first, second string) string {
	if !reference.Exists() {
		return ""
	}
	return reference.Get(first).Str + "/" + reference.Get(second).Str
}

func qualified(kind, group string) string { return strings.TrimSuffix(kind+"."+group, ".") }

func controller(o object) string {
	owner := o.Get("metadata.ownerReferences.#(controller==true)")
	if !owner.Exists() {
		return none
	}
	kind := schema.FromAPIVersionAndKind(owner.Get("apiVersion").Str, owner.Get("kind").Str).GroupKind()
	return strings.ToLower(kind.String()) + "/" + owner.Get("name").Str
}

func jobStatus(job object) string {
	for _, state := range []string{"Complete", "Failed", "Terminating", "Suspended", "FailureTarget", "SuccessCriteriaMet"} {
		if isTrue(job, state) || (state == "Terminating" && deleting(job)) {
			return state
		}
	}
	return "Running"
}

func jobCompletions(job object) string {
	succeeded := job.Get("status.succeeded").Int()
	if wanted := job.Get("spec.completions"); wanted.Exists() {
		return fraction(succeeded, wanted.Int())
	}
	if parallelism := job.Get("spec.parallelism").Int(); parallelism > 1 {
		return fmt.Sprintf("%d/1 of %d", succeeded, parallelism)
	}
	return fraction(succeeded, 1)
}

func jobDuration(job object) *protocol.Cell {
	started, ended := seconds(job.Get("status.startTime")), seconds(job.Get("status.completionTime"))
	if started == 0 || ended == 0 {
		return &protocol.Cell{AgeOf: started}
	}
	return &protocol.Cell{Text: duration.HumanDuration(time.Duration(ended-started) * time.Second)}
}

func suspended(cronJob object) string {
	if cronJob.Get("spec.suspend").Bool() {
		return "True"
	}
	return "False"
}

func autoscalerTargets(o object) string {
	var targets []string
	for i, metric := range o.Get("spec.metrics").Array() {
		targets = append(targets, autoscalerTarget(metric, o.Get(fmt.Sprint("status.currentMetrics.", i))))
	}
	return cmp.Or(firstFew(targets, 2, ", "), none)
}

func autoscalerTarget(metric, status object) string {
	source := map[string]string{
		"Resource": "resource", "ContainerResource": "containerResource", "Pods": "pods", "Object": "object", "External": "external",
	}[metric.Get("type").Str]
	if source == "" {
		return "<unknown type>"
	}
	target, current := metric.Get(source+".target"), status.Get(source+".current")
	compared := func(key, unit, otherwise string) string {
		show := func(value object, otherwise string) string {
			if !value.Exists() {
				return otherwise
			}
			return value.String() + unit
		}
		return show(current.Get(key), unknown) + "/" + show(target.Get(key), otherwise)
	}
	resource, averaged := metric.Get(source+".name").Str, target.Get("averageValue").Exists()
	switch {
	case resource != "" && averaged:
		return resource + ": " + compared("averageValue", "", "")
	case resource != "":
		return resource + ": " + compared("averageUtilization", "%", "<auto>")
	case source == "pods":
		return compared("averageValue", "", "")
	case averaged:
		return compared("averageValue", "", "") + " (avg)"
	}
	return compared("value", "", "")
}

func quotaColumn(name string, limits bool) column {
	return text(name, func(o object) string {
		hard, used := o.Get("status.hard").Map(), o.Get("status.used").Map()
		var shown []string
		for _, resource := range slices.Sorted(maps.Keys(hard)) {
			if strings.HasPrefix(resource, "limits.") == limits {
				shown = append(shown, resource+": "+cmp.Or(used[resource].Str, "0")+"/"+hard[resource].Str)
			}
		}
		return strings.Join(shown, ", ")
	})
}

func eventObject(event object) string {
	return strings.TrimSuffix(strings.ToLower(event.Get("involvedObject.kind").Str)+"/"+event.Get("involvedObject.name").Str, "/")
}

func eventSource(event object) string {
	component := cmp.Or(event.Get("source.component").Str, event.Get("reportingComponent").Str)
	return strings.TrimSuffix(component+", "+cmp.Or(event.Get("source.host").Str, event.Get("reportingInstance").Str), ", ")
}

func eventMessage(event object) string { return strings.TrimSpace(event.Get("message").Str) }

func eventCount(event object) string {
	return fmt.Sprint(cmp.Or(event.Get("series.count").Int(), event.Get("count").Int(), 1))
}

func balancerAddresses(o object) []string {
	return sortedSet(each(o.Get("status.loadBalancer.ingress"),
		func(a object) string { return cmp.Or(a.Get("ip").Str, a.Get("hostname").Str) }))
}

func externalIP(service object) string {
	given := texts(service.Get("spec.externalIPs"))
	switch service.Get("spec.type").Str {
	case "ExternalName":
		return service.Get("spec.externalName").Str
	case "LoadBalancer":
		return cmp.Or(strings.Join(append(balancerAddresses(service), given...), ","), "<pending>")
	}
	return cmp.Or(strings.Join(given, ","), none)
}

func servicePorts(service object) string {
	return cmp.Or(strings.Join(each(service.Get("spec.ports"), func(port object) string {
		return strings.TrimSuffix(port.Get("port").String()+":"+port.Get("nodePort").String(), ":") + "/" + port.Get("protocol").Str
	}), ","), none)
}

func endpoints(o object) string {
	subsets := o.Get("subsets").Array()
	if len(subsets) == 0 {
		return none
	}
	var all []string
	for _, subset := range subsets {
		addresses, ports := texts(subset.Get("addresses.#.ip")), texts(subset.Get("ports.#.port"))
		if len(ports) == 0 {
			all = append(all, addresses...)
		}
		for _, port := range ports {
			for _, address := range addresses {
				all = append(all, net.JoinHostPort(address, port))
			}
		}
	}
	return firstFew(all, 3, ",")
}

func slicePorts(slice object) string {
	ports := each(slice.Get("ports"), func(port object) string { return cmp.Or(port.Get("port").String(), port.Get("name").Str, "*") })
	return cmp.Or(firstFew(ports, 3, ","), unset)
}

func sliceAddresses(slice object) string {
	return cmp.Or(firstFew(texts(slice.Get("endpoints.#.addresses|@flatten")), 3, ","), unset)
}

func ingressHosts(ingress object) string {
	rules := ingress.Get("spec.rules").Array()
	var hosts []string
	for _, rule := range rules {
		if len(hosts) == 3 {
			return fmt.Sprintf("%s + %d more...", strings.Join(hosts, ","), len(rules)-3)
		}
		if host := rule.Get("host").Str; host != "" {
			hosts = append(hosts, host)
		}
	}
	return cmp.Or(strings.Join(hosts, ","), "*")
}

func ingressAddress(ingress object) string { return strings.Join(balancerAddresses(ingress), ",") }

func ingressPorts(ingress object) string {
	if ingress.Get("spec.tls.#").Int() > 0 {
		return "80, 443"
	}
	return "80"
}

func ingressParameters(class object) string {
	p := class.Get("spec.parameters")
	if !p.Exists() {
		return none
	}
	return qualified(p.Get("kind").Str, p.Get("apiGroup").Str) + "/" + p.Get("name").Str
}

func addressParent(address object) string {
	p := address.Get("spec.parentRef")
	kind := strings.ToLower(qualified(p.Get("resource").Str, p.Get("group").Str))
	return strings.TrimSuffix(kind+"/"+p.Get("namespace").Str, "/") + "/" + p.Get("name").Str
}

func storageClass(o object) string {
	if annotated := o.Get(`metadata.annotations.volume\.beta\.kubernetes\.io/storage-class`); annotated.Exists() {
		return annotated.Str
	}
	return o.Get("spec.storageClassName").Str
}

func storageClassName(class object) string {
	annotations := class.Get("metadata.annotations").Map()
	for _, key := range []string{"storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"} {
		if annotations[key].Str == "true" {
			return class.Get("metadata.name").Str + " (default)"
		}
	}
	return class.Get("metadata.name").Str
}

func volumePhase(o object) string {
	if deleting(o) {
		return "Terminating"
	}
	return o.Get("status.phase").Str
}

func accessModes(modes object) string {
	var shown []string
	for _, mode := range [][2]string{
		{"ReadWriteOnce", "RWO"}, {"ReadOnlyMany", "ROX"}, {"ReadWriteMany", "RWX"}, {"ReadWriteOncePod", "RWOP"},
	} {
		if slices.Contains(texts(modes), mode[0]) {
			shown = append(shown, mode[1])
		}
	}
	return strings.Join(shown, ",")
}

func claimCapacity(claim object) string {
	if claim.Get("spec.volumeName").Str == "" {
		return ""
	}
	return cmp.Or(claim.Get("status.capacity.storage").Str, "0")
}

func claimModes(claim object) string {
	if claim.Get("spec.volumeName").Str == "" {
		return ""
	}
	return accessModes(claim.Get("status.accessModes"))
}

func subjectsColumn(name, kind string) column {
	return text(name, func(binding object) string {
		return strings.Join(each(binding.Get(`subjects.#(kind=="`+kind+`")#`), func(subject object) string {
			if kind == "ServiceAccount" {
				return pathOf(subject, "namespace", "name")
			}
			return subject.Get("name").Str
		}), ", ")
	}).wide()
}

func nodeStatus(node object) string {
	status := "Unknown"
	if isTrue(node, "Ready") {
		status = "Ready"
	} else if condition(node, "Ready").Exists() {
		status = "NotReady"
	}
	if node.Get("spec.unschedulable").Bool() {
		status += ",SchedulingDisabled"
	}
	return status
}

func nodeRoles(node object) string {
	var roles []string
	for key, value := range node.Get("metadata.labels").Map() {
		if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found && role != "" {
			roles = append(roles, role)
		} else if key == "kubernetes.io/role" && value.Str != "" {
			roles = append(roles, value.Str)
		}
	}
	return cmp.Or(strings.Join(sortedSet(roles), ","), none)
}

func paramKind(policy object) string {
	return cmp.Or(pathOf(policy.Get("spec.paramKind"), "apiVersion", "kind"), unset)
}

func paramRef(binding object) string {
	ref := binding.Get("spec.paramRef")
	switch name := ref.Get("name").Str; {
	case name != "":
		return cmp.Or(ref.Get("namespace").Str, "*") + "/" + name
	case ref.Get("selector").Exists():
		return selectorText(ref.Get("selector"))
	}
	return unset
}

func apiService(o object) string {
	return cmp.Or(pathOf(o.Get("spec.service"), "namespace", "name"), "Local")
}

func apiAvailability(o object) string {
	available := condition(o, "Available")
	status, reason := cmp.Or(available.Get("status").Str, "Unknown"), available.Get("reason").Str
	if status == "True" || reason == "" {
		return status
	}
	return status + " (" + reason + ")"
}

func requestedDuration(request object) string {
	if lifetime := request.Get("spec.expirationSeconds"); lifetime.Exists() {
		return duration.HumanDuration(time.Duration(lifetime.Int()) * time.Second)
	}
	return none
}

func signingCondition(request object) string {
	states := []string{"Pending"}
	for _, verdict := range []string{"Approved", "Denied"} {
		if condition(request, verdict).Exists() {
			states[0] = verdict
		}
	}
	if condition(request, "Failed").Exists() {
		states = append(states, "Failed")
	}
	if request.Get("status.certificate").Str != "" {
		states = append(states, "Issued")
	}
	return strings.Join(states, ",")
}

func claimState(claim object) string {
	var states []string
	if deleting(claim) {
		states = append(states, "deleted")
	}
	if claim.Get("status.allocation").Exists() {
		states = append(states, "allocated")
		if claim.Get("status.reservedFor.#").Int() > 0 {
			states = append(states, "reserved")
		}
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}
