// Command scale runs the built hub and agents against a simulator of many large
// clusters, and reports memory, CPU and query times. Memory and CPU are read
// from /proc, so it runs on Linux.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

// figures are the results of one scenario.
type figures map[string]float64

type options struct {
	changes        int
	duration, hold time.Duration
	replacements   int
	profiles       string
}

func main() {
	var o options
	scenarios := flag.String("scenarios", "100,1000,100-small,10000-small,registration,cel,giant,churn,tunnels,tenants,postgres",
		"numbers of clusters, which may end in -small; registration (changes in the management cluster), cel (beside the first release), "+
			"giant (one huge cluster), churn (Pod replacements), tunnels (dial-out), tenants and postgres")
	output := flag.String("output", "bin/scale.json", "where to write the figures")
	flag.IntVar(&o.changes, "changes", 2000, "changes a second across the fleet; small clusters get a quarter of them")
	flag.DurationVar(&o.duration, "duration", 30*time.Second, "how long to measure under changes")
	flag.DurationVar(&o.hold, "hold", 0, "how long to keep each fleet of many clusters up afterwards, to look at its web page")
	flag.IntVar(&o.replacements, "replacements", 1_000_000, "Pods to replace in churn")
	flag.StringVar(&o.profiles, "profiles", "", "a folder for CPU and heap profiles of one hub and one agent")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := map[string]figures{}, error(nil)
	for name := range strings.SplitSeq(*scenarios, ",") {
		if err == nil {
			results[name] = figures{}
			err = harness.Run(ctx, func(t harness.TB) { o.run(ctx, t, name, results[name]) })
			err = errors.Join(err, report(name, results, *output))
		}
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context, t harness.TB, scenario string, f figures) {
	number, small := strings.CutSuffix(scenario, "-small")
	switch clusters, err := strconv.Atoi(number); {
	case err == nil && clusters > 0:
		o.manyClusters(ctx, t, scenario, clusters, small, f)
	case scenario == "registration":
		for _, clusters := range []int{130, 1300} {
			if err := harness.Run(ctx, func(t harness.TB) { measureRegistration(t, clusters, f) }); err != nil {
				t.Fatalf("%v", err)
			}
		}
	case scenario == "cel":
		compareScanWithRelease(t, f)
	case scenario == "giant":
		giantCluster(t, f)
	case scenario == "tunnels":
		measureTunnels(t, f)
	case scenario == "tenants":
		measureTenants(t, f)
	case scenario == "postgres":
		o.measureDatabase(ctx, t, f)
	case scenario == "churn":
		o.podChurn(t, f)
	default:
		t.Fatalf("scenario %q is not known; -help lists them", scenario)
	}
}

func report(scenario string, results map[string]figures, path string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nScenario %s\n", scenario) // Flush reports the error.
	for _, name := range slices.Sorted(maps.Keys(results[scenario])) {
		_, _ = fmt.Fprintf(table, "  %s\t%.3f\n", name, results[scenario][name])
	}
	encoded, err := json.MarshalIndent(results, "", "  ")
	return errors.Join(err, table.Flush(), os.WriteFile(path, append(encoded, '\n'), 0o644))
}
