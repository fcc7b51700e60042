package health

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/internal/display"
)

func gatewayClass(r *report) Result { return cmp.Or(r.ifBroken("Accepted"), r.await("Accepted")) }

// gateway judges a Gateway or a ListenerSet, with its listeners.
func gateway(r *report) Result {
	result := cmp.Or(gatewayFault(r), r.await("Accepted", "Programmed"))
	for _, item := range r.status.Get("listeners").Array() {
		if listener := r.part(item); len(listener.conditions) > 0 {
			result = worse(result, "Listener "+item.Get("name").Str, gatewayPart(listener))
		}
	}
	accepted := r.current("Accepted")
	if accepted.reason == "ListenersNotValid" && result.Status != Degraded {
		return accepted.gives(Degraded)
	}
	return result
}

// gatewayFault does not count a Programmed that is false only for want of an address or of Pods, as at every start.
func gatewayFault(r *report) Result {
	return cmp.Or(
		r.ifBroken("Accepted", "ResolvedRefs"),
		r.ifTrue(Degraded, "Conflicted", "PartiallyInvalid"),
		r.ifReason(Degraded, "Programmed", soundsFailed),
		r.ifReason(Degraded, "Programmed", oneOf("AddressNotUsable")),
	)
}

// gatewayPart judges a listener, or what one parent says of a route. Implementations differ in which conditions they set.
func gatewayPart(part *report) Result {
	wanted := part.present("Accepted", "ResolvedRefs", "Programmed")
	if len(wanted) == 0 {
		wanted = []string{"Accepted"}
	}
	return cmp.Or(gatewayFault(part), part.await(wanted...))
}

func route(r *report) Result {
	parents, wanted := r.status.Get("parents").Array(), r.spec.Get("parentRefs").Array()
	if len(parents) == 0 && len(wanted) == 0 && r.spec.Get("rules").Exists() {
		return Result{} // It asks for no parent, so none will answer.
	}
	result := cmp.Or(attachments(r, parents, "parentRef"), Result{Progressing, "Waiting for a parent to accept the route"})
	answered := map[string]bool{}
	for _, parent := range parents {
		answered[parent.Get("parentRef.name").Str] = true
	}
	for _, parent := range wanted {
		if name := parent.Get("name").Str; !answered[name] {
			result = worse(result, "Parent "+name, Result{Progressing, "it has not reported on the route"})
		}
	}
	return result
}

// gatewayPolicy has no health until a Gateway uses it, which may be never.
func gatewayPolicy(r *report) Result {
	ancestors := r.status.Get("ancestors").Array()
	return cmp.Or(attachments(r, ancestors, "ancestorRef"), when(len(ancestors) > 0, unobserved(r.generation)))
}

// attachments gives the worst of what the parents say. It skips outdated entries, which
// former parents leave behind, and those in which a policy controller only notes its effect.
func attachments(r *report, parents []gjson.Result, reference string) Result {
	var result Result
	for _, item := range parents {
		parent := r.part(item)
		standard := parent.present("Accepted", "ResolvedRefs", "Programmed")
		if !slices.ContainsFunc(standard, func(name string) bool { return parent.current(name).exists() }) {
			continue
		}
		verdict := cmp.Or(gatewayFault(parent), when(!parent.condition("Accepted").exists(), parent.await("Accepted")), gatewayPart(parent))
		result = worse(result, "Parent "+item.Get(reference+".name").Str, verdict)
	}
	return result
}

// worse returns the verdict on a part, under its name, if that is worse than the result so far.
func worse(result Result, name string, part Result) Result {
	switch {
	case part.Status <= result.Status:
		return result
	case part.Status == Healthy:
		return Result{Status: Healthy}
	}
	return Result{part.Status, display.Sentence(name, part.Message)}
}
