package drift

import (
	"maps"
	"strings"
)

// dropServerFields removes from the target what is not its to declare, as in a
// manifest that was exported from a cluster.
func dropServerFields(kind string, want, have object) {
	delete(want, "apiVersion")
	delete(want, "kind")
	delete(want, "status")
	metadata := child(want, "metadata")
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return key != "labels" && key != "annotations" && key != "finalizers"
	})
	for _, key := range []string{"kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		delete(child(metadata, "annotations"), key)
	}
	if kind == "ClusterRole.rbac.authorization.k8s.io" && want["aggregationRule"] != nil && have["aggregationRule"] != nil {
		delete(want, "rules")
	}
}

// injected reports whether Kubernetes itself adds such an item to the named list.
func injected(kind, list string, item any) bool {
	fields, _ := item.(object)
	switch kind + " " + list {
	case "Pod volumes", "Pod volumeMounts":
		return strings.HasPrefix(text(fields["name"]), "kube-api-access-")
	case "Pod tolerations", "Node taints":
		return strings.HasPrefix(text(fields["key"]), "node.kubernetes.io/")
	case "ServiceAccount secrets":
		return strings.Contains(text(fields["name"]), "-token-")
	}
	return false
}

// defaultedWhenZero reports whether the server fills in a field that is given as "" or 0.
func defaultedWhenZero(field string) bool {
	switch field {
	case "apiGroup", "apiVersion", "caBundle", "clusterIP", "concurrencyPolicy", "dnsPolicy", "externalTrafficPolicy",
		"failureThreshold", "healthCheckNodePort", "imagePullPolicy", "nodeName", "nodePort", "periodSeconds",
		"podManagementPolicy", "protocol", "restartPolicy", "schedulerName", "scheme", "sessionAffinity", "successThreshold",
		"targetPort", "terminationMessagePath", "terminationMessagePolicy", "timeoutSeconds", "type", "volumeName":
		return true
	}
	return false
}
