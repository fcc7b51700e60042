package printer

import (
	"maps"
	"sync"
)

// builtin has the columns of Kubernetes 1.34, by group and kind.
var builtin = sync.OnceValue(func() map[string][]column {
	kinds := map[string][]column{}
	for _, part := range []map[string][]column{workloadKinds(), networkKinds(), storageKinds(), clusterKinds()} {
		maps.Copy(kinds, part)
	}
	return kinds
})

func workloadKinds() map[string][]column {
	name, age := nameColumn(), ageColumn()
	const template, jobTemplate = "spec.template.spec.containers.#.", "spec.jobTemplate.spec.template.spec.containers.#."
	containers, images := list("Containers", template+"name", "").wide(), list("Images", template+"image", "").wide()
	selector := selectorColumn("Selector", "spec.selector").wide()
	ready := text("Ready", func(o object) string {
		return fraction(o.Get("status.readyReplicas").Int(), o.Get("spec.replicas").Int())
	})
	desired, current := number("Desired", "spec.replicas"), number("Current", "status.replicas")
	return map[string][]column{
		"/Pod": {
			name, text("Ready", podReady), text("Status", podStatus), {name: "Restarts", dataType: "string", cell: podRestarts}, age,
			field("IP", "status.podIP", none).wide(), field("Node", "spec.nodeName", none).wide(),
			field("Nominated Node", "status.nominatedNodeName", none).wide(), text("Readiness Gates", readinessGates).wide(),
		},
		"/PodTemplate": {
			name, list("Containers", "template.spec.containers.#.name", ""), list("Images", "template.spec.containers.#.image", ""),
			labelsColumn("Pod Labels", "template.metadata.labels"),
		},
		"/ReplicationController": {
			name, desired, current, number("Ready", "status.readyReplicas"), age,
			containers, images, labelsColumn("Selector", "spec.selector").wide(),
		},
		"apps/ReplicaSet": {name, desired, current, number("Ready", "status.readyReplicas"), age, containers, images, selector},
		"apps/Deployment": {
			name, ready, number("Up-to-date", "status.updatedReplicas"), number("Available", "status.availableReplicas"), age,
			containers, images, selector,
		},
		"apps/StatefulSet": {name, ready, age, containers, images},
		"apps/DaemonSet": {
			name, number("Desired", "status.desiredNumberScheduled"), number("Current", "status.currentNumberScheduled"),
			number("Ready", "status.numberReady"), number("Up-to-date", "status.updatedNumberScheduled"),
			number("Available", "status.numberAvailable"), labelsColumn("Node Selector", "spec.template.spec.nodeSelector"), age,
			containers, images, selector,
		},
		"apps/ControllerRevision": {name, text("Controller", controller), number("Revision", "revision"), age},
		"batch/Job": {
			name, text("Status", jobStatus), text("Completions", jobCompletions),
			{name: "Duration", dataType: "string", cell: jobDuration}, age, containers, images, selector,
		},
		"batch/CronJob": {
			name, field("Schedule", "spec.schedule", ""), field("Timezone", "spec.timeZone", none),
			text("Suspend", suspended).typed("boolean"), count("Active", "status.active"),
			since("Last Schedule", none, "status.lastScheduleTime"), age,
			list("Containers", jobTemplate+"name", "").wide(), list("Images", jobTemplate+"image", "").wide(),
			selectorColumn("Selector", "spec.jobTemplate.spec.selector").wide(),
		},
		"autoscaling/HorizontalPodAutoscaler": {
			name, pathColumn("Reference", "spec.scaleTargetRef", "kind", "name"), text("Targets", autoscalerTargets),
			field("MinPods", "spec.minReplicas", unset), number("MaxPods", "spec.maxReplicas"),
			number("Replicas", "status.currentReplicas"), age,
		},
		"policy/PodDisruptionBudget": {
			name, field("Min Available", "spec.minAvailable", "N/A"), field("Max Unavailable", "spec.maxUnavailable", "N/A"),
			number("Allowed Disruptions", "status.disruptionsAllowed"), age,
		},
		"/ConfigMap":      {name, count("Data", "data", "binaryData"), age},
		"/Secret":         {name, field("Type", "type", ""), count("Data", "data"), age},
		"/ServiceAccount": {name, count("Secrets", "secrets"), age},
		"/ResourceQuota":  {name, quotaColumn("Request", false), quotaColumn("Limit", true), age},
		"/Event": {
			since("Last Seen", unknown, "series.lastObservedTime", "lastTimestamp", "firstTimestamp", "eventTime"),
			field("Type", "type", ""), field("Reason", "reason", ""), text("Object", eventObject),
			field("Subobject", "involvedObject.fieldPath", "").wide(), text("Source", eventSource).wide(), text("Message", eventMessage),
			since("First Seen", unknown, "firstTimestamp", "eventTime").wide(),
			text("Count", eventCount).typed("integer").wide(), name.wide(),
		},
	}
}

