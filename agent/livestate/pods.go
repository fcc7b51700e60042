package livestate

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/peer"
)

// listPods gives the containers of some apps' Pods, for the hub to read their logs.
func listPods(ctx context.Context, c *view, r *peer.PodsRequest) (answer *peer.Pods, err error) {
	var pods []*store.Record
	err = c.readApps(r.Apps, func(v store.View, _ string, m managed) {
		pods = append(pods, slices.DeleteFunc(m.walk(v), func(r *store.Record) bool { return r.Pod == nil })...)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(pods, store.Compare)
	pods = slices.Compact(pods)
	pods = pods[:min(len(pods), peer.MaxLogs+1)]
	if err := budget.Draw(ctx, int64(len(pods))*nodeBytes); err != nil {
		return nil, err
	}
	hidesPods := func(s store.Scope) bool { return s.GroupKind == store.Pods || s.GroupKind == store.GroupKind{} }
	answer = &peer.Pods{Freshness: freshness(c.status, trustIn(c.status, pods)), Problems: c.g.problems(c.status, hidesPods)}
	for _, record := range pods {
		pod := &peer.Pod{
			Namespace: record.Namespace.String(), Name: record.Name(), Uid: record.UID(), ResourceVersion: record.ResourceVersion(),
		}
		if r.Known[pod.Uid] != pod.ResourceVersion {
			manifest, err := c.fieldsOf(ctx, record)
			if err != nil {
				return nil, err
			}
			pod.Containers = containersOf(manifest)
		}
		answer.Items = append(answer.Items, pod)
	}
	return answer, nil
}

// fieldsOf reads an object live if the cache does not keep it. The result is empty for one that has just gone.
func (c *view) fieldsOf(ctx context.Context, r *store.Record) (gjson.Result, error) {
	live, err := c.manifestOf(ctx, r)
	if err != nil || live == nil {
		return gjson.Result{}, err
	}
	return gjson.ParseBytes(live.JSON), nil
}

func containerStatuses(pod gjson.Result) []gjson.Result {
	return slices.Concat(pod.Get("status.initContainerStatuses").Array(), pod.Get("status.containerStatuses").Array())
}

func containersOf(pod gjson.Result) (containers []*peer.Container) {
	statuses := containerStatuses(pod)
	for _, name := range slices.Concat(pod.Get("spec.initContainers.#.name").Array(), pod.Get("spec.containers.#.name").Array()) {
		container := &peer.Container{Name: store.Text(name.Str)}
		containers = append(containers, container)
		i := slices.IndexFunc(statuses, func(s gjson.Result) bool { return s.Get("name").Str == name.Str })
		if i < 0 {
			continue
		}
		container.Running = statuses[i].Get("state.running").Exists()
		container.HasPrevious = statuses[i].Get("lastState.terminated").Exists()
		if container.Running || container.HasPrevious || statuses[i].Get("state.terminated").Exists() {
			container.Run = "run " + statuses[i].Get("restartCount").Raw
		}
	}
	return containers
}
