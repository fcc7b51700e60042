package health

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// extendedRule returns the built-in check that Shoal has beyond Argo CD's, or nil.
func extendedRule(gvk schema.GroupVersionKind) rule {
	// The beta versions of these kinds lack the fields that tell success from failure.
	switch lookupKey(gvk) {
	case "Pod", "Node", "batch/CronJob", "policy/PodDisruptionBudget":
		if gvk.Version == "v1" {
			return decoded(gvk, typedExtended)
		}
	}
	if check := kindChecks[lookupKey(gvk)]; check != nil {
		return onReport(check)
	}
	if check := groupCheck(gvk.Group); check != nil {
		return onReport(check)
	}
	return nil
}

// reportCheck judges an object by its report. Most are a list of steps given to
// cmp.Or, in which the first step that has a result decides.
type reportCheck func(*report) Result

func onReport(check reportCheck) rule {
	return func(manifest string) Result { return check(newReport(manifest)) }
}

var kindChecks = map[string]reportCheck{
	"apiextensions.k8s.io/CustomResourceDefinition": customResourceDefinition,

	"argoproj.io/AnalysisRun":    analysis,
	"argoproj.io/Application":    application,
	"argoproj.io/ApplicationSet": applicationSet,
	"argoproj.io/Experiment":     analysis,
	"argoproj.io/Rollout":        rollout,

	"source.toolkit.fluxcd.io/HelmRepository": helmRepository,

	"gateway.networking.k8s.io/BackendTLSPolicy": gatewayPolicy,
	"gateway.networking.k8s.io/GRPCRoute":        route,
	"gateway.networking.k8s.io/Gateway":          gateway,
	"gateway.networking.k8s.io/GatewayClass":     gatewayClass,
	"gateway.networking.k8s.io/HTTPRoute":        route,
	"gateway.networking.k8s.io/ListenerSet":      gateway,
	"gateway.networking.k8s.io/TCPRoute":         route,
	"gateway.networking.k8s.io/TLSRoute":         route,
	"gateway.networking.k8s.io/UDPRoute":         route,
	"gateway.networking.x-k8s.io/XListenerSet":   gateway,

	"acme.cert-manager.io/Challenge":     acme,
	"acme.cert-manager.io/Order":         acme,
	"cert-manager.io/Certificate":        certificate,
	"cert-manager.io/CertificateRequest": certificateRequest,
	"cert-manager.io/ClusterIssuer":      ready,
	"cert-manager.io/Issuer":             ready,

	"external-secrets.io/ClusterExternalSecret": clusterExternalSecret,
	"external-secrets.io/ClusterPushSecret":     ready,
	"external-secrets.io/ClusterSecretStore":    ready,
	"external-secrets.io/ExternalSecret":        ready,
	"external-secrets.io/PushSecret":            ready,
	"external-secrets.io/SecretStore":           ready,

	"apiextensions.crossplane.io/CompositeResourceDefinition": compositeDefinition,
	"apiextensions.crossplane.io/ManagedResourceDefinition":   managedDefinition,
	"pkg.crossplane.io/Configuration":                         crossplanePackage,
	"pkg.crossplane.io/Function":                              crossplanePackage,
	"pkg.crossplane.io/Provider":                              crossplanePackage,

	"addons.cluster.x-k8s.io/ClusterResourceSet": clusterResourceSet,
	"cluster.x-k8s.io/Cluster":                   cluster,
	"cluster.x-k8s.io/Machine":                   machine,
	"cluster.x-k8s.io/MachineDeployment":         machineGroup,
	"cluster.x-k8s.io/MachineHealthCheck":        machineHealthCheck,
	"cluster.x-k8s.io/MachinePool":               machineGroup,
	"cluster.x-k8s.io/MachineSet":                machineGroup,

	"keda.sh/ScaledJob":    scaledObject,
	"keda.sh/ScaledObject": scaledObject,

	"monitoring.coreos.com/Alertmanager":    prometheus,
	"monitoring.coreos.com/Prometheus":      prometheus,
	"monitoring.coreos.com/PrometheusAgent": prometheus,
	"monitoring.coreos.com/ThanosRuler":     prometheus,
}

// groupCheck covers the projects whose kinds all follow one convention.
func groupCheck(group string) reportCheck {
	switch group {
	case "serving.knative.dev", "eventing.knative.dev", "messaging.knative.dev",
		"sources.knative.dev", "flows.knative.dev", "sinks.knative.dev":
		return knative
	case "operator.knative.dev":
		return knativeOperator
	case "controlplane.cluster.x-k8s.io":
		return controlPlane
	case "infrastructure.cluster.x-k8s.io", "bootstrap.cluster.x-k8s.io":
		return clusterProvider
	case "apiextensions.crossplane.io", "pkg.crossplane.io", "ops.crossplane.io":
		return nil // These are Crossplane's own machinery, and not managed resources.
	}
	switch {
	case within(group, "toolkit.fluxcd.io"):
		return flux
	case isCrossplane(group):
		return managedResource
	}
	return nil
}

func isCrossplane(group string) bool {
	return within(group, "crossplane.io") || within(group, "upbound.io")
}

func within(group, domain string) bool {
	return group == domain || strings.HasSuffix(group, "."+domain)
}
