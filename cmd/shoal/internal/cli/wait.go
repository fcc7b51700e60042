package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	pollInterval = time.Second
	// gracePeriod is what a request may take beyond --timeout, so that even a short one sees the fleet.
	gracePeriod = 10 * time.Second
)

// waiter asks the hub's gate until it opens.
type waiter struct {
	conn  *connection
	notes *notifier
	// brief cuts a reason to the width of the output.
	brief   func(string) string
	hub     *connect.Hub
	request protocol.GateRequest
	timeout time.Duration
	started time.Time
	// shown is the last progress line of each item.
	shown map[string]string
}

func waitCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	w := &waiter{conn: conn, notes: notes, brief: out.brief, shown: map[string]string{}}
	r := &w.request
	cmd := &cobra.Command{
		Use: "wait [APP]", Short: "Wait until an app is healthy everywhere that it is expected",
		Long: "Wait until an app is Healthy, on fresh data, in every cluster in which it is expected: those that\n" +
			"--cluster or --cluster-selector give, else its Applications' destinations, else wherever it runs.\n" +
			"Exit status: 0 ready, 1 not ready in time (or nothing is expected), 2 an error.",
		Example: "  shoal wait web --image web:1.4.2 --cluster-selector env=prod --timeout 10m\n  shoal wait --application-set web",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		PreRunE: refuseEmptySelection,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.App = firstOf(args)
			if r.App+r.ApplicationSet+r.AppSelector == "" {
				return errors.New("there is nothing to wait for; name an app, or give --application-set or --app-selector")
			} else if w.timeout < 0 {
				return errors.New("--timeout is negative; give a time such as 5m, or 0 to check once")
			}
			report, err := w.run(cmd.Context())
			if err != nil {
				return err
			}
			if !out.printedData(report) {
				printGate(out, report, w.elapsed())
			}
			warnGate(notes, caveats, report)
			if !report.Ready {
				return errNegative
			}
			return nil
		},
	}
	flags := cmd.Flags()
	clusterFlags(flags, &r.Cluster, &r.ClusterSelector)
	appNamespaceFlag(flags, &r.AppNamespace)
	applicationFlags(flags, &r.ApplicationSet, &r.AppSelector)
	flags.Var(commaList{&r.Except}, "except", "clusters to leave out, such as a dead one in which the app never ran")
	flags.StringArrayVar(&r.Image, "image", nil,
		"an `image` that the app's Pods must run, in this version only; may be repeated, and of several versions of one image any will do")
	flags.DurationVar(&w.timeout, "timeout", 5*time.Minute, "how long to wait; 0 checks once")
	return cmd
}

// refuseEmptySelection keeps an unset variable in a pipeline from loosening a verdict.
func refuseEmptySelection(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"cluster", "cluster-selector", "application-set", "app-selector", "namespace"} {
		if flag := cmd.Flag(name); flag.Changed && strings.Trim(flag.Value.String(), ", \t") == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// run returns the last report: the first that is ready, or the one at the timeout.
func (w *waiter) run(ctx context.Context) (*protocol.Gate, error) {
	w.started = time.Now()
	deadline := w.started.Add(w.timeout)
	polling, cancel := context.WithDeadline(ctx, deadline.Add(gracePeriod))
	defer cancel()
	defer func() {
		if w.hub != nil {
			_ = w.hub.Close()
		}
	}()
	for {
		last := !time.Now().Before(deadline)
		report, err := w.poll(polling, last)
		switch {
		case ctx.Err() != nil:
			return nil, errors.New("interrupted before the app was ready")
		case err == nil && (report.Ready || last):
			if len(w.shown) > 0 {
				w.showProgress(report)
			}
			return report, nil
		case err == nil:
			w.showProgress(report)
		case polling.Err() == nil && !connect.Temporary(err):
			return nil, err
		case last || polling.Err() != nil:
			return nil, fmt.Errorf("the app's state was unknown after %s: %w", w.timeout, err)
		default:
			w.notes.warn("%v; trying again", err)
		}
		pause.For(ctx, min(pollInterval, time.Until(deadline)))
	}
}

func (w *waiter) poll(ctx context.Context, withFaults bool) (*protocol.Gate, error) {
	if w.hub == nil {
		hub, err := connect.Open(ctx, w.conn.Options)
		if err != nil {
			return nil, err
		}
		w.hub = hub
	}
	w.request.Faults = withFaults
	return w.hub.GetGate(ctx, &w.request)
}

func (w *waiter) elapsed() time.Duration { return time.Since(w.started).Round(time.Second) }

// showProgress prints a line for each item that has changed, which suits a CI log. Many items get one line for all.
func (w *waiter) showProgress(report *protocol.Gate) {
	show := func(key, text string) {
		if w.shown[key] != text {
			w.shown[key] = text
			w.notes.Linef("%6s  %s", w.elapsed(), text)
		}
	}
	if report.Reason != "" {
		show("reason", "waiting: "+report.Reason)
	}
	if len(report.Items) > mostGateRows {
		text := readyCount(report)
		if groups := groupItems(report.Items); !groups[0].Ready {
			text += fmt.Sprintf("; %d waiting: %s", len(groups[0].clusters), w.brief(groups[0].Reason))
		}
		show("all", text)
		return
	}
	names := itemNames(report.Items)
	for _, item := range report.Items {
		state := "ready"
		if !item.Ready {
			state = item.Health + ", waiting: " + w.brief(item.Reason)
		}
		show(item.Namespace+"/"+names.withCluster(item), names.withCluster(item)+": "+state)
	}
}
