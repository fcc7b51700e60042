package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/gate"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	pollInterval = time.Second
	// lookTimeout is what a look may take beyond --timeout, so that even a short one sees the fleet.
	lookTimeout = 10 * time.Second
	mostFaults  = 10
)

type waiter struct {
	*shell
	gate    gate.Gate
	timeout time.Duration
	started time.Time
	// shown is the last progress line of each target.
	shown map[[2]string]string
}

func (s *shell) waitCommand() *cobra.Command {
	selection := &protocol.ListAppsRequest{}
	w := &waiter{shell: s, gate: gate.Gate{Selection: selection}, shown: map[[2]string]string{}}
	var images []string
	cmd := &cobra.Command{
		Use: "wait [APP]", Short: "Wait until an app is healthy everywhere that it is expected",
		Long: "Wait until an app is Healthy, on fresh data, in every cluster in which it is expected: those that\n" +
			"--cluster or --cluster-selector give, else its Applications' destinations, else wherever it runs.\n" +
			"Exit status: 0 ready, 1 not ready in time (or nothing is expected), 2 an error.",
		Example: "  shoal wait web --image web:1.4.2 --cluster-selector env=prod --timeout 10m\n  shoal wait --application-set web",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(s.completeApps),
		RunE: func(cmd *cobra.Command, args []string) error {
			selection.App = firstOf(args)
			if err := w.prepare(cmd.Flags(), images); err != nil {
				return err
			}
			return w.run(cmd.Context())
		},
	}
	clusterFlags(cmd.Flags(), &selection.Cluster, &selection.ClusterSelector)
	applicationFlags(cmd.Flags(), &selection.ApplicationSet, &selection.AppSelector)
	cmd.Flags().StringArrayVar(&images, "image", nil, "an `image` that the app's Pods must run, in this version only; may be repeated")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 5*time.Minute, "how long to wait; 0 checks once")
	return cmd
}

func (w *waiter) prepare(flags *pflag.FlagSet, images []string) error {
	// An unset variable in a pipeline must not loosen the gate.
	for _, name := range []string{"cluster", "cluster-selector", "application-set", "app-selector"} {
		if flag := flags.Lookup(name); flag.Changed && strings.Trim(flag.Value.String(), ", \t") == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if s := w.gate.Selection; s.App+s.ApplicationSet+s.AppSelector == "" {
		return errors.New("there is nothing to wait for; name an app, or give --application-set or --app-selector")
	} else if w.timeout < 0 {
		return errors.New("--timeout is negative; give a time such as 5m, or 0 to check once")
	}
	for _, text := range images {
		image, err := gate.ParseImage(text)
		if err != nil {
			return err
		}
		w.gate.Images = append(w.gate.Images, image)
	}
	return nil
}

func (w *waiter) run(ctx context.Context) error {
	w.started = time.Now()
	deadline := w.started.Add(w.timeout)
	looking, cancel := context.WithDeadline(ctx, deadline.Add(lookTimeout))
	defer cancel()
	defer func() {
		if w.gate.Hub != nil {
			_ = w.gate.Hub.Close()
		}
	}()
	for {
		report, err := w.look(looking)
		switch last := !time.Now().Before(deadline); {
		case ctx.Err() != nil:
			return errors.New("interrupted before the app was ready")
		case err == nil && (report.Ready || last):
			if len(w.shown) > 0 {
				w.showProgress(report)
			}
			return w.conclude(ctx, report)
		case err == nil:
			w.showProgress(report)
		case looking.Err() == nil && !connect.Temporary(err):
			return err
		case last:
			return fmt.Errorf("the app's state was unknown after %s: %w", w.timeout, err)
		default:
			w.warn("%v; trying again", err)
		}
		connect.Pause(ctx, min(pollInterval, time.Until(deadline)))
	}
}

func (w *waiter) look(ctx context.Context) (*gate.Report, error) {
	if w.gate.Hub == nil {
		hub, err := connect.Open(ctx, w.options)
		if err != nil {
			return nil, err
		}
		w.gate.Hub = hub
	}
	return w.gate.Check(ctx)
}

func (w *waiter) elapsed() time.Duration { return time.Since(w.started).Round(time.Second) }

// showProgress prints a line for each target that has changed, which suits a CI log.
func (w *waiter) showProgress(report *gate.Report) {
	show := func(key [2]string, text string) {
		if w.shown[key] != text {
			w.shown[key] = text
			w.notes.Linef("%6s  %s", w.elapsed(), text)
		}
	}
	if report.Reason != "" {
		show([2]string{}, "waiting: "+report.Reason)
	}
	for _, t := range report.Items {
		state := "ready"
		if !t.Ready {
			state = t.Health + ", waiting: " + w.brief(t.Reason)
		}
		show([2]string{t.App, t.Cluster}, targetName(t)+": "+state)
	}
}

func targetName(t *gate.Target) string {
	return strings.TrimPrefix(t.App+" in "+cmp.Or(t.Cluster, "no cluster"), " in ")
}

func (w *waiter) conclude(ctx context.Context, report *gate.Report) error {
	if !report.Ready {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		if err := w.gate.Blame(ctx, report); err != nil {
			w.warn("some objects at fault cannot be named: %v", err)
		}
	}
	if !w.printedData(report) {
		w.printReport(report)
	}
	if !report.Ready {
		return errNegative
	}
	return nil
}

func (w *waiter) printReport(report *gate.Report) {
	t, ready := w.table("CLUSTER", "APP", "READY", "HEALTH", "REASON"), 0
	for _, target := range report.Items {
		answer := render.Span{Text: "no", Style: render.Red}
		if target.Ready {
			answer = render.Span{Text: "yes", Style: render.Green}
			ready++
		}
		t.Row(target.Cluster, target.App, answer, render.State(target.Health), target.Reason)
	}
	if len(report.Items) > 0 {
		w.out.Table(t)
		for _, target := range report.Items {
			w.printFaults(target)
		}
		w.out.Line()
	}
	count := fmt.Sprintf("%d of %d ready", ready, len(report.Items))
	if report.Ready {
		w.out.Line(render.Span{Text: "Ready", Style: render.Green}, " after ", w.elapsed(), ": ", count)
	} else {
		w.out.Line(render.Span{Text: "Not ready", Style: render.Red}, " after ", w.elapsed(), ": ", cmp.Or(report.Reason, count))
	}
}

func (w *waiter) printFaults(target *gate.Target) {
	if len(target.Faults) == 0 {
		return
	}
	w.out.Line()
	w.out.Line(render.Span{Text: "At fault for " + targetName(target) + ":", Style: render.Bold})
	t := w.table()
	for i, f := range target.Faults {
		if i == mostFaults && !w.wide() {
			defer w.out.Linef("  and %d more; -o wide shows them all", len(target.Faults)-i)
			break
		}
		t.Row("  "+objectName(f.Kind, f.Namespace, f.Name), render.State(f.Health), f.Message)
	}
	w.out.Table(t)
}
