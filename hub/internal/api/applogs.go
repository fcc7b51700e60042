package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/hub/internal/access"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxFollowedLogs bounds the running containers that one request follows, and concurrentLogs the other logs that it reads at once.
	maxFollowedLogs, concurrentLogs = 200, 16
	// podsInterval is how often new Pods and restarts are looked for.
	podsInterval = 2 * time.Second
	// logRetryInterval is how long a log that failed is left alone.
	logRetryInterval = 15 * time.Second
)

// appLogs finds the containers of some apps, and reads each one's log. One goroutine owns it.
type appLogs struct {
	*call
	request   *protocol.LogsRequest
	send      func(*protocol.LogBatch)
	startedAt time.Time
	// pods is by cluster and UID.
	pods map[string]map[string]*loggedPod
	// late means that the Pods which are found from now on were not there at the start.
	late bool
	// said has the caveats that the client has been told.
	said map[string]bool

	ended              chan *containerLog
	following, reading int
	// worked means that some log has been opened, and failure is that of another.
	worked  bool
	failure error
}

type loggedPod struct {
	version string
	logs    []*containerLog
}

type containerLog struct {
	state  *peer.Container
	reader *logReader
	// run is the one that has been read, or is being.
	run    string
	active bool
	err    error
	// retryAt is when to open again a log that ended while its container seemed to run.
	retryAt time.Time
}

