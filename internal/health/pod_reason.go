package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/internal/display"
)

// explainedPod gives Argo CD's status, and says why unless that is Healthy.
// Messages leave out restart counts and delays, which change all the time.
func explainedPod(p *corev1.Pod) Result {
	result := pod(p)
	if result.Status == Healthy {
		return result
	}
	if p.Status.Phase == corev1.PodFailed && p.Status.Message != "" {
		return result // The Pod was stopped from outside, so its containers' exits explain nothing.
	}
	reasons := containerReasons(p)
	if scheduled := podCondition(p, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		reasons = append(reasons, display.Sentence("The Pod is not scheduled", cmp.Or(scheduled.Message, scheduled.Reason)))
	}
	if p.Status.Message != "" {
		reasons = slices.Insert(reasons, 0, p.Status.Message)
	}
	result.Message = cmp.Or(strings.Join(reasons, "; "), phaseReason(p))
	return result
}

func podCondition(p *corev1.Pod, name corev1.PodConditionType) corev1.PodCondition {
	for _, c := range p.Status.Conditions {
		if c.Type == name {
			return c
		}
	}
	return corev1.PodCondition{}
}

// phaseReason explains a Pod whose containers tell nothing.
func phaseReason(p *corev1.Pod) string {
	switch phase := p.Status.Phase; {
	case phase == corev1.PodPending && p.Spec.NodeName == "":
		return "The Pod is not scheduled yet"
	case phase == corev1.PodPending:
		return "The Pod's containers have not started yet"
	case phase == corev1.PodFailed:
		return display.Sentence("The Pod failed", p.Status.Reason)
	case phase == corev1.PodRunning && isLongRunning(p):
		ready := podCondition(p, corev1.PodReady)
		return display.Sentence("The Pod is not ready", cmp.Or(ready.Message, ready.Reason))
	case phase == corev1.PodRunning:
		return "The Pod has not finished yet"
	}
	return display.Sentence("The Pod's state is not known", p.Status.Reason)
}

func containerReasons(p *corev1.Pod) []string {
	var reasons []string
	add := func(role string, c *corev1.ContainerStatus, serves bool) {
		if state := containerState(c, serves); state != "" {
			reasons = append(reasons, fmt.Sprintf("%s %q %s%s", role, c.Name, state, lastExit(c)))
		}
	}
	serves := isLongRunning(p) && p.Status.Phase != corev1.PodFailed
	for i := range p.Status.InitContainerStatuses {
		c := &p.Status.InitContainerStatuses[i]
		switch {
		case isSidecar(p, c.Name):
			add("sidecar", c, serves)
		case c.State.Running != nil:
			reasons = append(reasons, fmt.Sprintf("init container %q has not finished%s", c.Name, lastExit(c)))
		default:
			add("init container", c, false)
		}
	}
	for i := range p.Status.ContainerStatuses {
		add("container", &p.Status.ContainerStatuses[i], serves)
	}
	return reasons
}

func isSidecar(p *corev1.Pod, name string) bool {
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; c.Name == name {
			return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		}
	}
	return false
}

// containerState is "" for a container that does as it should. One that serves should stay up and ready.
func containerState(c *corev1.ContainerStatus, serves bool) string {
	waiting, ended := c.State.Waiting, c.State.Terminated
	switch {
	case waiting != nil && waiting.Reason == "PodInitializing":
		return ""
	case waiting != nil && waiting.Reason == "CrashLoopBackOff" && strings.HasPrefix(waiting.Message, "back-off "):
		// The kubelet's message adds only the delay and the Pod's UID.
		return "is waiting (CrashLoopBackOff)"
	case waiting != nil:
		return display.Sentence("is waiting"+inBrackets(waiting.Reason), waiting.Message)
	case ended != nil && (ended.ExitCode != 0 || ended.Reason == "OOMKilled"):
		return display.Sentence("failed with "+exit(ended), strings.TrimSpace(ended.Message))
	case ended != nil && serves:
		return "ended with " + exit(ended)
	case serves && !c.Ready:
		return "is not ready"
	}
	return ""
}

func lastExit(c *corev1.ContainerStatus) string {
	last := c.LastTerminationState.Terminated
	if last == nil || c.State.Terminated != nil {
		return ""
	}
	text := ", and last ended with " + exit(last)
	if last.Reason == "StartError" || last.Reason == "ContainerCannotRun" {
		// This message is the runtime's. Any other is the program's own, and often the tail of its log.
		return display.Sentence(text, last.Message)
	}
	return text
}

func exit(ended *corev1.ContainerStateTerminated) string {
	return fmt.Sprintf("exit code %d%s", ended.ExitCode, inBrackets(ended.Reason))
}

func inBrackets(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}
