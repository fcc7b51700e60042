package sample

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// healthCase is an object of the app "health-cases": fields of its spec and of its status.
type healthCase struct{ name, spec, status string }

const (
	caseContainers = "containers: [{name: main, image: 'registry.example.com/case:1'}]"
	caseTemplate   = "selector: {matchLabels: {case: health}}, template: {metadata: {labels: {case: health}}, spec: {" + caseContainers + "}}"
	seen           = "observedGeneration: 1, "
	twoReady       = seen + "replicas: 2, readyReplicas: 2, "
	caseStart      = "startTime: '2026-03-02T09:30:00Z', "
	mainStatus     = "containerStatuses: [{name: main, image: case, imageID: '', ready: false, restartCount: 1, "
)

var healthCases = []struct {
	apiVersion, kind, spec string
	cases                  []healthCase
}{
	{"apps/v1", "Deployment", "replicas: 2, " + caseTemplate, []healthCase{
		{"paused", "paused: true", ""},
		{"stale", "", ""},
		{"deadline", "", seen + "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"},
		{"updating", "", seen + "replicas: 2, updatedReplicas: 1"},
		{"terminating", "", seen + "replicas: 3, updatedReplicas: 2"},
		{"unavailable", "", seen + "replicas: 2, updatedReplicas: 2"},
		{"healthy", "", twoReady + "updatedReplicas: 2, availableReplicas: 2"},
	}},
	{"apps/v1", "ReplicaSet", "replicas: 2, " + caseTemplate, []healthCase{
		{"stale", "", ""},
		{"failure", "", seen + "conditions: [{type: ReplicaFailure, status: 'True', message: over quota}]"},
		{"unavailable", "", seen + "replicas: 2"},
		{"healthy", "", twoReady + "availableReplicas: 2"},
	}},
	{"apps/v1", "StatefulSet", "replicas: 2, " + caseTemplate, []healthCase{
		{"stale", "", ""},
		{"unready", "", seen + "replicas: 2"},
		{"partition", "updateStrategy: {rollingUpdate: {partition: 1}}", twoReady},
		{"partition-done", "updateStrategy: {rollingUpdate: {partition: 1}}", twoReady + "updatedReplicas: 1"},
		{"on-delete", "updateStrategy: {type: OnDelete}", twoReady},
		{"updating", "updateStrategy: {type: RollingUpdate}", twoReady + "currentRevision: a, updateRevision: b"},
		{"healthy", "updateStrategy: {type: RollingUpdate}", twoReady + "currentReplicas: 2, currentRevision: a, updateRevision: a"},
	}},
	{"apps/v1", "DaemonSet", caseTemplate, []healthCase{
		{"stale", "", ""},
		{"on-delete", "updateStrategy: {type: OnDelete}", seen + "desiredNumberScheduled: 2"},
		{"updating", "", seen + "desiredNumberScheduled: 2"},
		{"unavailable", "", seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 2"},
		{"healthy", "", seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2"},
	}},
	{"batch/v1", "Job", "template: {spec: {restartPolicy: Never, " + caseContainers + "}}", []healthCase{
		{"failed", "", caseStart + "conditions: [{type: FailureTarget, status: 'True'}, {type: Failed, status: 'True', message: too many retries}]"},
		{"suspended", "suspend: true", "conditions: [{type: Suspended, status: 'True', message: on hold}]"},
		{"resumed", "", "conditions: [{type: Suspended, status: 'False', message: resumed}]"},
		{"complete", "", caseStart + "completionTime: '2026-03-02T09:31:00Z', conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]"},
		{"running", "", ""},
	}},
	{"v1", "Service", "ports: [{port: 80}]", []healthCase{
		{"waiting", "type: LoadBalancer", ""},
		{"assigned", "type: LoadBalancer", "loadBalancer: {ingress: [{hostname: lb.example.com}]}"},
		{"internal", "", ""},
	}},
	{"networking.k8s.io/v1", "Ingress", "defaultBackend: {service: {name: internal, port: {number: 80}}}", []healthCase{
		{"waiting", "", ""},
		{"assigned", "", "loadBalancer: {ingress: [{hostname: lb.example.com}]}"},
	}},
	{"v1", "PersistentVolumeClaim", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}", []healthCase{
		{"bound", "", "phase: Bound"}, {"pending", "", ""}, {"lost", "", "phase: Lost"}, {"other", "", "phase: Other"},
	}},
	{"autoscaling/v2", "HorizontalPodAutoscaler", "maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: healthy}", []healthCase{
		{"no-scale", "", "conditions: [{type: AbleToScale, status: 'False', reason: FailedGetScale, message: no target}]"},
		{"no-metric", "", "conditions: [{type: ScalingActive, status: 'False', reason: FailedGetResourceMetric, message: no metric}]"},
		{"able", "", "conditions: [{type: AbleToScale, status: 'True', message: ready}]"},
		{"limited", "", "conditions: [{type: ScalingLimited, status: 'True', message: at the maximum}]"},
		{"waiting", "", ""},
	}},
	{"argoproj.io/v1alpha1", "Workflow", "entrypoint: main", []healthCase{
		{"new", "", ""}, {"running", "", "phase: Running"}, {"succeeded", "", "phase: Succeeded"},
		{"failed", "", "phase: Failed, message: a step failed"}, {"error", "", "phase: Error"}, {"other", "", "phase: Other"},
	}},
	{"v1", "Pod", caseContainers, []healthCase{
		{"no-image", "", "phase: Pending, " + mainStatus + "state: {waiting: {reason: ErrImagePull, message: no such image}}}]"},
		{"pending", "", ""},
		{"succeeded", "restartPolicy: Never", "phase: Succeeded"},
		{"evicted", "", "phase: Failed, message: the node ran out of memory"},
		{"last-words", "restartPolicy: Never", "phase: Failed, " + mainStatus + "state: {terminated: {exitCode: 1, message: bad input}}}]"},
		{"out-of-memory", "restartPolicy: Never", "phase: Failed, " + mainStatus + "state: {terminated: {exitCode: 137, reason: OOMKilled}}}]"},
		{"exit-code", "restartPolicy: Never", "phase: Failed, " + mainStatus + "state: {terminated: {exitCode: 3}}}]"},
		{"ready", "", "phase: Running, conditions: [{type: Ready, status: 'True'}]"},
		{"restarted", "", "phase: Running, " + mainStatus + "lastState: {terminated: {exitCode: 1}}}]"},
		{"unready", "", "phase: Running"},
		{"batch", "restartPolicy: OnFailure", "phase: Running"},
		{"unknown", "", "phase: Unknown"},
	}},
}

// HealthCases returns a new Namespace, the Workflow CRD, and an object for each of
// Argo CD's built-in health rules. Deleting the ConfigMap "held", which has a
// finalizer, reaches the rule for deletion. APIServices are left to the server:
// its own are available, and an unavailable one would break discovery.
func HealthCases(namespace string) []*unstructured.Unstructured {
	app := App{Name: "health-cases", Namespace: namespace}.withDefaults()
	objects := []*unstructured.Unstructured{
		object("v1", "Namespace", "", namespace, "{}"),
		crd("argoproj.io/v1alpha1", "Workflow"),
		app.root("v1", "ConfigMap", "held", "metadata: {finalizers: [example.com/hold]}"),
	}
	for _, group := range healthCases {
		for _, c := range group.cases {
			body := fmt.Sprintf("spec: {%s}\nstatus: {%s}", strings.TrimSuffix(group.spec+", "+c.spec, ", "), strings.TrimSuffix(c.status, ", "))
			objects = append(objects, app.root(group.apiVersion, group.kind, c.name, body))
		}
	}
	return objects
}
