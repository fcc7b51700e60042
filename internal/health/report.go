package health

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// report is what a controller has written about an object, or about one part of
// it such as a listener. Its steps return the zero Result when they have no verdict.
type report struct {
	metadata, spec, status gjson.Result
	generation             int64
	conditions             []condition
}

// condition is one entry of status.conditions. The zero value stands for one that is absent.
type condition struct {
	name, status, reason, message, severity string
	since                                   time.Time
	observed                                int64
}

func newReport(manifest string) *report {
	r := &report{}
	gjson.Parse(manifest).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "metadata":
			r.metadata = value
		case "spec":
			r.spec = value
		case "status":
			r.status = value
		}
		return true
	})
	r.generation = r.metadata.Get("generation").Int()
	r.conditions = conditionsIn(r.status)
	return r
}

// part returns the report of an item of the status that has conditions of its own.
func (r *report) part(status gjson.Result) *report {
	return &report{status: status, generation: r.generation, conditions: conditionsIn(status)}
}

func conditionsIn(status gjson.Result) []condition {
	var conditions []condition
	for _, item := range status.Get("conditions").Array() {
		observed, _ := generationIn(item.Get("observedGeneration"))
		conditions = append(conditions, condition{
			name:     item.Get("type").Str,
			status:   strings.ToLower(item.Get("status").String()),
			reason:   item.Get("reason").Str,
			message:  item.Get("message").Str,
			severity: item.Get("severity").Str,
			since:    item.Get("lastTransitionTime").Time(),
			observed: observed,
		})
	}
	return conditions
}

// generationIn reads a number, or one written as text. A hash is no generation.
func generationIn(field gjson.Result) (int64, bool) {
	generation, err := strconv.ParseInt(field.String(), 10, 64)
	if err != nil {
		return 0, false
	}
	return generation, true
}

func (c condition) exists() bool  { return c.name != "" }
func (c condition) isTrue() bool  { return c.status == "true" }
func (c condition) isFalse() bool { return c.status == "false" }

func (c condition) explained() bool { return c.reason != "" || c.message != "" }

// gives explains a status in the condition's words.
func (c condition) gives(status Status) Result {
	if status == Healthy {
		return Result{Healthy, c.message}
	}
	return Result{status, cmp.Or(c.message, c.reason, c.name+" is "+cmp.Or(c.status, "reported"))}
}

// condition returns the last of a type, since some controllers append where they should replace.
func (r *report) condition(name string) condition {
	for i := len(r.conditions) - 1; i >= 0; i-- {
		if r.conditions[i].name == name {
			return r.conditions[i]
		}
	}
	return condition{}
}

// current is like condition, but leaves out one that is about an earlier generation.
func (r *report) current(name string) condition {
	if c := r.condition(name); !r.outdated(c) {
		return c
	}
	return condition{}
}

// behind reports whether the status as a whole is about an earlier generation.
func (r *report) behind() bool {
	observed, known := generationIn(r.status.Get("observedGeneration"))
	return known && observed < r.generation
}

// outdated believes a condition's own generation over that of the status, which
// some controllers advance only on success.
func (r *report) outdated(c condition) bool {
	if c.observed > 0 {
		return c.observed < r.generation
	}
	return c.exists() && r.generation > 1 && r.behind()
}

// ifAny gives status if one of the named conditions is current and passes a test.
func (r *report) ifAny(status Status, names []string, test func(condition) bool) Result {
	for _, name := range names {
		if c := r.current(name); test(c) {
			return c.gives(status)
		}
	}
	return Result{}
}

// ifTrue gives status if one of the named conditions is current and true.
func (r *report) ifTrue(status Status, names ...string) Result {
	return r.ifAny(status, names, condition.isTrue)
}

// ifFalse gives status if one of the named conditions is current and false.
func (r *report) ifFalse(status Status, names ...string) Result {
	return r.ifAny(status, names, condition.isFalse)
}

// ifReason gives status if the condition is current, is not true, and has a reason that matches.
func (r *report) ifReason(status Status, name string, matches func(reason string) bool) Result {
	if c := r.current(name); c.exists() && !c.isTrue() && matches(c.reason) {
		return c.gives(status)
	}
	return Result{}
}

// ifBroken is Degraded if a named condition is current and false, unless it says that work is under way.
func (r *report) ifBroken(names ...string) Result {
	return r.ifAny(Degraded, names, func(c condition) bool { return c.isFalse() && !soundsBusy(c.reason) })
}

// ifUnobserved is Progressing if the status, or a named condition, is about an earlier generation.
func (r *report) ifUnobserved(names ...string) Result {
	outdated := r.behind()
	for _, name := range names {
		outdated = outdated || r.outdated(r.condition(name))
	}
	if outdated {
		return unobserved(r.generation)
	}
	return Result{}
}

func unobserved(generation int64) Result {
	return progressing("Waiting for the controller to observe generation %d", generation)
}

// ifPaused is Suspended if one of the named fields of the spec is true.
func (r *report) ifPaused(fields ...string) Result {
	for _, field := range fields {
		if r.spec.Get(field).Type == gjson.True {
			return Result{Suspended, "spec." + field + " is true"}
		}
	}
	return Result{}
}

// await always decides: Healthy once all the named conditions are current and true, and Progressing until then.
func (r *report) await(names ...string) Result {
	if result := r.ifUnobserved(names...); result.Status != None {
		return result
	}
	for _, name := range names {
		switch c := r.condition(name); {
		case !c.exists():
			return Result{Progressing, "Waiting for the controller to report " + name}
		case !c.isTrue():
			return c.gives(Progressing)
		}
	}
	return r.condition(names[0]).gives(Healthy)
}

// present returns those of the named conditions that the report has.
func (r *report) present(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !r.condition(name).exists() })
}

func (r *report) annotation(key string) gjson.Result {
	return r.metadata.Get("annotations." + gjson.Escape(key))
}

// text returns a field of the status, or "" if it is not a string.
func (r *report) text(path string) string { return r.status.Get(path).Str }

// when is a step that gives result only if a test holds.
func when(test bool, result Result) Result {
	if test {
		return result
	}
	return Result{}
}
