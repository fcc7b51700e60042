package fault

import (
	"math/rand/v2"
	"slices"
	"sync"
)

// Rule applies an action to some requests.
type Rule struct {
	Match
	// Skip lets this many matching requests pass first.
	Skip int
	// Times ends the rule after this many hits. Zero means never.
	Times int
	// Probability is the chance that a matching request is hit. Zero means always.
	Probability float64
	Do          Action
}

// ActiveRule is a rule that was added to a proxy.
type ActiveRule struct {
	rule       Rule
	book       *ledger
	seen, hits int
}

// Hits is how often the rule has applied. Check it, to know that a fault happened.
func (a *ActiveRule) Hits() int {
	a.book.mu.Lock()
	defer a.book.mu.Unlock()
	return a.hits
}

// Remove ends the rule. Requests that it already hit are not released.
func (a *ActiveRule) Remove() {
	a.book.mu.Lock()
	defer a.book.mu.Unlock()
	a.book.rules = slices.DeleteFunc(a.book.rules, func(other *ActiveRule) bool { return other == a })
}

// ledger holds a proxy's rules and its log.
type ledger struct {
	mu     sync.Mutex
	random *rand.Rand
	rules  []*ActiveRule
	log    []Request
}

// Add adds a rule for new requests. The oldest rule that hits a request wins.
func (l *ledger) Add(rule Rule) *ActiveRule {
	l.mu.Lock()
	defer l.mu.Unlock()
	active := &ActiveRule{rule: rule, book: l}
	l.rules = append(l.rules, active)
	return active
}

// ClearRules removes every rule.
func (l *ledger) ClearRules() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rules = nil
}

// admit logs a request and returns its action, if it has one.
func (l *ledger) admit(request Request) (action Action) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.rules, func(a *ActiveRule) bool { return a.takes(request) }); i >= 0 {
		action, request.Faulted = l.rules[i].rule.Do, true
	}
	l.log = append(l.log, request)
	return action
}

func (a *ActiveRule) takes(request Request) bool {
	if !a.rule.matches(request) || (a.rule.Times > 0 && a.hits >= a.rule.Times) {
		return false
	}
	a.seen++
	if a.seen <= a.rule.Skip || (a.rule.Probability > 0 && a.book.random.Float64() >= a.rule.Probability) {
		return false
	}
	a.hits++
	return true
}

// Requests returns the matching requests since the start or ResetLog, faulted ones too.
func (l *ledger) Requests(match Match) (requests []Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, request := range l.log {
		if match.matches(request) {
			requests = append(requests, request)
		}
	}
	return requests
}

// Count is the number of matching requests.
func (l *ledger) Count(match Match) int { return len(l.Requests(match)) }

// Relists is the number of requests for which [Request.IsRelist] holds.
func (l *ledger) Relists() int { return l.Count(Match{When: Request.IsRelist}) }

// ResetLog forgets all requests, so that counts start from zero.
func (l *ledger) ResetLog() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.log = nil
}
