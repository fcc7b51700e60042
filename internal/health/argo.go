package health

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/internal/display"
)

func rollout(r *report) Result {
	message, phase := r.text("message"), r.text("phase")
	return cmp.Or(
		r.ifUnobserved(),
		unobservedWorkload(r),
		when(phase == "Degraded", Result{Degraded, cmp.Or(message, "The Rollout is degraded")}),
		when(r.status.Get("abort").Bool(), Result{Degraded, cmp.Or(message, "The update was aborted")}),
		r.ifTrue(Degraded, "InvalidSpec"),
		when(phase == "Paused", Result{Suspended, cmp.Or(message, "The Rollout is paused")}),
		r.ifPaused("paused"),
		when(phase == "Healthy", Result{Healthy, message}),
		when(phase == "", rolloutWithoutPhase(r)),
		Result{Progressing, cmp.Or(message, "Waiting for the rollout to finish")},
	)
}

// rolloutWithoutPhase covers controllers before version 1.0, which report only conditions.
func rolloutWithoutPhase(r *report) Result {
	finished := r.condition("Progressing").reason == "NewReplicaSetAvailable" && r.condition("Available").isTrue()
	return cmp.Or(
		r.ifReason(Degraded, "Progressing", soundsFailed),
		r.ifReason(Suspended, "Progressing", oneOf("RolloutPaused")),
		when(finished, Result{Status: Healthy}),
	)
}

// unobservedWorkload covers a Rollout that takes its template from a Deployment, which has a generation of its own.
func unobservedWorkload(r *report) Result {
	wanted, _ := generationIn(r.annotation("rollout.argoproj.io/workload-generation"))
	observed, known := generationIn(r.status.Get("workloadObservedGeneration"))
	waiting := known && observed != wanted && wanted > 0 && r.spec.Get("workloadRef").Exists()
	return when(waiting, progressing("Waiting for the controller to observe generation %d of the workload", wanted))
}

// analysis judges an AnalysisRun or an Experiment.
func analysis(r *report) Result {
	phase := cmp.Or(r.text("phase"), "Pending")
	message := cmp.Or(r.text("message"), "status.phase is "+phase)
	switch phase {
	case "Successful":
		return Result{Status: Healthy}
	case "Pending", "Running":
		return Result{Progressing, message}
	case "Failed", "Error":
		return Result{Degraded, message}
	}
	return Result{Unknown, message}
}

// application passes on Argo CD's verdict. Argo CD calls an Application healthy
// even when it cannot render or sync it, so its errors come first.
func application(r *report) Result {
	for _, c := range r.conditions {
		if strings.HasSuffix(c.name, "Error") {
			return Result{Degraded, display.Sentence(c.name, c.message)}
		}
	}
	status, known := ParseStatus(r.text("health.status"))
	operation := r.text("operationState.phase")
	automated := r.spec.Get("syncPolicy.automated")
	willSync := automated.IsObject() && automated.Get("enabled").Type != gjson.False
	switch {
	case (operation == "Failed" || operation == "Error") && r.text("sync.status") != "Synced":
		return Result{Degraded, display.Sentence("The last sync failed", r.text("operationState.message"))}
	case !known:
		return Result{Progressing, "Waiting for Argo CD to report the Application's health"}
	case status == Degraded:
	case operation == "Running", status == Missing && willSync:
		return Result{Progressing, "Waiting for Argo CD to sync the Application"}
	case status == Healthy:
		return Result{Status: Healthy}
	}
	return Result{status, cmp.Or(r.text("health.message"), "Argo CD reports the Application as "+status.String())}
}

func applicationSet(r *report) Result {
	return cmp.Or(
		r.ifTrue(Degraded, "ErrorOccurred"),
		r.ifFalse(Degraded, "ParametersGenerated", "ResourcesUpToDate"),
		r.ifTrue(Progressing, "RolloutProgressing"),
		r.await("ResourcesUpToDate"),
	)
}