func networkKinds() map[string][]column {
	name, age := nameColumn(), ageColumn()
	const group = "networking.k8s.io/"
	return map[string][]column{
		"/Service": {
			name, field("Type", "spec.type", ""), field("Cluster-IP", "spec.clusterIP", none), text("External-IP", externalIP),
			text("Port(s)", servicePorts), age, labelsColumn("Selector", "spec.selector").wide(),
		},
		"/Endpoints": {name, text("Endpoints", endpoints), age},
		"discovery.k8s.io/EndpointSlice": {
			name, field("AddressType", "addressType", ""), text("Ports", slicePorts), text("Endpoints", sliceAddresses), age,
		},
		group + "Ingress": {
			name, field("Class", "spec.ingressClassName", none), text("Hosts", ingressHosts), text("Address", ingressAddress),
			text("Ports", ingressPorts), age,
		},
		group + "IngressClass":  {name, field("Controller", "spec.controller", ""), text("Parameters", ingressParameters), age},
		group + "NetworkPolicy": {name, selectorColumn("Pod-Selector", "spec.podSelector"), age},
		group + "ServiceCIDR":   {name, list("CIDRs", "spec.cidrs", ""), age},
		group + "IPAddress":     {name, text("ParentRef", addressParent)},
	}
}

func storageKinds() map[string][]column {
	name, age := nameColumn(), ageColumn()
	const group = "storage.k8s.io/"
	class, attributes := text("StorageClass", storageClass), field("VolumeAttributesClass", "spec.volumeAttributesClassName", unset)
	phase, mode := text("Status", volumePhase), field("VolumeMode", "spec.volumeMode", unset).wide()
	flag := func(name, path, otherwise string) column { return field(name, path, otherwise).typed("boolean") }
	return map[string][]column{
		"/PersistentVolume": {
			name, field("Capacity", "spec.capacity.storage", "0"),
			text("Access Modes", func(o object) string { return accessModes(o.Get("spec.accessModes")) }),
			field("Reclaim Policy", "spec.persistentVolumeReclaimPolicy", ""), phase,
			pathColumn("Claim", "spec.claimRef", "namespace", "name"),
			class, attributes, field("Reason", "status.reason", ""), age, mode,
		},
		"/PersistentVolumeClaim": {
			name, phase, field("Volume", "spec.volumeName", ""), text("Capacity", claimCapacity), text("Access Modes", claimModes),
			class, attributes, age, mode,
		},
		group + "StorageClass": {
			text("Name", storageClassName), field("Provisioner", "provisioner", ""), field("ReclaimPolicy", "reclaimPolicy", "Delete"),
			field("VolumeBindingMode", "volumeBindingMode", "Immediate"),
			flag("AllowVolumeExpansion", "allowVolumeExpansion", "false"), age,
		},
		group + "VolumeAttachment": {
			name, field("Attacher", "spec.attacher", ""), field("PV", "spec.source.persistentVolumeName", ""),
			field("Node", "spec.nodeName", ""), flag("Attached", "status.attached", "false"), age,
		},
		group + "VolumeAttributesClass": {name, field("DriverName", "driverName", ""), age},
		group + "CSINode":               {name, count("Drivers", "spec.drivers"), age},
		group + "CSIStorageCapacity":    createdAtColumns(),
		group + "CSIDriver": {
			name, flag("AttachRequired", "spec.attachRequired", "true"), flag("PodInfoOnMount", "spec.podInfoOnMount", "false"),
			flag("StorageCapacity", "spec.storageCapacity", "false"), list("TokenRequests", "spec.tokenRequests.#.audience", unset),
			flag("RequiresRepublish", "spec.requiresRepublish", "false"), list("Modes", "spec.volumeLifecycleModes", none), age,
		},
	}
}

