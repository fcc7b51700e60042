package drift

import (
	"slices"
	"strconv"
	"strings"
)

// maxSearched bounds the quadratic search that lines up lists with no key.
const maxSearched = 100

func (c *comparison) list(path string, want, have []any, s shape) {
	item := s.item()
	if key := listKey(want, have, s); key != "" {
		c.pairs(path, want, have, item, pairByKey(want, have, key), func(value any, _ int) string {
			return key + "=" + identity(value, key)
		})
		return
	}
	if len(want)+len(have) > 0 && !slices.ContainsFunc(slices.Concat(want, have), isContainer) {
		c.scalars(path, want, have, s)
		return
	}
	c.pairs(path, want, have, item, c.pairByContent(want, have, item), func(_ any, i int) string { return strconv.Itoa(i) })
}

func isContainer(value any) bool {
	switch value.(type) {
	case object, []any:
		return true
	}
	return false
}

// scalars compares lists such as args, which mean something only as a whole.
func (c *comparison) scalars(path string, want, have []any, s shape) {
	same := slices.EqualFunc(want, have, s.item().sameScalar)
	if s.name == "finalizers" { // controllers add their own
		same = !slices.ContainsFunc(want, func(name any) bool { return !slices.Contains(have, name) })
	}
	if !same {
		c.report(path, changed, want, have)
	}
}

// pairs compares each target item with its partner, an index into have or -1.
func (c *comparison) pairs(path string, want, have []any, item shape, partners []int, label func(any, int) string) {
	paired := make([]bool, len(have))
	for i, j := range partners {
		if at := path + "[" + label(want[i], i) + "]"; j < 0 {
			c.report(at, missing, want[i], nil)
		} else {
			paired[j] = true
			c.value(at, want[i], have[j], item)
		}
	}
	for j, value := range have {
		if !paired[j] && !injected(c.kind, item.name, value) {
			c.report(path+"["+label(value, j)+"]", extra, nil, value)
		}
	}
}

// listKey returns the field that identifies every item, or "".
func listKey(want, have []any, s shape) string {
	key := s.mergeKey
	if s.goType == nil {
		key = "name"
	}
	for _, item := range slices.Concat(want, have) {
		if fields, _ := item.(object); text(fields[key]) == "" {
			return ""
		}
	}
	return key
}

func identity(item any, key string) string {
	fields, _ := item.(object)
	id := text(fields[key])
	// One port number can be listed once for each protocol.
	if protocol := text(fields["protocol"]); (key == "port" || key == "containerPort") && protocol != "" && protocol != "TCP" {
		id += "/" + protocol
	}
	if quoted := strconv.Quote(id); len(quoted) != len(id)+2 || strings.ContainsAny(id, "[] ") {
		return quoted
	}
	return id
}

func pairByKey(want, have []any, key string) []int {
	waiting := map[string][]int{}
	for j, item := range have {
		id := identity(item, key)
		waiting[id] = append(waiting[id], j)
	}
	partners := slices.Repeat([]int{-1}, len(want))
	for i, item := range want {
		if id := identity(item, key); len(waiting[id]) > 0 {
			partners[i], waiting[id] = waiting[id][0], waiting[id][1:]
		}
	}
	return partners
}

// pairByContent pairs by position. Where the lengths differ it first pairs equal
// items, so that one insertion does not make all that follow look changed.
func (c *comparison) pairByContent(want, have []any, item shape) []int {
	partners, taken := slices.Repeat([]int{-1}, len(want)), make([]bool, len(have))
	if len(want) != len(have) && max(len(want), len(have)) <= maxSearched {
		for i := range want {
			for j := 0; j < len(have) && partners[i] < 0; j++ {
				if !taken[j] && c.agree(want[i], have[j], item) {
					partners[i], taken[j] = j, true
				}
			}
		}
	}
	next := 0
	for i := range partners {
		for ; partners[i] < 0 && next < len(have); next++ {
			if !taken[next] {
				partners[i] = next
			}
		}
	}
	return partners
}

func (c *comparison) agree(want, have any, s shape) bool {
	trial := comparison{kind: c.kind}
	trial.value("", want, have, s)
	return len(trial.found) == 0
}
