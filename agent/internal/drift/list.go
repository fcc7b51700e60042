package drift

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The search that lines up lists with no key is quadratic, so it is bounded for each list and each object.
const (
	maxSearched    = 100
	maxSearchSteps = 200_000
)

func (c *comparison) list(p *place) {
	want, _ := p.want.([]any)
	have, _ := p.have.([]any)
	if c.trial {
		c.searchSteps -= len(want) + len(have)
	}
	if !slices.ContainsFunc(want, isContainer) && !slices.ContainsFunc(have, isContainer) {
		if !c.sameScalars(p, want, have) {
			c.report(p, changed)
		}
		return
	}
	key := listKey(p, want, have)
	if key == "" {
		c.items(p, key, c.pairByContent(p, want, have))
		return
	}
	partners := pairByKey(want, have, key)
	c.items(p, key, partners)
	// Init containers run in their order.
	if p.name == "initContainers" && !slices.IsSorted(slices.DeleteFunc(partners, func(j int) bool { return j < 0 })) {
		order := *p
		order.want, order.have = identities(want, key), identities(have, key)
		c.report(&order, changed)
	}
}

// sameScalars compares lists such as args, which mean something only as a whole.
func (c *comparison) sameScalars(p *place, want, have []any) bool {
	switch {
	case p.name == "finalizers": // controllers add their own
		return sets.New(have...).HasAll(want...)
	case p.schema.isSet():
		return sets.New(have...).Equal(sets.New(want...))
	case p.id == "ServiceSpec.ipFamilies" || p.id == "ServiceSpec.clusterIPs": // a dual-stack cluster adds the second
		have = have[:min(len(have), len(want))]
	}
	return slices.EqualFunc(want, have, func(a, b any) bool { return c.sameScalar(p.item(a, b)) })
}

// items compares each target item with its partner, an index into the live list or -1.
func (c *comparison) items(p *place, key string, partners []int) {
	want, _ := p.want.([]any)
	have, _ := p.have.([]any)
	paired := make([]bool, len(have))
	for i, j := range partners {
		item := p.item(want[i], nil)
		item.listKey, item.index = key, i
		if j < 0 {
			c.report(item, missing)
			continue
		}
		item.have, paired[j] = have[j], true
		c.value(item)
	}
	for j, value := range have {
		if paired[j] {
			continue
		}
		item := p.item(nil, value)
		item.listKey, item.index = key, j
		if !c.injected(item) {
			c.report(item, extra)
		}
	}
}

// listKey returns the field that identifies every item, or "".
func listKey(p *place, want, have []any) string {
	key := p.mergeKey
	if p.goType == nil {
		key = p.schema.listKey()
	}
	lacksKey := func(item any) bool { return text(at(item, key)) == "" }
	if slices.ContainsFunc(want, lacksKey) || slices.ContainsFunc(have, lacksKey) {
		return ""
	}
	return key
}

func identity(item any, key string) string {
	id := text(at(item, key))
	// One port number can be listed once for each protocol.
	protocol := text(at(item, "protocol"))
	if (key == "port" || key == "containerPort") && protocol != "" && protocol != "TCP" {
		id += "/" + protocol
	}
	if quoted := strconv.Quote(id); len(quoted) != len(id)+2 || strings.ContainsAny(id, "[] ") {
		return quoted
	}
	return id
}

func identities(items []any, key string) []any {
	ids := make([]any, len(items))
	for i, item := range items {
		ids[i] = at(item, key)
	}
	return ids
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

// pairByContent pairs by position. Where the lengths differ it first pairs equal items, so that one
// insertion does not make all that follow look changed. So it does where the order means nothing.
func (c *comparison) pairByContent(p *place, want, have []any) []int {
	partners, taken := slices.Repeat([]int{-1}, len(want)), make([]bool, len(have))
	mayHaveMoved := len(want) != len(have) || p.schema.isSet()
	if mayHaveMoved && !c.trial && max(len(want), len(have)) <= maxSearched {
		item := p.item(nil, nil)
		for i := range want {
			for j := 0; j < len(have) && partners[i] < 0 && c.searchSteps > 0; j++ {
				if !taken[j] && c.agree(item, want[i], have[j]) {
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
