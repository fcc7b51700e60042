package cli

import (
	"errors"
	"fmt"

	"github.com/shoal-fleet/shoal/protocol"
)

var (
	errStrict   = errors.New("the answer is not whole and current, and --strict is given; see the warnings")
	errNoAnswer = errors.New("none of the selected clusters could answer; see `shoal clusters`")
)

// caveatLog warns of what an answer lacks, and remembers it for --strict.
type caveatLog struct {
	notes *notifier
	// partial means that the answer lacks something, which is an error if strict is set.
	strict, partial bool
}

// selection is an answer from some clusters.
type selection interface {
	GetMissing() []*protocol.MissingCluster
	GetIncomplete() []*protocol.MissingCluster
	GetWarnings() []string
	GetSelectedClusters() uint32
}

// warnOf says all that is wrong with an answer. It is an error if no cluster gave one.
func (c *caveatLog) warnOf(answer selection) error {
	c.warnAll(answer.GetMissing(), answer.GetIncomplete(), answer.GetWarnings())
	if selected := int(answer.GetSelectedClusters()); selected > 0 && len(answer.GetMissing()) >= selected {
		return errNoAnswer
	}
	return nil
}

func (c *caveatLog) warnAll(missing, incomplete []*protocol.MissingCluster, warnings []string) {
	c.warnMissing(missing)
	c.warnIncomplete(incomplete)
	for _, warning := range warnings {
		c.add("%s", warning)
	}
}

// add gives a warning that --strict makes an error of.
func (c *caveatLog) add(format string, args ...any) {
	c.partial = true
	c.notes.warn(format, args...)
}

func (c *caveatLog) checkStrict() error {
	if c.strict && c.partial {
		return errStrict
	}
	return nil
}

func (c *caveatLog) warnMissing(missing []*protocol.MissingCluster) {
	c.partial = c.partial || len(missing) > 0
	warnEach(c.notes, missing, func(m *protocol.MissingCluster) string {
		return fmt.Sprintf("cluster %s is missing from this answer: %s", m.Cluster, m.Reason)
	})
}

func (c *caveatLog) warnIncomplete(incomplete []*protocol.MissingCluster) {
	c.partial = c.partial || len(incomplete) > 0
	warnEach(c.notes, incomplete, func(m *protocol.MissingCluster) string {
		return fmt.Sprintf("the answer of cluster %s may be incomplete: %s", m.Cluster, m.Reason)
	})
}

func (c *caveatLog) warnOfCluster(cluster string, freshness *protocol.Freshness, problems []*protocol.Problem) {
	if freshness.GetStale() {
		c.add("the data of cluster %s is %s", cluster, freshnessText(freshness))
	}
	c.partial = c.partial || len(problems) > 0
	warnEach(c.notes, problems, func(p *protocol.Problem) string {
		return fmt.Sprintf("cluster %s: cannot read %s: %s", cluster, problemScope(p), p.Message)
	})
}

// printNone does not claim that nothing matches where not everything was looked at.
func (c *caveatLog) printNone(what string, answer selection) {
	switch unseen := len(answer.GetMissing()); {
	case len(answer.GetWarnings()) > 0, unseen > 0 && unseen >= int(answer.GetSelectedClusters()):
	case unseen+len(answer.GetIncomplete()) > 0:
		c.notes.Linef("No %s matches, in what could be read.", what)
	default:
		c.notes.Linef("No %s matches.", what)
	}
}
