package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/protocol"
)

// usualTail keeps the past of many containers from burying what they write now.
const usualTail = 10

func logsCommand(conn *connection, out *output, caveats *caveatLog) *cobra.Command {
	r, tail, timestamps := &protocol.LogsRequest{}, int32(0), false
	cmd := &cobra.Command{
		Use: "logs [APP]", Short: "Follow the logs of an app's Pods in every cluster",
		Long: "Follow the logs of an app's Pods in every cluster, new Pods included, until interrupted.\n" +
			"Each line begins with its cluster, Pod and container. It needs the right read-logs.",
		Example: "  shoal logs web --since 10m\n  shoal logs web --previous --container app --cluster prod-eu",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
	}
	flags := cmd.Flags()
	cmd.RunE = conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
		r.App = firstOf(args)
		if r.App+r.ApplicationSet+r.AppSelector == "" {
			return errors.New("there is nothing to read; name an app, or give --application-set or --app-selector")
		}
		if tail >= 0 && (flags.Changed("tail") || (r.Follow && !r.Previous && r.Since == "")) {
			r.Tail = &tail
		}
		stream, err := hub.StreamLogs(ctx, r)
		for err == nil && out.Err() == nil {
			var batch *protocol.LogBatch
			batch, err = stream.Recv()
			if err == nil {
				printLogs(out, caveats, batch, timestamps)
				err = caveats.checkStrict()
			}
		}
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		}
		return err
	})
	clusterFlags(flags, &r.Cluster, &r.ClusterSelector)
	appNamespaceFlag(flags, &r.AppNamespace)
	applicationFlags(flags, &r.ApplicationSet, &r.AppSelector)
	flags.Var(commaList{&r.Except}, "except", "clusters to leave out")
	flags.StringVar(&r.Container, "container", "", "only the containers of this `name` (default all)")
	flags.StringVar(&r.Since, "since", "", "start at a `time`: RFC 3339, or a duration back from now such as 90m")
	flags.Int32Var(&tail, "tail", usualTail,
		"start this many `lines` before the end of each log, or at its start for -1; the default holds only when following without --since")
	flags.BoolVarP(&r.Follow, "follow", "f", true, "go on with new lines; --follow=false ends with those that there are")
	flags.BoolVarP(&r.Previous, "previous", "p", false, "read each container's run before its last restart, and end")
	flags.BoolVar(&timestamps, "timestamps", false, "show the time of each line")
	return cmd
}

func printLogs(out *output, caveats *caveatLog, batch *protocol.LogBatch, timestamps bool) {
	caveats.warnAll(batch.Missing, batch.Incomplete, batch.Warnings)
	if out.format.IsData() && len(batch.Lines)+len(batch.Missing)+len(batch.Incomplete)+len(batch.Warnings) > 0 {
		out.Record(out.format, batch)
		return
	}
	source := render.Span{Text: batch.Cluster + " " + batch.Namespace + "/" + batch.Pod + " " + batch.Container, Style: render.Bold}
	for _, line := range batch.Lines {
		text := strings.ReplaceAll(line.Text, "\t", "    ")
		if (timestamps || out.wide()) && line.Time != nil {
			text = line.Time.AsTime().Format(time.RFC3339Nano) + " " + text
		}
		if line.Truncated {
			text += " [truncated]"
		}
		out.Line(source, " | ", text)
	}
}
