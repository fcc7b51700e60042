package livestate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// releaseBytes is what one release of an answer takes, built and encoded.
const releaseBytes = 512

func listReleases(ctx context.Context, c *view, r *protocol.ListReleasesRequest) (*peer.ClusterReleases, error) {
	f, err := filter.CompileReleases(r)
	if err != nil {
		return nil, invalid("%v", err)
	}
	var secrets []*store.Record
	c.g.Store().Read(func(v store.View) { secrets = slices.SortedFunc(v.AllReleases(), store.Compare) })
	if err := budget.Draw(ctx, int64(len(secrets))*releaseBytes); err != nil {
		return nil, err
	}
	answer := &peer.ClusterReleases{Counts: map[string]uint32{}}
	answer.Freshness, answer.Problems = c.trustInReleases(f.Namespace)
	for _, secret := range secrets {
		release := describeRelease(c.id, secret)
		if release.Chart == "" && f.Namespace.Match(release.Namespace) && f.Name.Match(release.Name) && len(answer.Problems) < maxProblems {
			answer.Problems = append(answer.Problems, &protocol.Problem{
				Kind: store.Secrets.Kind, Namespace: release.StorageNamespace,
				Message: fmt.Sprintf("the chart of release %s/%s cannot be read from %s", release.Namespace, release.Name, secret.Name()),
			})
		}
		switch {
		case !f.Match(release):
		case f.Counting():
			answer.Counts[f.CountedAs(release)]++
		default:
			answer.Items = append(answer.Items, release)
		}
	}
	slices.SortStableFunc(answer.Items, func(a, b *protocol.Release) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return answer, nil
}

func describeRelease(cluster string, secret *store.Record) *protocol.Release {
	r := secret.Release()
	release := &protocol.Release{
		Cluster: cluster, Namespace: cmp.Or(r.Namespace, secret.Namespace.String()), Name: r.Name, Revision: uint32(r.Revision),
		Chart: r.Chart, ChartVersion: r.ChartVersion, AppVersion: r.AppVersion, Status: r.Status,
		StorageNamespace: secret.Namespace.String(),
	}
	if r.DeployedAt != 0 {
		release.DeployedAt = timestamppb.New(time.Unix(r.DeployedAt, 0))
	}
	return release
}

// trustInReleases keeps Secrets that were not looked at from passing for "no releases".
func (c *view) trustInReleases(namespaces *filter.Text) (*protocol.Freshness, []*protocol.Problem) {
	problems := c.g.problems(c.status, func(scope store.Scope) bool {
		return scope.GroupKind == store.Secrets || scope.GroupKind == store.GroupKind{}
	})
	unwatched := func(namespace, message string) {
		problems = append(problems, &protocol.Problem{Kind: store.Secrets.Kind, Namespace: namespace, Message: message})
	}
	var trust mirror.Trust
	watched := false
	for _, feed := range c.status.Feeds {
		if feed.GroupKind == store.Secrets && !feed.Hidden {
			trust, watched = trust.Join(feed.Trust), true
		} else if feed.GroupKind == store.Secrets && feed.Namespace != "" {
			unwatched(feed.Namespace, "it may not be read in namespace "+feed.Namespace+", so the releases there are not known")
		}
	}
	if !watched {
		unwatched("", "this kind is not watched, so no Helm release is known; see the resource exclusions and the account's rights")
		trust = c.status.Overall()
	}
	for _, namespace := range namespaces.Each() {
		if limits := c.g.cluster.Namespaces; len(limits) > 0 && !slices.ContainsFunc(limits, namespace.Match) {
			unwatched("", "namespace "+namespace.String()+" is not watched")
		}
	}
	return freshness(c.status, trust), problems
}
