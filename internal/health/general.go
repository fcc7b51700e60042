package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// summaryConditions say, when true, that the whole object works.
	summaryConditions = []string{"Ready", "Available", "Healthy", "Succeeded", "Established", "Programmed"}
	// stepConditions must not be false, but one that is true does not show that the object works.
	stepConditions = []string{"Synced", "Reconciled", "Accepted", "ResolvedRefs", "LastAsyncOperation"}
	// failureConditions say, when true, that the object is broken.
	failureConditions = []string{"Stalled", "Degraded", "Failed", "Failure", "Error", "Errored", "Invalid"}
	// busyConditions say, when true, that the controller is at work.
	busyConditions = []string{
		"Reconciling", "Progressing", "Creating", "Provisioning", "Initializing", "Updating", "Upgrading", "RollingUpdate",
	}
	// phaseFields hold the state of the whole object in a word or two.
	phaseFields = []string{"phase", "state", "status", "health", "health.status"}
)

// general judges a custom resource that has no check of its own. Any sign of
// trouble outweighs the signs of health, and unclear signs give no health.
func general(r *report) Result {
	phases := r.phases()
	busy := cmp.Or(r.busyCondition(), phases[Progressing])
	return cmp.Or(
		r.ifPaused("suspend", "suspended", "paused"),
		r.ifTrue(Suspended, "Suspended", "Paused", "ReconciliationPaused"),
		r.ifReason(Suspended, "Synced", oneOf("ReconcilePaused")),
		phases[Suspended],

		r.ifTrue(Degraded, failureConditions...),
		r.falseStep(),
		when(r.generation <= 1 || !r.behind(), phases[Degraded]),
		r.falseSummary(busy.Status != None),

		r.ifUnobserved(r.generalConditions()...),
		busy,
		r.pendingCondition(),
		when(r.status.Get("ready").Type == gjson.False, Result{Progressing, "status.ready is false"}),
		r.signOfHealth(phases),
	)
}

// generalConditions names the conditions that would matter if they were current.
func (r *report) generalConditions() []string {
	names := slices.Clone(summaryConditions)
	for _, name := range slices.Concat(failureConditions, busyConditions) {
		if r.condition(name).isTrue() {
			names = append(names, name)
		}
	}
	return append(names, "Synced", "Reconciled", "Accepted")
}

// phases sorts the phase fields by the status that each points to. Under Unknown is one that is not understood.
func (r *report) phases() (phases [Unknown + 1]Result) {
	for _, field := range phaseFields {
		phase := r.text(field)
		if phase == "" {
			continue
		}
		status, message := phaseStatus(phase), ""
		if status != Healthy {
			message = cmp.Or(r.text("message"), r.text("reason"), r.text("error"), "status."+field+" is "+phase)
		}
		phases[status] = cmp.Or(phases[status], Result{status, message})
	}
	return phases
}

func phaseStatus(phase string) Status {
	switch lower := strings.ToLower(phase); {
	case soundsFailed(phase), lower == "red":
		return Degraded
	case pausedWords.Has(lower):
		return Suspended
	case soundsBusy(phase), lower == "notready", lower == "not ready":
		return Progressing
	case doneWords.Has(lower):
		return Healthy
	}
	return Unknown
}

func (r *report) busyCondition() Result {
	return r.ifAny(Progressing, busyConditions, func(c condition) bool {
		// In the style of a Deployment, Progressing stays true after the work, with a reason such as NewReplicaSetAvailable.
		finished := c.name == "Progressing" && mentions(c.reason, doneWords) && !soundsBusy(c.reason)
		return c.isTrue() && !finished
	})
}

// falseStep leaves a condition that gives no reason to pendingCondition, since many controllers start with all theirs false.
func (r *report) falseStep() Result {
	return r.ifAny(Degraded, stepConditions, func(c condition) bool { return c.isFalse() && c.explained() && !soundsBusy(c.reason) })
}

// falseSummary tells an object that is broken from one that is not ready yet.
func (r *report) falseSummary(busy bool) Result {
	retrying := r.current("Reconciling").reason == "ProgressingWithRetry"
	for _, name := range summaryConditions {
		c := r.current(name)
		if !c.isFalse() {
			continue
		}
		waiting := soundsBusy(c.reason) || awaitsPart(c.reason) || c.severity == "Info" || (name != "Ready" && !c.explained())
		if soundsFailed(c.reason) || (!waiting && (!busy || retrying)) {
			return c.gives(Degraded)
		}
	}
	return cmp.Or(r.ifReason(Degraded, "Progressing", soundsFailed), r.ifReason(Degraded, "Complete", soundsFailed))
}

func (r *report) pendingCondition() Result {
	for _, name := range slices.Concat(summaryConditions, stepConditions) {
		if c := r.condition(name); c.exists() && !c.isTrue() {
			return c.gives(Progressing)
		}
	}
	return r.ifTrue(Progressing, "NotReady")
}

// signOfHealth is asked once the well-known signs of trouble are ruled out.
func (r *report) signOfHealth(phases [Unknown + 1]Result) Result {
	summary := cmp.Or(r.ifTrue(Healthy, summaryConditions...), r.ifTrue(Healthy, "Complete", "Completed"))
	failure, uncertain := r.otherConditions()
	switch {
	case summary.Status == None && failure.Status != None:
		return failure
	case failure.Status != None, uncertain:
		return Result{}
	case summary.Status != None:
		return summary
	case phases[Unknown].Status != None, r.hasUnmetCondition(), r.lacksReplicas(), r.isRunningTask():
		return Result{}
	}
	settled := r.condition("Stalled").exists() || r.condition("Reconciling").exists()
	return cmp.Or(phases[Healthy], when(settled || r.status.Get("ready").Type == gjson.True, Result{Status: Healthy}))
}

// otherConditions looks at conditions of any type. One such as InstallFailed
// that is true is a failure, and one whose reason alone tells of failure leaves the health uncertain.
func (r *report) otherConditions() (failure Result, uncertain bool) {
	for _, c := range r.conditions {
		switch {
		case r.outdated(c), c.severity == "Info":
		case soundsFailed(c.name):
			failure = cmp.Or(failure, when(c.isTrue(), c.gives(Degraded)))
		case soundsFailed(c.reason):
			uncertain = true
		}
	}
	return failure, uncertain
}

// hasUnmetCondition finds one such as PodsHealthy that is not true. A phase often stays Running beside it.
func (r *report) hasUnmetCondition() bool {
	return slices.ContainsFunc(r.conditions, func(c condition) bool {
		return !c.isTrue() && (mentions(c.name, doneWords) || soundsBusy(c.reason))
	})
}

func (r *report) lacksReplicas() bool {
	ready := r.status.Get("readyReplicas")
	return ready.Exists() && ready.Int() < cmp.Or(r.spec.Get("replicas").Int(), r.status.Get("replicas").Int())
}

// isRunningTask reports whether Running may mean "not finished" and not "in service".
func (r *report) isRunningTask() bool {
	running := strings.EqualFold(cmp.Or(r.text("phase"), r.text("state")), "Running")
	return running && cmp.Or(r.text("startTime"), r.text("startedAt")) != ""
}
