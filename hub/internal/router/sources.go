package router

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/shoal-fleet/shoal/protocol"
)

// Sources says how true an answer that is made of several clusters' is.
type Sources struct {
	Missing, Incomplete []*protocol.MissingCluster
	// Freshness is the oldest among the clusters.
	Freshness protocol.Freshness
	// ServedBy is sorted.
	ServedBy []string
}

// Add takes in one cluster's result.
func (s *Sources) Add(cluster string, result Result) {
	if result.Err != nil {
		s.Missing = append(s.Missing, Missing(cluster, result.Err))
		return
	}
	if i, known := slices.BinarySearch(s.ServedBy, result.ServedBy); !known {
		s.ServedBy = slices.Insert(s.ServedBy, i, result.ServedBy)
	}
	var problems []*protocol.Problem
	if partial, is := result.Answer.(interface{ GetProblems() []*protocol.Problem }); is {
		problems = partial.GetProblems()
	}
	s.Incomplete = AppendIncomplete(s.Incomplete, cluster, result.Answer.GetFreshness(), problems)
	JoinFreshness(&s.Freshness, result.Answer.GetFreshness())
}

// Missing explains a cluster by its error.
func Missing(cluster string, err error) *protocol.MissingCluster {
	return &protocol.MissingCluster{Cluster: cluster, Reason: status.Convert(err).Message()}
}

// Reasons has the first reason for each cluster of a list, which is never empty.
func Reasons(list []*protocol.MissingCluster) map[string]string {
	reasons := make(map[string]string, len(list))
	for _, m := range list {
		reasons[m.Cluster] = cmp.Or(reasons[m.Cluster], m.Reason, "it did not say why")
	}
	return reasons
}

// JoinFreshness makes overall cover some more data.
func JoinFreshness(overall, more *protocol.Freshness) {
	overall.Stale = overall.Stale || more.GetStale()
	if at := more.GetConfirmedAt(); at != nil && (overall.ConfirmedAt == nil || at.AsTime().Before(overall.ConfirmedAt.AsTime())) {
		overall.ConfirmedAt = at
	}
}

// AppendIncomplete adds a cluster to a list, if its answer has problems or is stale.
func AppendIncomplete(
	list []*protocol.MissingCluster, cluster string, freshness *protocol.Freshness, problems []*protocol.Problem,
) []*protocol.MissingCluster {
	reason := "its data is stale"
	if len(problems) > 0 {
		first := problems[0]
		reason = strings.TrimPrefix(strings.Trim(first.Kind+"."+first.Group, ".")+": "+first.Message, ": ")
	} else if !freshness.GetStale() {
		return list
	}
	if len(problems) > 1 {
		reason += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return append(list, &protocol.MissingCluster{Cluster: cluster, Reason: reason})
}
