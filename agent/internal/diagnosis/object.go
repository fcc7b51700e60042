package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/health"
)

// eventLifetime is how long an Event speaks for a failure that lasts. One that recurs is written again at least every half hour.
const eventLifetime = 35 * time.Minute

var cronJobs = store.GroupKind{Group: "batch", Kind: "CronJob"}

// refusals are the reasons of Events with which a controller says why it cannot do its work.
var refusals = map[string]Rank{
	"FailedCreate": Refusal, "ProvisioningFailed": Prerequisite, "FailedBinding": Prerequisite, "SyncLoadBalancerFailed": Refusal,
}

// troubles has the status with which each condition tells of a failure.
var troubles = map[string]string{
	"Ready": "False", "Available": "False", "Progressing": "False", "Synced": "False", "AbleToScale": "False", "ScalingActive": "False",
	"Failed": "True", "ReplicaFailure": "True", "Degraded": "True", "Stalled": "True",
}

// object explains one that is not Healthy, of any kind but Pod.
func (x examiner) object(n *Node) Finding {
	f := Finding{Reason: n.Health.String(), Message: n.HealthMessage.String(), Rank: Symptom}
	if n.Health <= health.Progressing {
		f.Rank = Waiting
	}
	for _, condition := range gjson.GetBytes(x.Manifest(n.Record), "status.conditions").Array() {
		kind, reason, at := condition.Get("type").Str, condition.Get("reason").Str, condition.Get("lastTransitionTime").Time()
		if status := troubles[kind]; status == "" || status != condition.Get("status").Str {
			continue
		}
		if f.Since.IsZero() || (!at.IsZero() && at.Before(f.Since)) {
			f.Since = at
		}
		if kind == "ReplicaFailure" && n.Type.Kind != "Deployment" {
			f.Reason, f.Rank = cmp.Or(oneLine(reason), kind), Refusal
		}
	}
	// A child that was made since shows that the refusal is over.
	after := x.now.Add(-eventLifetime)
	for _, child := range n.Children {
		after = slices.MaxFunc([]time.Time{after, time.Unix(child.Created, 0)}, time.Time.Compare)
	}
	e := newest(x.Events(n.Record), after, func(e *eventlog.Event) bool { return refusals[e.Reason] != 0 })
	if e != nil && f.Rank != Refusal {
		f.Reason, f.Message, f.Rank, f.Since, f.OrEarlier = e.Reason, e.Message, refusals[e.Reason], e.FirstSeen, false
	}
	f.subject = n.Type.Kind + " " + uncounted(f.Message, n.Name())
	f.Message = display.Sentence(n.Type.Kind+" "+n.Name()+" is "+n.Health.String(), f.Message)
	return f
}
