package diagnosis

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/agent/internal/eventlog"
	"github.com/shoal-fleet/shoal/internal/display"
)

// RecoveryTime is how long a container must run before a kubelet forgets its crashes.
const RecoveryTime = 10 * time.Minute

// stopCodes are how a container ends when it is told to: cleanly, by SIGKILL or by SIGTERM.
var stopCodes = []int32{0, 137, 143}

var longDigest = regexp.MustCompile(`(@sha256:[0-9a-f]{12})[0-9a-f]+`)

// containerCase is one container under examination.
type containerCase struct {
	pod *podCase
	corev1.ContainerStatus
	spec corev1.Container
	role string
	// serves means that it should stay up and ready.
	serves bool
}

func (p *podCase) containers() (findings []Finding) {
	for i, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		c := containerCase{pod: p, spec: spec, role: "Container", serves: p.Spec.RestartPolicy == corev1.RestartPolicyAlways}
		statuses := p.Status.ContainerStatuses
		if i < len(p.Spec.InitContainers) {
			statuses, c.role, c.serves = p.Status.InitContainerStatuses, "Init container", false
			if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				c.role, c.serves = "Sidecar", !p.record.Finished()
			}
		}
		j := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name })
		// The kubelet stops a sidecar once its Pod has finished.
		if j < 0 || (c.role == "Sidecar" && !c.serves) {
			continue
		}
		c.ContainerStatus = statuses[j]
		for _, f := range c.examine() {
			f.Container, f.Restarts = spec.Name, c.RestartCount
			findings = append(findings, f)
		}
	}
	return findings
}

// title has the image without its registry, which may differ by cluster.
func (c *containerCase) title() string {
	return fmt.Sprintf("%s %q (%s)", c.role, c.Name, longDigest.ReplaceAllString(path.Base(c.spec.Image), "$1"))
}

func (c *containerCase) examine() []Finding {
	waiting, ended, last := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}), c.State.Terminated, c.LastTerminationState.Terminated
	recently := last != nil && c.pod.now.Sub(last.FinishedAt.Time) < RecoveryTime
	switch reason := waiting.Reason; {
	case reason == "ErrImagePull", reason == "ImagePullBackOff":
		return []Finding{c.pullFailure()}
	case reason == "CreateContainerConfigError":
		return c.configFailure()
	case last != nil && (reason == "CrashLoopBackOff" || reason == "RunContainerError"):
		return []Finding{c.crash(last, "previous")}
	case reason != "" && reason != "ContainerCreating" && reason != "PodInitializing":
		return []Finding{
			{Reason: oneLine(reason), Message: display.Sentence(c.title()+" cannot start", waiting.Message), Rank: Prerequisite},
		}
	case ended != nil && (c.serves || ended.ExitCode != 0):
		return []Finding{c.crash(ended, "current")}
	case c.State.Running == nil:
	case recently && c.serves && c.Ready:
		f := c.crash(last, "previous")
		f.Reason, f.Rank, f.Since, f.OrEarlier = "Restarted", Aside, last.FinishedAt.Time, false
		f.Message, f.subject = f.Message+"; it is ready again", f.Signature()
		return []Finding{f}
	case recently && (last.ExitCode != 0 || c.serves):
		return []Finding{c.crash(last, "previous")}
	case c.serves && !c.Ready:
		return c.failedProbe()
	}
	return nil
}

func (c *containerCase) event(after time.Time, reason string, prefixes ...string) *eventlog.Event {
	return newest(c.pod.events, after, func(e *eventlog.Event) bool {
		return e.Reason == reason && e.Container == c.Name &&
			slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Message, prefix) })
	})
}

// pullFailure is the same while the kubelet goes back and forth between trying and waiting.
func (c *containerCase) pullFailure() Finding {
	detail, lead := c.State.Waiting.Message, fmt.Sprintf("Failed to pull image %q: ", c.spec.Image)
	if e := c.event(time.Time{}, "Failed", lead); e != nil {
		detail = strings.TrimPrefix(e.Message, lead)
	} else if rest, backsOff := strings.CutPrefix(detail, fmt.Sprintf("Back-off pulling image %q", c.spec.Image)); backsOff {
		detail = strings.TrimPrefix(strings.TrimPrefix(rest, ": "), "ErrImagePull: ")
	}
	return Finding{
		Reason: "ImagePullBackOff", Message: display.Sentence("The image "+c.spec.Image+" cannot be pulled", detail),
		subject: c.spec.Image, Rank: Prerequisite,
	}
}

func (c *containerCase) configFailure() []Finding {
	f, named := c.pod.notFoundIn(c.State.Waiting.Message)
	if !named {
		message := display.Sentence(c.title()+" cannot start", c.State.Waiting.Message)
		return []Finding{{Reason: c.State.Waiting.Reason, Message: message, Rank: Prerequisite}}
	}
	others := slices.DeleteFunc(c.pod.absentReferences(), func(other Finding) bool { return other.Signature() == f.Signature() })
	return append([]Finding{f}, others...)
}

// crash leaves out the program's own last message, which is often the tail of its log.
func (c *containerCase) crash(end *corev1.ContainerStateTerminated, log string) Finding {
	f := Finding{Reason: "CrashLoopBackOff", Rank: Crash, Log: log, OrEarlier: c.RestartCount > 0}
	if c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever && !c.serves {
		f.Reason = "Failed"
	}
	f.Message = fmt.Sprintf("%s ended with exit code %d", c.title(), end.ExitCode)
	// A kubelet repeats an Event only every few minutes, so the one at hand may be of an earlier run.
	probe := c.event(end.FinishedAt.Add(-RecoveryTime), "Unhealthy", "Liveness probe", "Startup probe")
	switch {
	case end.Reason == "OOMKilled":
		f.Reason, f.Message = end.Reason, fmt.Sprintf("%s ran out of memory, and was killed with exit code %d", c.title(), end.ExitCode)
	case end.Reason == "StartError", end.Reason == "ContainerCannotRun":
		f.Reason, f.Message, f.Log = "StartError", display.Sentence(c.title()+" cannot start", end.Message), ""
	case probe != nil && slices.Contains(stopCodes, end.ExitCode) && !probe.FirstSeen.After(end.FinishedAt.Time):
		f.Reason, f.Message = "ProbeFailed", f.Message+" after this: "+probe.Message
	case end.Reason != "" && end.Reason != "Error" && end.Reason != "Completed":
		f.Message += " (" + end.Reason + ")"
	}
	return f
}

// failedProbe finds nothing for a container that may only be starting.
func (c *containerCase) failedProbe() []Finding {
	prefixes := []string{"Readiness probe"}
	if c.Started == nil || !*c.Started {
		prefixes = append(prefixes, "Startup probe")
	}
	e := c.event(c.State.Running.StartedAt.Time, "Unhealthy", prefixes...)
	if e == nil {
		return nil
	}
	return []Finding{
		{Reason: "ProbeFailed", Message: display.Sentence(c.title()+" is not ready", e.Message), Rank: Symptom, Log: "current"},
	}
}
