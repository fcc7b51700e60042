package sample

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const keptRevisions = 3

func (a App) workload() []*unstructured.Unstructured {
	ready := a.Replicas
	if a.State != Healthy {
		ready = 0
	}
	switch kind := a.shape.workload; kind {
	case "StatefulSet":
		return a.ownerOfPods(kind, fmt.Sprintf(`
spec: {replicas: %d, serviceName: %s}
status: {observedGeneration: 1, replicas: %[1]d, updatedReplicas: %[1]d, currentReplicas: %[1]d, readyReplicas: %[3]d, availableReplicas: %[3]d}`,
			a.Replicas, a.Name, ready))
	case "DaemonSet":
		return a.ownerOfPods(kind, fmt.Sprintf(`
status: {observedGeneration: 1, desiredNumberScheduled: %d, currentNumberScheduled: %[1]d, updatedNumberScheduled: %[1]d, numberReady: %d, numberAvailable: %[2]d}`,
			a.Replicas, ready))
	default:
		return a.deployment()
	}
}

func (a App) ownerOfPods(kind, body string) []*unstructured.Unstructured {
	owner := a.root("apps/v1", kind, a.Name, body)
	a.setTemplate(owner, a.labels())
	return append([]*unstructured.Unstructured{owner}, a.pods(owner, a.labels(), a.Replicas)...)
}

// observed is beyond any generation that a test reaches by applying an app again,
// so that the status never looks stale.
const observed = 1_000_000

func (a App) deployment() []*unstructured.Unstructured {
	total, updated, available := a.Replicas, a.Replicas, a.Replicas
	progress := `status: "True", reason: NewReplicaSetAvailable`
	switch a.State {
	case RollingOut:
		total, updated, progress = a.Replicas+1, 1, `status: "True", reason: ReplicaSetUpdated`
	case CrashLooping:
		available, progress = 0, `status: "False", reason: ProgressDeadlineExceeded`
	}
	deployment := a.root("apps/v1", "Deployment", a.Name, fmt.Sprintf(`
metadata: {annotations: {deployment.kubernetes.io/revision: "%d"}}
spec: {replicas: %d, revisionHistoryLimit: %d}
status: {observedGeneration: %d, replicas: %d, updatedReplicas: %d, readyReplicas: %d, availableReplicas: %[7]d, conditions: [{type: Progressing, %s}]}`,
		a.Revision, a.Replicas, keptRevisions-1, observed, total, updated, available, progress))
	a.setTemplate(deployment, a.labels())

	objects := []*unstructured.Unstructured{deployment}
	for revision := max(1, a.Revision-keptRevisions+1); revision < a.Revision; revision++ {
		old, replicas := a, 0
		old.Revision, old.State = revision, Healthy
		if a.State == RollingOut && revision == a.Revision-1 {
			replicas = a.Replicas
		}
		objects = append(objects, old.replicaSet(deployment, replicas)...)
	}
	return append(objects, a.replicaSet(deployment, updated)...)
}

func (a App) replicaSet(deployment *unstructured.Unstructured, replicas int) []*unstructured.Unstructured {
	ready := replicas
	if a.State != Healthy {
		ready = 0
	}
	labels := a.labels()
	labels["pod-template-hash"] = suffix(10, a.Namespace, a.Name, a.Revision)
	replicaSet := child(deployment, "apps/v1", "ReplicaSet", a.Name+"-"+labels["pod-template-hash"], fmt.Sprintf(`
metadata: {annotations: {deployment.kubernetes.io/revision: "%d"}}
spec: {replicas: %d}
status: {observedGeneration: %d, replicas: %[2]d, readyReplicas: %[4]d, availableReplicas: %[4]d}`, a.Revision, replicas, observed, ready))
	replicaSet.SetLabels(labels)
	a.setTemplate(replicaSet, labels)
	return append([]*unstructured.Unstructured{replicaSet}, a.pods(replicaSet, labels, replicas)...)
}