func readAppLogs(ctx context.Context, c *call, r *protocol.LogsRequest, send func(*protocol.LogBatch)) error {
	own := *c // its scope is renewed
	a := &appLogs{
		call: &own, request: r, send: send, startedAt: time.Now(),
		pods: map[string]map[string]*loggedPod{}, said: map[string]bool{}, ended: make(chan *containerLog),
	}
	caveats, err := a.findPods(ctx)
	if err != nil {
		return err
	}
	if err := a.checkStart(ctx, caveats); err != nil {
		return err
	}
	a.say(caveats)
	send(&protocol.LogBatch{})
	a.late = true
	ticks := time.Tick(podsInterval)
	for {
		a.startDue(ctx)
		if idle := a.following+a.reading == 0; idle && !a.worked && a.failure != nil {
			return a.failure
		} else if idle && !r.Follow {
			return nil
		}
		select {
		case log := <-a.ended:
			a.finish(log)
		case <-ticks:
			if err := a.lookAgain(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (a *appLogs) lookAgain(ctx context.Context) error {
	if !a.request.Follow {
		return nil
	}
	if err := someClusters(ctx, a.call, a.request); err != nil {
		return err
	}
	caveats, err := a.findPods(ctx)
	switch status.Code(err) {
	case codes.OK:
		a.say(caveats)
	case codes.NotFound, codes.Unavailable, codes.ResourceExhausted:
		a.warn("new Pods cannot be found: %s", status.Convert(err).Message())
	default:
		return err
	}
	return nil
}

// findPods brings pods up to date, and returns what it could not see.
func (a *appLogs) findPods(ctx context.Context) (*protocol.LogBatch, error) {
	ctx, release := budget.Part(ctx)
	defer release()
	found, err := a.placeApps(ctx, selectionOf(a.request), a.request.Except)
	if err != nil {
		return nil, err
	}
	clusters, denied, err := a.withRight(ctx, access.ReadLogs, found.clusters)
	if err != nil {
		return nil, err
	}
	answers, sources, err := gather[*peer.Pods](ctx, a.call, clusters, "ListPods", func(cluster string) proto.Message {
		request := &peer.PodsRequest{Apps: found.apps[cluster], Known: map[string]string{}}
		for uid, pod := range a.pods[cluster] {
			request.Known[uid] = pod.version
		}
		return request
	})
	if err != nil {
		return nil, err
	}
	caveats := &protocol.LogBatch{
		Missing:    slices.Concat(found.unplaced, found.unseen, sources.Missing, denied),
		Incomplete: slices.Concat(sources.Incomplete, a.partly),
	}
	maps.DeleteFunc(a.pods, func(cluster string, _ map[string]*loggedPod) bool { return registry.Find(clusters, cluster) == nil })
	for cluster, answer := range answers {
		a.update(cluster, answer.Items)
	}
	return caveats, nil
}

func (a *appLogs) update(cluster string, pods []*peer.Pod) {
	before, now := a.pods[cluster], make(map[string]*loggedPod, len(pods))
	a.pods[cluster] = now
	for _, pod := range pods {
		known := before[pod.Uid]
		if known == nil {
			known = &loggedPod{}
		}
		known.version, now[pod.Uid] = pod.ResourceVersion, known
		for _, state := range pod.Containers {
			if i := slices.IndexFunc(known.logs, func(l *containerLog) bool { return l.state.Name == state.Name }); i >= 0 {
				known.logs[i].state = state
			} else if a.request.Container == "" || a.request.Container == state.Name {
				known.logs = append(known.logs, &containerLog{state: state, reader: a.newReader(cluster, pod, state)})
			}
		}
	}
	if len(pods) > peer.MaxLogs && a.late {
		a.warn("cluster %s has more than the limit of %d Pods, and the rest are left out", cluster, peer.MaxLogs)
	}
}

func (a *appLogs) newReader(cluster string, pod *peer.Pod, state *peer.Container) *logReader {
	r := a.request
	request := &peer.LogRequest{
		Cluster: cluster, Namespace: pod.Namespace, Pod: pod.Name, Container: state.Name,
		Previous: r.Previous, Since: r.Since, Tail: r.Tail,
	}
	// All that a new container writes is news, whatever the tail.
	if a.late || state.Run == "" {
		request.Since, request.Tail = a.startedAt.Format(time.RFC3339), nil
	}
	return &logReader{request: request}
}

func (a *appLogs) logs(visit func(*containerLog) bool) {
	for _, pods := range a.pods {
		for _, pod := range pods {
			for _, log := range pod.logs {
				if !visit(log) {
					return
				}
			}
		}
	}
}

func (a *appLogs) hasLog(log *containerLog) bool {
	return log.state.Run != "" && (log.state.HasPrevious || !a.request.Previous)
}

// checkStart refuses a request that would read too much, or nothing.
func (a *appLogs) checkStart(ctx context.Context, caveats *protocol.LogBatch) error {
	pods, containers, readable, running := 0, 0, 0, 0
	for _, inCluster := range a.pods {
		pods += len(inCluster)
	}
	for log := range a.logs {
		containers++
		if a.hasLog(log) {
			readable++
		}
		if log.state.Running {
			running++
		}
	}
	switch r := a.request; {
	case max(pods, readable) > peer.MaxLogs:
		return budget.TooLarge("there are more than the limit of %d Pods or containers; name clusters or a container", peer.MaxLogs)
	case r.Follow && running > maxFollowedLogs:
		return budget.TooLarge("%d containers run, and at most %d can be followed; name clusters or a container, or do not follow",
			running, maxFollowedLogs)
	case len(a.pods) == 0 && len(caveats.Missing) > 0:
		return status.Errorf(codes.Unavailable, "cluster %s cannot answer: %s", caveats.Missing[0].Cluster, caveats.Missing[0].Reason)
	case pods == 0 && len(a.partly) > 0:
		return a.refuse(ctx, access.ReadLogs, a.partly[0].Cluster)
	case pods > 0 && containers == 0:
		return status.Errorf(codes.NotFound, "none of the app's %d Pods has a container %q; leave it out to see all", pods, r.Container)
	case readable == 0 && r.Previous:
		caveats.Warnings = append(caveats.Warnings, "no container has restarted, so there is no previous log")
	case readable == 0:
		caveats.Warnings = append(caveats.Warnings, "no container has started yet, so there is no log")
	}
	return nil
}

// startDue opens the logs that have something new, as far as the limits allow.
func (a *appLogs) startDue(ctx context.Context) {
	for log := range a.logs {
		follow := a.request.Follow && log.state.Running
		if log.active || !a.hasLog(log) || (log.run == log.state.Run && (!follow || time.Now().Before(log.retryAt))) {
			continue
		}
		switch {
		case follow && a.following == maxFollowedLogs:
			a.warn("the limit of %d followed containers is reached, so new ones wait; name clusters or a container", maxFollowedLogs)
			continue
		case follow:
			a.following++
		case a.reading == concurrentLogs:
			continue
		default:
			a.reading++
		}
		log.active, log.run, log.reader.request.Follow = true, log.state.Run, follow
		via := a.Router
		go func() {
			log.err = log.reader.read(ctx, via, a.send)
			pause.Send(ctx, a.ended, log)
		}()
	}
}

func (a *appLogs) finish(log *containerLog) {
	r := log.reader.request
	if r.Follow {
		a.following--
	} else {
		a.reading--
	}
	log.active, log.retryAt, a.worked = false, time.Now().Add(podsInterval), a.worked || log.reader.opened()
	// A Pod that is deleted is gone a moment before its log is known to have ended.
	if log.err != nil && (status.Code(log.err) != codes.NotFound || !log.reader.opened()) {
		log.retryAt, a.failure = time.Now().Add(logRetryInterval), log.err
		a.warn("the log of %s %s/%s %s cannot be read: %s", r.Cluster, r.Namespace, r.Pod, r.Container, status.Convert(log.err).Message())
	}
}

func (a *appLogs) warn(format string, args ...any) {
	a.say(&protocol.LogBatch{Warnings: []string{fmt.Sprintf(format, args...)}})
}

// say tells the client of each caveat once.
func (a *appLogs) say(caveats *protocol.LogBatch) {
	if len(a.said) > 4*peer.MaxLogs {
		clear(a.said)
	}
	known := func(text string) bool {
		defer func() { a.said[text] = true }()
		return a.said[text]
	}
	knownCluster := func(m *protocol.MissingCluster) bool { return known(m.Cluster + ": " + m.Reason) }
	caveats.Warnings = slices.DeleteFunc(caveats.Warnings, known)
	caveats.Missing = slices.DeleteFunc(caveats.Missing, knownCluster)
	caveats.Incomplete = slices.DeleteFunc(caveats.Incomplete, knownCluster)
	if len(caveats.Warnings)+len(caveats.Missing)+len(caveats.Incomplete) > 0 {
		a.send(caveats)
	}
}