func clusterKinds() map[string][]column {
	name, age := nameColumn(), ageColumn()
	const admission, rbac, flow = "admissionregistration.k8s.io/", "rbac.authorization.k8s.io/", "flowcontrol.apiserver.k8s.io/"
	const queuing = "spec.limited.limitResponse.queuing."
	binding := []column{
		name, pathColumn("Role", "roleRef", "kind", "name"), age,
		subjectsColumn("Users", "User"), subjectsColumn("Groups", "Group"), subjectsColumn("ServiceAccounts", "ServiceAccount"),
	}
	return map[string][]column{
		"/Node": {
			name, text("Status", nodeStatus), text("Roles", nodeRoles), age, field("Version", "status.nodeInfo.kubeletVersion", ""),
			field("Internal-IP", `status.addresses.#(type=="InternalIP").address`, none).wide(),
			field("External-IP", `status.addresses.#(type=="ExternalIP").address`, none).wide(),
			field("OS-Image", "status.nodeInfo.osImage", unknown).wide(),
			field("Kernel-Version", "status.nodeInfo.kernelVersion", unknown).wide(),
			field("Container-Runtime", "status.nodeInfo.containerRuntimeVersion", unknown).wide(),
		},
		"/Namespace":  {name, field("Status", "status.phase", ""), age},
		"/LimitRange": createdAtColumns(),

		rbac + "Role": createdAtColumns(), rbac + "ClusterRole": createdAtColumns(),
		rbac + "RoleBinding": binding, rbac + "ClusterRoleBinding": binding,

		admission + "MutatingWebhookConfiguration":     {name, count("Webhooks", "webhooks"), age},
		admission + "ValidatingWebhookConfiguration":   {name, count("Webhooks", "webhooks"), age},
		admission + "ValidatingAdmissionPolicy":        {name, count("Validations", "spec.validations"), text("ParamKind", paramKind), age},
		admission + "ValidatingAdmissionPolicyBinding": {name, field("PolicyName", "spec.policyName", ""), text("ParamRef", paramRef), age},

		flow + "FlowSchema": {
			name, field("PriorityLevel", "spec.priorityLevelConfiguration.name", ""),
			number("MatchingPrecedence", "spec.matchingPrecedence"),
			field("DistinguisherMethod", "spec.distinguisherMethod.type", none), age,
			field("MissingPL", `status.conditions.#(type=="Dangling").status`, "?"),
		},
		flow + "PriorityLevelConfiguration": {
			name, field("Type", "spec.type", ""), field("NominalConcurrencyShares", "spec.limited.nominalConcurrencyShares", none),
			field("Queues", queuing+"queues", none), field("HandSize", queuing+"handSize", none),
			field("QueueLengthLimit", queuing+"queueLengthLimit", none), age,
		},

		"apiextensions.k8s.io/CustomResourceDefinition": createdAtColumns(),
		"apiregistration.k8s.io/APIService":             {name, text("Service", apiService), text("Available", apiAvailability), age},
		"certificates.k8s.io/CertificateSigningRequest": {
			name, age, field("SignerName", "spec.signerName", none), field("Requestor", "spec.username", ""),
			text("RequestedDuration", requestedDuration), text("Condition", signingCondition),
		},
		"coordination.k8s.io/Lease": {name, field("Holder", "spec.holderIdentity", ""), age},
		"node.k8s.io/RuntimeClass":  {name, field("Handler", "handler", ""), age},
		"scheduling.k8s.io/PriorityClass": {
			name, number("Value", "value"), field("Global-Default", "globalDefault", "false").typed("boolean"), age,
			field("PreemptionPolicy", "preemptionPolicy", ""),
		},
		"resource.k8s.io/DeviceClass":           {name, age},
		"resource.k8s.io/ResourceClaimTemplate": {name, age},
		"resource.k8s.io/ResourceClaim":         {name, text("State", claimState), age},
		"resource.k8s.io/ResourceSlice": {
			name, field("Node", "spec.nodeName", ""), field("Driver", "spec.driver", ""), field("Pool", "spec.pool.name", ""), age,
		},
	}
}

func createdAtColumns() []column {
	return []column{nameColumn(), field("Created At", "metadata.creationTimestamp", "").typed("date")}
}
