package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/shoal-fleet/shoal/internal/display"
)

// sinceCreation reports whether a condition has stood since the object was new.
// It compares two stored times, because a verdict is not made again as the clock moves.
func sinceCreation(created, changed time.Time) bool {
	const clockSkew = 5 * time.Second
	age := changed.Sub(created)
	return !created.IsZero() && age >= -clockSkew && age <= time.Minute
}

var nodeFaults = []corev1.NodeConditionType{
	corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

func node(n *corev1.Node) Result {
	readiness, fault := Result{Progressing, "Waiting for the kubelet to report"}, Result{}
	for _, c := range n.Status.Conditions {
		switch {
		case c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue:
			readiness = Result{}
		case c.Type == corev1.NodeReady:
			readiness = Result{Degraded, display.Sentence("Not ready", cmp.Or(c.Message, c.Reason))}
			if strings.Contains(c.Message, "NetworkPluginNotReady") && sinceCreation(n.CreationTimestamp.Time, c.LastTransitionTime.Time) {
				readiness.Status = Progressing // Every Node joins like this.
			}
		case c.Status == corev1.ConditionTrue && slices.Contains(nodeFaults, c.Type):
			fault = cmp.Or(fault, Result{Degraded, display.Sentence(string(c.Type), c.Message)})
		}
	}
	cordoned := when(n.Spec.Unschedulable, Result{Suspended, "The Node is cordoned"})
	return cmp.Or(readiness, fault, cordoned, Result{Status: Healthy})
}

// cronJob judges the last run that has ended. The controller records a success
// in the same write that takes the Job off the active list.
func cronJob(c *batchv1.CronJob) Result {
	scheduled, succeeded := c.Status.LastScheduleTime, c.Status.LastSuccessfulTime
	active, ttl := len(c.Status.Active) > 0, c.Spec.JobTemplate.Spec.TTLSecondsAfterFinished
	switch {
	case c.Spec.Suspend != nil && *c.Spec.Suspend:
		return Result{Suspended, "The CronJob is suspended"}
	case scheduled == nil, succeeded != nil && (active || !succeeded.Before(scheduled)):
		return Result{Status: Healthy}
	case ttl != nil && *ttl == 0:
		// Such a Job can be gone before the controller sees that it succeeded.
		return Result{}
	case active:
		return Result{Progressing, "A run is under way, and none has succeeded yet"}
	case succeeded == nil:
		return Result{Degraded, "No run has succeeded"}
	}
	return Result{Degraded, "The last run did not succeed"}
}

// disruptionBudget does not mind a budget that allows no disruption, which many do by design.
func disruptionBudget(b *policyv1.PodDisruptionBudget) Result {
	s := &b.Status
	// A failed sync does not advance the observed generation, so it comes first.
	for _, c := range s.Conditions {
		if c.Reason == policyv1.SyncFailedReason {
			return Result{Degraded, cmp.Or(c.Message, c.Reason)}
		}
	}
	switch {
	case s.ObservedGeneration < b.Generation:
		return unobserved(b.Generation)
	case s.ExpectedPods == 0 && s.CurrentHealthy == 0:
		// It covers no Pod, as when its workload is scaled to zero.
		return Result{}
	case s.CurrentHealthy < s.DesiredHealthy:
		return progressing("Waiting for %d healthy Pods, which the budget requires", s.DesiredHealthy)
	}
	return Result{Status: Healthy}
}

func customResourceDefinition(r *report) Result {
	// The API server does not stamp all of these conditions again when the spec changes.
	r.generation = 0
	return cmp.Or(
		r.ifFalse(Degraded, "NamesAccepted"),
		r.ifTrue(Degraded, "NonStructuralSchema"),
		r.ifBroken("Established"),
		when(r.condition("Established").isTrue(), Result{Status: Healthy}),
		r.await("Established"),
	)
}
