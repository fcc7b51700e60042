package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/shoal-fleet/shoal/internal/filter"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/protocol"
)

// arrangement gives the lists of agents, clusters and apps the same flags to filter and sort.
type arrangement[T any] struct {
	// columns give a text or a float64, under the names of the table's headings.
	columns map[string]func(T) any
	// states are all that an item can be in, worst first.
	states  []string
	stateOf func(T) string
	namesOf func(T) []string

	name, state, sortBy string
	reverse             bool
}

func (a *arrangement[T]) addFlags(cmd *cobra.Command) *cobra.Command {
	columns, flags := slices.Sorted(maps.Keys(a.columns)), cmd.Flags()
	flags.Var(commaList{&a.name}, "name", "only these names or globs, separated by commas")
	flags.Var(commaList{&a.state}, "state", "only these states, separated by commas: "+strings.Join(a.states, ", "))
	flags.StringVar(&a.sortBy, "sort-by", "", "a `column` to sort by, worst or smallest first: "+strings.Join(columns, ", "))
	flags.BoolVar(&a.reverse, "reverse", false, "turn the order around")
	for name, words := range map[string][]string{"sort-by": columns, "state": a.states} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	return cmd
}

func (a *arrangement[T]) filters() bool { return a.name+a.state != "" }

func (a *arrangement[T]) sorts() bool { return a.sortBy != "" || a.reverse }

// apply filters and sorts in place.
func (a *arrangement[T]) apply(items []T) ([]T, error) {
	names, err := filter.CompileText("--name", a.name)
	if err != nil {
		return nil, err
	}
	states, err := a.chosenStates()
	if err != nil {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(item T) bool {
		return !slices.ContainsFunc(a.namesOf(item), names.Match) || (states != nil && !slices.Contains(states, a.stateOf(item)))
	})
	if a.sortBy != "" {
		column := a.columns[strings.ToLower(strings.TrimSpace(a.sortBy))]
		if column == nil {
			return nil, fmt.Errorf("--sort-by %q is not a column; use %s",
				a.sortBy, strings.Join(slices.Sorted(maps.Keys(a.columns)), ", "))
		}
		text := collate.New(language.English, collate.Numeric)
		slices.SortStableFunc(items, func(x, y T) int {
			if number, is := column(x).(float64); is {
				return cmp.Compare(number, column(y).(float64))
			}
			return text.CompareString(column(x).(string), column(y).(string))
		})
	}
	if a.reverse {
		slices.Reverse(items)
	}
	return items, nil
}

func (a *arrangement[T]) chosenStates() (chosen []string, _ error) {
	if a.state == "" {
		return nil, nil
	}
	for word := range strings.SplitSeq(a.state, ",") {
		i := slices.IndexFunc(a.states, func(state string) bool { return strings.EqualFold(state, strings.TrimSpace(word)) })
		if i < 0 {
			return nil, fmt.Errorf("--state %q is not known; use %s", word, strings.Join(a.states, ", "))
		}
		chosen = append(chosen, a.states[i])
	}
	return chosen, nil
}

func (a *arrangement[T]) withState() *arrangement[T] {
	a.columns["state"] = func(item T) any { return float64(slices.Index(a.states, a.stateOf(item))) }
	return a
}

func arrangeAgents() *arrangement[*protocol.Agent] {
	type agent = *protocol.Agent
	return (&arrangement[agent]{
		states: []string{"Unreachable", "Leaving", "Joining", "Active"}, stateOf: agent.GetState,
		namesOf: func(a agent) []string { return []string{a.Name} },
		columns: map[string]func(agent) any{
			"name":      func(a agent) any { return a.Name },
			"zone":      func(a agent) any { return a.Zone },
			"version":   func(a agent) any { return a.Version },
			"clusters":  func(a agent) any { return float64(a.Clusters) },
			"owned":     func(a agent) any { return float64(a.Owned) },
			"resources": func(a agent) any { return float64(a.Resources) },
			"load":      func(a agent) any { return a.LoadBytes },
		},
	}).withState()
}

func arrangeClusters() *arrangement[*protocol.Cluster] {
	type cluster = *protocol.Cluster
	return (&arrangement[cluster]{
		states: []string{
			protocol.ClusterFailed, protocol.ClusterUnowned, protocol.ClusterDegraded, protocol.ClusterStale, protocol.ClusterSyncing,
			protocol.ClusterPending, protocol.ClusterSkipped, protocol.ClusterUnmonitored, protocol.ClusterSynced,
		},
		stateOf: cluster.GetState, namesOf: func(c cluster) []string { return []string{c.Id, c.Name} },
		columns: map[string]func(cluster) any{
			"id":           func(c cluster) any { return c.Id },
			"name":         func(c cluster) any { return c.Name },
			"version":      func(c cluster) any { return c.Info.GetServerVersion() },
			"resources":    func(c cluster) any { return float64(c.Info.GetCacheInfo().GetResourcesCount()) },
			"applications": func(c cluster) any { return float64(c.Info.GetApplicationsCount()) },
		},
	}).withState()
}

func arrangeApps() *arrangement[*protocol.App] {
	type app = *protocol.App
	apps := (&arrangement[app]{
		stateOf: func(a app) string { return a.Health.GetStatus() }, namesOf: func(a app) []string { return []string{a.Name} },
		columns: map[string]func(app) any{
			"name":      func(a app) any { return a.Name },
			"cluster":   func(a app) any { return a.Cluster },
			"namespace": func(a app) any { return a.Namespace },
		},
	}).withState()
	for status := health.Unknown; status >= health.Healthy; status-- {
		apps.states = append(apps.states, status.String())
	}
	apps.columns["health"] = apps.columns["state"]
	return apps
}
