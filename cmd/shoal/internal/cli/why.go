package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// briefCauses are shown in full, unless the output is wide. The rest get a line each.
	briefCauses = 3
	// briefLines is how many objects, Events and changes each of them shows.
	briefLines = 3
)

func whyCommand(conn *connection, out *output, caveats *caveatLog) *cobra.Command {
	r := &protocol.WhyRequest{}
	cmd := &cobra.Command{
		Use: "why [APP]", Short: "Explain what is wrong with an app, in all of its clusters",
		Long: "Show an app's deepest failing objects, likeliest cause first: what is wrong, since when, their Warning\n" +
			"Events, and what was changed just before. To have a script fail on a broken app, use `shoal wait`.",
		Example: "  shoal why web\n  shoal why --application-set web --cluster-selector env=prod -o wide",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		PreRunE: refuseEmptySelection,
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			r.App = firstOf(args)
			if r.App+r.ApplicationSet+r.AppSelector == "" {
				return errors.New("there is nothing to explain; name an app, or give --application-set or --app-selector")
			}
			result, err := hub.Why(ctx, r)
			if err != nil {
				return err
			}
			if !out.printedData(result) {
				printHealthByCluster(out, cmp.Or(r.App, r.ApplicationSet, r.AppSelector), result)
				printCauses(out, result)
			}
			return caveats.warnOf(result)
		}),
	}
	clusterFlags(cmd.Flags(), &r.Cluster, &r.ClusterSelector)
	appNamespaceFlag(cmd.Flags(), &r.AppNamespace)
	applicationFlags(cmd.Flags(), &r.ApplicationSet, &r.AppSelector)
	cmd.Flags().Var(commaList{&r.Except}, "except", "clusters to leave out")
	return cmd
}

func printHealthByCluster(out *output, name string, result *protocol.Explanation) {
	if len(result.Health) == 0 {
		return
	}
	line := []any{name, " is "}
	if result.Freshness.GetStale() {
		line = []any{name, ", by data of which some is stale, is "}
	}
	for _, entry := range result.Health {
		line = append(line, render.State(entry.Status), " in ", out.someOf(entry.Clusters), "; ")
	}
	out.Line(append(line[:len(line)-1], ".")...)
	if result.AllWell {
		out.Line("Nothing is wrong.")
	} else if len(result.Items) == 0 {
		out.Line("Nothing is wrong in what could be read.")
	}
}

func printCauses(out *output, result *protocol.Explanation) {
	for i, cause := range result.Items {
		if i <= briefCauses || out.wide() {
			out.Line()
		}
		reason := render.Span{Text: cause.Reason, Style: render.State(cause.Health).Style}
		if i >= briefCauses && !out.wide() {
			out.Line(i+1, ". ", reason, causeScope(out, cause), ": ", out.brief(cause.Message))
			continue
		}
		out.Line(i+1, ". ", reason, causeScope(out, cause))
		out.Line("   ", render.Span{Text: cause.Message, Style: render.Bold})
		printCauseDetails(out, cause)
	}
	if result.MoreItems > 0 {
		out.Linef("There are %d more; ask about fewer apps or clusters.", result.MoreItems)
	}
}

func causeScope(out *output, cause *protocol.Cause) (text string) {
	if len(cause.Clusters) > 0 {
		text = " in " + out.someOf(cause.Clusters)
	}
	if cause.Since == nil {
		return text
	}
	text += fmt.Sprintf(", since %s (%s ago)", cause.Since.AsTime().Format(time.RFC3339), render.Age(cause.Since))
	if cause.OrEarlier {
		text += " or earlier"
	}
	return text
}

func printCauseDetails(out *output, cause *protocol.Cause) {
	section := func(title string, lines []string) {
		for _, line := range lines {
			out.Linef("   %-8s %s", title, line)
			title = ""
		}
	}
	shown := func(count int) int {
		if out.wide() {
			return count
		}
		return min(count, briefLines)
	}
	in := func(clusters ...string) string {
		if len(cause.Clusters) == 1 {
			return ""
		}
		return " in " + out.someOf(clusters)
	}
	var objects, events, changes []string
	kinds := kindNamesOf(cause.Objects)
	for _, o := range cause.Objects[:shown(len(cause.Objects))] {
		line := objectName(kinds.of(o), o.Namespace, o.Name) + in(o.Cluster)
		if o.Restarts > 0 {
			line += ", " + render.Count(o.Restarts, "restart")
		}
		if o.Message != cause.Message && out.wide() {
			line += ": " + o.Message
		}
		objects = append(objects, line)
	}
	if more := int(cause.ObjectCount) - len(objects); more > 0 {
		objects = append(objects, fmt.Sprintf("and %d more", more))
	}
	for _, e := range cause.Events[:shown(len(cause.Events))] {
		events = append(events, fmt.Sprintf("%s ago, %s (%s): %s",
			render.Age(e.LastSeen), e.Reason, render.Count(e.Count, "time"), out.brief(strings.Join(strings.Fields(e.Message), " "))))
	}
	for _, c := range cause.Changes {
		changes = append(changes, changeTitle(c)+in(append([]string{c.Cluster}, c.AlsoIn...)...))
		for _, line := range changeLines(out, c) {
			changes = append(changes, "  "+line)
		}
	}
	if cause.ChangesNote != "" {
		changes = append(changes, cause.ChangesNote+".")
	}
	section("Objects", objects)
	section("Events", events)
	section("Changes", changes)
	section("Log", logCommand(cause.Objects))
}

func changeTitle(c *protocol.Change) string {
	when, object := render.Age(c.Time)+" ago", objectName(c.Kind, c.Namespace, c.Name)
	if c.Found {
		when += " or earlier"
	}
	verb := map[string]string{"ADDED": "created", "MODIFIED": "changed", "DELETED": "deleted"}[c.Type]
	if c.Manager == "" {
		return fmt.Sprintf("%s, %s was %s", when, object, verb)
	}
	return fmt.Sprintf("%s, %s %s %s", when, c.Manager, verb, object)
}

// logCommand gives a line to paste, so it leaves out names that a shell would act on.
func logCommand(objects []*protocol.FailingObject) []string {
	i := slices.IndexFunc(objects, func(o *protocol.FailingObject) bool { return o.Log != "" })
	if i < 0 {
		return nil
	}
	o := objects[i]
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	if strings.Trim(o.App+o.Cluster+o.Container, plain) != "" {
		return nil
	}
	command := fmt.Sprintf("shoal logs %s --cluster %s --container %s", o.App, o.Cluster, o.Container)
	if o.Log == "previous" {
		command += " --previous"
	}
	return []string{command}
}
