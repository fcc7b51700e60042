package agent

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/livestate"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/version"
)

const (
	reportInterval = 200 * time.Millisecond
	heartbeat      = 500 * time.Millisecond
	// appsPerReport keeps the first report of a large agent in pieces.
	appsPerReport = 5000
)

// reporter tells one hub what has changed since it last did.
type reporter struct {
	*agent
	stream   grpc.ServerStreamingServer[peer.AgentReport]
	header   *peer.AgentReport
	sentAt   time.Time
	reported map[string]*reported
}

type reported struct {
	// holding is encoded, since each is compared five times a second and proto.Equal is slow.
	holding     []byte
	apiVersions []string
	apps        []*livestate.AppSummary
}

func (s *service) Report(_ *peer.ReportRequest, stream grpc.ServerStreamingServer[peer.AgentReport]) error {
	r := &reporter{agent: s.agent, stream: stream, reported: map[string]*reported{}}
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		if err := r.report(); err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-s.stopping:
			return nil
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (r *reporter) report() error {
	v := r.view.Load()
	header := &peer.AgentReport{
		Name: r.Name, Fleet: r.Fleet, Version: version.String(), State: uint32(v.state), PlacementHash: v.placementHash,
		Participants: uint32(v.participants), Copies: uint32(r.cfg.copies), Capacity: r.cfg.capacity(), Warnings: v.warnings,
	}
	message, apps := proto.CloneOf(header), 0
	for id, s := range v.holdings {
		change := r.changeIn(id, s)
		if change == nil {
			continue
		}
		message.Holdings = append(message.Holdings, change)
		if apps += len(change.Apps); apps >= appsPerReport {
			if err := r.stream.Send(message); err != nil {
				return err
			}
			message, apps, r.header = proto.CloneOf(header), 0, nil
		}
	}
	for id := range r.reported {
		if _, held := v.holdings[id]; !held {
			delete(r.reported, id)
			message.Released = append(message.Released, id)
		}
	}
	if len(message.Holdings)+len(message.Released) == 0 && proto.Equal(header, r.header) && time.Since(r.sentAt) < heartbeat {
		return nil
	}
	r.header, r.sentAt, message.Complete = header, time.Now(), true
	return r.stream.Send(message)
}

// changeIn returns nil if the hub knows all there is.
func (r *reporter) changeIn(id string, s standing) *peer.Holding {
	last := r.reported[id]
	if last == nil {
		last = &reported{}
		r.reported[id] = last
	}
	var now reported
	change := s.describe()
	if change.Phase == peer.Phase_PHASE_SERVING {
		now.apps = s.cache.Apps()
	}
	if info := change.Info; info != nil {
		now.apiVersions, info.ApiVersions = info.ApiVersions, nil
	}
	now.holding, _ = proto.Marshal(change) // what cannot be encoded fails when it is sent
	sameVersions := identical(now.apiVersions, last.apiVersions)
	if sameVersions && identical(now.apps, last.apps) && bytes.Equal(now.holding, last.holding) {
		return nil
	}
	if change.ApiVersionsChanged = !sameVersions; !sameVersions && change.Info != nil {
		change.Info.ApiVersions = now.apiVersions
	}
	change.Apps, change.RemovedApps = diffApps(last.apps, now.apps)
	*last = now
	return change
}

// identical reports whether two slices are the very same.
func identical[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func diffApps(before, after []*livestate.AppSummary) (changed []*peer.AppState, removed []string) {
	if identical(before, after) {
		return nil, nil
	}
	byName := func(a, b *livestate.AppSummary) int { return strings.Compare(a.Name, b.Name) }
	for _, app := range after {
		if i, found := slices.BinarySearchFunc(before, app, byName); !found || before[i] != app {
			changed = append(changed, &peer.AppState{Name: app.Name, Health: app.Health, Images: app.Images, Stale: app.Stale})
		}
	}
	for _, app := range before {
		if _, stays := slices.BinarySearchFunc(after, app, byName); !stays {
			removed = append(removed, app.Name)
		}
	}
	return changed, removed
}
