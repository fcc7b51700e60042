package health

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/internal/glob"
)

// Script is a Lua check from the settings.
type Script struct {
	// Key is group/Kind, a bare Kind for the core group, or a glob over those.
	Key    string
	Source string
	// OpenLibs adds the string and math libraries and the global os.
	OpenLibs bool
}

// Checks chooses the check for each kind. It is safe for concurrent use.
type Checks struct {
	custom   []customScript // the most specific key first
	folder   *Folder
	extended bool
	resolved sync.Map // schema.GroupVersionKind to *Check
}

type customScript struct {
	key     string
	pattern glob.Pattern
	program *program
}

// NewChecks combines scripts from the settings, an optional folder and the
// built-in checks. Without extended, the built-in checks are only those of Argo CD,
// with its messages, and there is no general rule. Each script is compiled once, on first use.
func NewChecks(custom []Script, folder *Folder, extended bool) *Checks {
	c := &Checks{folder: folder, extended: extended}
	for _, s := range custom {
		if strings.TrimSpace(s.Source) != "" {
			c.custom = append(c.custom, customScript{s.Key, glob.Compile(s.Key), newProgram(s.Source, s.OpenLibs)})
		}
	}
	literal := func(s customScript) int { return len(s.key) - strings.Count(s.key, "*") }
	slices.SortStableFunc(c.custom, func(a, b customScript) int {
		return cmp.Or(literal(b)-literal(a), strings.Compare(a.key, b.key))
	})
	return c
}

// For returns the check for a kind. It is never nil.
func (c *Checks) For(gvk schema.GroupVersionKind) *Check {
	check, ok := c.resolved.Load(gvk)
	if !ok {
		check, _ = c.resolved.LoadOrStore(gvk, c.resolve(gvk))
	}
	return check.(*Check)
}

func (c *Checks) resolve(gvk schema.GroupVersionKind) *Check {
	if p := c.script(lookupKey(gvk)); p != nil {
		script := newRunner(p)
		return &Check{rule: script.run, script: script}
	}
	check := &Check{rule: argoRule(gvk), extended: c.extended}
	if isStatusless(gvk.GroupKind()) {
		return check
	}
	if own := extendedRule(gvk); own != nil && c.extended {
		check.rule = own
	}
	check.unchecked = check.rule == nil && isCustom(gvk.Group)
	if check.unchecked && c.extended {
		check.rule = onReport(general)
	}
	return check
}

func (c *Checks) script(key string) *program {
	for _, s := range c.custom {
		if s.key == key {
			return s.program
		}
	}
	for _, s := range c.custom {
		if s.pattern.Match(key) {
			return s.program
		}
	}
	return c.folder.script(key)
}

func lookupKey(gvk schema.GroupVersionKind) string {
	if gvk.Group == "" {
		return gvk.Kind
	}
	return gvk.Group + "/" + gvk.Kind
}

// Check judges objects of one kind. It is safe for concurrent use.
type Check struct {
	rule      rule    // nil where only the deletion rule applies
	script    *runner // nil unless a script decides
	extended  bool
	unchecked bool
}

// Judges reports whether objects of the kind can have a health, by a script, a
// built-in check or the general rule. The deletion rule does not count.
func (c *Check) Judges() bool { return c != nil && c.rule != nil }

// Unchecked reports whether the kind is a custom one that may have a status, yet
// has no script and no check of its own. At most the general rule looks at it.
func (c *Check) Unchecked() bool { return c != nil && c.unchecked }

// Typed applies the built-in check to a k8s.io/api object of the kind. It does not apply the deletion rule.
func (c *Check) Typed(obj runtime.Object) Result {
	if c.extended {
		return typedExtended(obj)
	}
	return Typed(obj)
}

// Scripted reports whether a Lua script decides.
func (c *Check) Scripted() bool { return c.script != nil }

// Postponed reports whether a result stands in for a verdict that a script had no time to make.
func Postponed(result Result) bool {
	return result.Status == Unknown && result.Message == errPostponed.Error()
}

// CanRetry reports whether a script decides and has its full limits, so that a postponed object can be judged.
func (c *Check) CanRetry() bool { return c.script != nil && c.script.allowance() == maxSteps }

// JSON makes the whole decision for one object. It does not retain manifest.
func (c *Check) JSON(manifest []byte) Result {
	text := unsafe.String(unsafe.SliceData(manifest), len(manifest))
	if result, decided := deletionIn(text); decided || c.rule == nil {
		return result
	}
	result := c.rule(text)
	result.Message = strings.Clone(result.Message)
	return result
}

func deletionIn(manifest string) (Result, bool) {
	if !strings.Contains(manifest, "deletionTimestamp") || gjson.Get(manifest, "metadata.deletionTimestamp").Str == "" {
		return Result{}, false
	}
	var finalizers []string
	for _, finalizer := range gjson.Get(manifest, "metadata.finalizers").Array() {
		finalizers = append(finalizers, finalizer.Str)
	}
	return Deletion(true, finalizers)
}
