package diagnosis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/health"
)

// startFailures are the reasons of Events with which a kubelet says why it has started no container.
var startFailures = []string{"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"}

// podCase is one Pod under examination.
type podCase struct {
	examiner
	*corev1.Pod
	record *store.Record
	events []*eventlog.Event
	owned  bool
}

func (x examiner) pod(r *store.Record, owned bool) []Finding {
	// The Node's controller takes a moment to mark its Pods.
	if f, lost := x.lostNode(r); lost {
		return []Finding{f}
	}
	if r.Health <= health.Healthy && (r.Pod.Restarts == 0 || r.Finished()) {
		return nil
	}
	p := &podCase{examiner: x, Pod: &corev1.Pod{}, record: r, events: x.Events(r), owned: owned}
	if json.Unmarshal(x.Manifest(r), p.Pod) != nil {
		return fromRecord(r)
	}
	findings := p.examine()
	for i := range findings {
		f := &findings[i]
		f.Since = cmp.Or(f.Since, p.condition(corev1.PodReady).LastTransitionTime.Time, p.CreationTimestamp.Time)
		for _, used := range references(p.Pod) {
			f.Related = append(f.Related, used.Key)
		}
	}
	return findings
}

// fromRecord says what can be said without a Pod's manifest.
func fromRecord(r *store.Record) []Finding {
	f := Finding{Reason: cmp.Or(r.Pod.Reason.String(), r.Health.String()), Message: r.HealthMessage.String(), Rank: Symptom}
	switch {
	case r.Health <= health.Healthy:
		return nil
	case r.Health == health.Progressing:
		f.Rank = Waiting
	}
	return []Finding{f}
}

func (x examiner) lostNode(pod *store.Record) (_ Finding, lost bool) {
	if pod.Pod.Node.IsZero() || pod.Finished() {
		return Finding{}, false
	}
	key := store.Key{GroupKind: store.Nodes, Name: pod.Pod.Node.String()}
	f := Finding{Reason: "NodeLost", Rank: Infrastructure, Related: []store.Key{key}}
	node, absent := x.Find(key)
	if node == nil {
		f.Message, f.subject = "Node "+key.Name+" no longer exists", "gone"
		return f, absent && pod.Health > health.Healthy
	}
	if maps.Collect(node.FactsOn(store.Summary))["status"] != "NotReady" {
		return f, false
	}
	ready := gjson.GetBytes(x.Manifest(node), `status.conditions.#(type=="Ready")`)
	detail := cmp.Or(ready.Get("message").Str, ready.Get("reason").Str)
	f.Message, f.subject = display.Sentence("Node "+key.Name+" is not ready", detail), "not ready "+uncounted(detail, key.Name)
	f.Since = ready.Get("lastTransitionTime").Time()
	return f, true
}

func (p *podCase) condition(name corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == name }); i >= 0 {
		return p.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func (p *podCase) examine() []Finding {
	if f := p.asWhole(); f.Reason != "" {
		return []Finding{f}
	}
	findings := p.containers()
	if p.record.Health <= health.Healthy || slices.ContainsFunc(findings, func(f Finding) bool { return f.Rank <= Waiting }) {
		return findings
	}
	if blocked := p.cannotStart(); blocked != nil {
		return blocked
	}
	f := Finding{Reason: "NotReady", Message: p.record.HealthMessage.String(), Rank: Waiting}
	switch {
	case p.Status.Phase == corev1.PodFailed:
		f.Reason, f.Rank = "Failed", Symptom
	case p.Status.Phase == corev1.PodPending:
		f.Reason = "Starting"
	case p.Spec.RestartPolicy != corev1.RestartPolicyAlways && p.Status.Phase == corev1.PodRunning:
		f.Reason = "Running"
	}
	return append(findings, f)
}

// asWhole finds what has happened to the Pod from outside, after which its containers explain nothing.
func (p *podCase) asWhole() Finding {
	scheduled, ready := p.condition(corev1.PodScheduled), p.condition(corev1.PodReady)
	nodeDown := newest(p.events, ready.LastTransitionTime.Add(-time.Second),
		func(e *eventlog.Event) bool { return e.Reason == "NodeNotReady" })
	switch {
	case p.DeletionTimestamp != nil:
		f := Finding{Reason: "Terminating", Message: "The Pod is being deleted", Rank: Waiting, Since: p.DeletionTimestamp.Time}
		if grace := p.DeletionGracePeriodSeconds; grace != nil {
			f.Since = f.Since.Add(-time.Duration(*grace) * time.Second)
		}
		if len(p.Finalizers) > 0 {
			f.Message += ", and has the finalizers " + strings.Join(p.Finalizers, ", ")
		}
		return f
	case p.Status.Phase == corev1.PodFailed && p.Status.Reason != "":
		f := Finding{Reason: oneLine(p.Status.Reason), Message: cmp.Or(p.Status.Message, "The Pod was stopped"), Rank: Crash}
		f.subject = uncounted(f.Message, p.Name)
		// Its controller has made another in its place.
		if p.owned && p.Spec.RestartPolicy == corev1.RestartPolicyAlways {
			f.Rank = Aside
		}
		return f
	case scheduled.Status == corev1.ConditionFalse:
		// What the scheduler says of preemption only repeats its counts.
		message, _, _ := strings.Cut(cmp.Or(scheduled.Message, scheduled.Reason), " preemption: ")
		return Finding{
			Reason: cmp.Or(oneLine(scheduled.Reason), "Unschedulable"), Message: display.Sentence("The Pod is not scheduled", message),
			subject: "scheduler " + uncounted(message, p.Name), Rank: Refusal, Since: scheduled.LastTransitionTime.Time,
		}
	case nodeDown != nil && ready.Status != corev1.ConditionTrue:
		// This is for those who cannot see Nodes.
		if node, _ := p.Find(store.Key{GroupKind: store.Nodes, Name: p.Spec.NodeName}); node == nil {
			message := fmt.Sprintf("Node %s was reported not ready", p.Spec.NodeName)
			return Finding{Reason: "NodeLost", Message: message, subject: "reported", Rank: Infrastructure}
		}
	}
	return Finding{}
}

// cannotStart explains a Pod whose containers have not been created.
func (p *podCase) cannotStart() []Finding {
	hasRun := func(c corev1.ContainerStatus) bool { return c.State.Running != nil || c.State.Terminated != nil }
	if p.Status.Phase != corev1.PodPending ||
		slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), hasRun) {
		return nil
	}
	if absent := p.absentReferences(); absent != nil {
		return absent
	}
	e := newest(p.events, p.now.Add(-eventLifetime), func(e *eventlog.Event) bool { return slices.Contains(startFailures, e.Reason) })
	if e == nil {
		return nil
	}
	if f, named := p.notFoundIn(e.Message); named {
		return []Finding{f}
	}
	return []Finding{{Reason: e.Reason, Message: e.Message, Rank: Prerequisite}}
}
