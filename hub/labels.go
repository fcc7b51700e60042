package hub

import (
	"context"
	"time"

	"github.com/shoal-fleet/shoal/hub/internal/fleet"
	"github.com/shoal-fleet/shoal/internal/member"
	"github.com/shoal-fleet/shoal/internal/pause"
)

const (
	versionLabel  = "argocd.argoproj.io/kubernetes-version"
	labelInterval = 2 * time.Second
	// labelRetry is long, because the usual failure is that the hub may not write Secrets.
	labelRetry = 5 * time.Minute
)

// keepVersionLabels labels the clusters that ask with their Kubernetes version.
// Every hub does so; the write is the same from each.
func keepVersionLabels(ctx context.Context, m *member.Member, agents *fleet.Fleet) {
	failedAt := map[string]time.Time{}
	for pause.For(ctx, labelInterval) {
		state, stillFailing := agents.Registrations(), map[string]time.Time{}
		for _, c := range state.Clusters {
			if time.Since(failedAt[c.ID]) < labelRetry {
				stillFailing[c.ID] = failedAt[c.ID]
				continue
			} else if !c.AutoLabel || state.Stale {
				continue
			}
			version := agents.Describe(state, c)[0].Info.ServerVersion
			if version == "" || c.Labels[versionLabel] == version {
				continue
			}
			if err := m.Source.Writer().SetVersionLabel(ctx, c, version); err != nil && ctx.Err() == nil {
				m.Log.WithField("cluster", c.ID).WithError(err).Warn("cannot set the Kubernetes version label")
				stillFailing[c.ID] = time.Now()
			}
		}
		failedAt = stillFailing
	}
}
