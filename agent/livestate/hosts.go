package livestate

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

// hostBuilder builds the hosts of trees. Nodes are few and are in many trees,
// so it keeps their facts unpacked.
type hostBuilder struct {
	mu    sync.Mutex
	facts map[store.List]*hostFacts
}

type hostFacts struct {
	systemInfo map[string]string
	capacities []capacity
}

type capacity struct {
	resource string
	amount   float64
}

// appLoad is what an app's Pods request on one Node: all of them, and the unfinished ones.
type appLoad struct {
	node            store.Symbol
	all, unfinished store.NodeLoad
}

func loadsOf(records []*store.Record, loads []appLoad) []appLoad {
	for _, r := range records {
		if r.Pod == nil || r.Pod.Node.IsZero() {
			continue
		}
		i, found := slices.BinarySearchFunc(loads, r.Pod.Node.String(), func(l appLoad, name string) int {
			return strings.Compare(l.node.String(), name)
		})
		if !found {
			loads = slices.Insert(loads, i, appLoad{node: r.Pod.Node})
		}
		load := &loads[i]
		load.all.CPU, load.all.Memory = load.all.CPU+r.Pod.CPU, load.all.Memory+r.Pod.Memory
		if !r.Pod.Finished() {
			load.unfinished.CPU, load.unfinished.Memory = load.unfinished.CPU+r.Pod.CPU, load.unfinished.Memory+r.Pod.Memory
		}
	}
	return loads
}

func (b *hostBuilder) build(v store.View, records []*store.Record, nodeLabels []string) []*protocol.Host {
	nodes, _ := v.Size(store.Nodes)
	if nodes == 0 {
		return nil
	}
	var few [16]appLoad
	loads := loadsOf(records, few[:0])
	hosts, built := make([]*protocol.Host, 0, len(loads)), make([]protocol.Host, len(loads))
	var infos slab[protocol.HostResourceInfo]
	var lists slab[*protocol.HostResourceInfo]
	for i, app := range loads {
		node := v.Get(store.Key{GroupKind: store.Nodes, Name: app.node.String()})
		if node == nil {
			continue
		}
		host, facts, total := &built[i], b.factsOf(node, nodes), v.NodeLoad(app.node)
		expected := len(facts.capacities) * (len(loads) - i)
		host.Name, host.SystemInfo, host.Labels = node.Name(), facts.systemInfo, pickLabels(node, nodeLabels)
		host.ResourcesInfo = lists.take(len(facts.capacities), expected)
		for j, c := range facts.capacities {
			info := &infos.take(1, expected)[0]
			info.ResourceName, info.Capacity, host.ResourcesInfo[j] = c.resource, c.amount, info
			switch c.resource {
			case "cpu":
				info.RequestedByApp, info.RequestedByNeighbors = float64(app.all.CPU), float64(total.CPU-app.unfinished.CPU)
			case "memory":
				info.RequestedByApp, info.RequestedByNeighbors = float64(app.all.Memory), float64(total.Memory-app.unfinished.Memory)
			}
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (b *hostBuilder) factsOf(node *store.Record, nodes int) *hostFacts {
	b.mu.Lock()
	defer b.mu.Unlock()
	facts := b.facts[node.Facts]
	if facts != nil {
		return facts
	}
	// Starting over is what frees the facts of Nodes that have gone.
	if b.facts == nil || len(b.facts) > 2*nodes {
		b.facts = map[store.List]*hostFacts{}
	}
	facts = &hostFacts{systemInfo: maps.Collect(node.FactsOn(store.SystemInfo))}
	for resource, text := range node.FactsOn(store.Capacity) {
		amount, _ := strconv.ParseFloat(text, 64)
		facts.capacities = append(facts.capacities, capacity{resource, amount})
	}
	b.facts[node.Facts] = facts
	return facts
}

func pickLabels(node *store.Record, keys []string) (labels map[string]string) {
	for _, key := range keys {
		if value, found := node.Labels.Lookup(key); found {
			if labels == nil {
				labels = map[string]string{}
			}
			labels[key] = value
		}
	}
	return labels
}
