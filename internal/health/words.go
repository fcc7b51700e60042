package health

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Reasons and phases are free text, such as ReconcileError, CREATE_FAILED or
// "Setting up primary". These are the words in them that have one plain meaning.
var (
	failureWords = wordSet(`abort aborted backoff broken crash crashed crashing degraded denied err error errored errors
		cannot exceeded expired fail failed failing failure failures fatal faulted forbidden invalid lost misconfigured
		refused rejected stalled timeout unauthorized unhealthy unreachable unrecoverable unsupported`)
	busyWords = wordSet(`applying awaiting bootstrapping building configuring creating deleting deploying initialising
		initializing installing issuing launching migrating pending preparing processing progress progressing
		provisioning queued reconciling resizing restarting restoring rolling scaling scheduling setting starting
		syncing terminating unpacking updating upgrading wait waiting`)
	doneWords = wordSet(`active available bound complete completed deployed established green healthy installed ok
		online provisioned ready reconciled running succeeded success successful synced valid`)
	pausedWords = wordSet(`hibernated paused suspended`)

	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+\b|[A-Z]+_|[A-Z]`)
)

func wordSet(text string) sets.Set[string] { return sets.New(strings.Fields(text)...) }

// words splits camel case and the like into words in lower case. What is longer than any reason is cut.
func words(text string) []string {
	const longest = 256
	found := wordPattern.FindAllString(text[:min(len(text), longest)], -1)
	for i, word := range found {
		found[i] = strings.ToLower(strings.TrimSuffix(word, "_"))
	}
	return found
}

// mentions reports whether text has a word of the set that is not denied, as in NoErrors.
func mentions(text string, set sets.Set[string]) bool {
	previous := ""
	for _, word := range words(text) {
		if set.Has(word) && previous != "no" && previous != "not" && previous != "without" {
			return true
		}
		previous = word
	}
	return false
}

func soundsFailed(text string) bool { return mentions(text, failureWords) }

// soundsBusy reports whether text tells of work under way, and of no failure.
func soundsBusy(text string) bool { return mentions(text, busyWords) && !soundsFailed(text) }

// awaitsPart reports whether a reason names a part that is not there yet, as DependencyNotReady does.
func awaitsPart(reason string) bool {
	part, state, _ := strings.Cut(reason, "Not")
	return part != "" && (state == "Ready" || state == "Complete" || state == "Running")
}

func oneOf(reasons ...string) func(string) bool {
	return func(reason string) bool { return slices.Contains(reasons, reason) }
}
