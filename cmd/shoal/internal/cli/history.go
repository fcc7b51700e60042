package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/protocol"
)

// briefFields is how many of a change's fields a table shows, unless it is wide.
const briefFields = 4

func historyCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	f, r, limit := &protocol.SearchRequest{}, &protocol.ListChangesRequest{}, 0
	cmd := &cobra.Command{
		Use: "history [APP]", Short: "Show what has changed, when and by whom, newest first",
		Example: "  shoal history web --since 2h\n  shoal history --kind deployments,configmaps --cluster-selector env=prod\n" +
			"  shoal history --health Degraded --since 2026-03-02T09:00:00Z --until 2026-03-02T10:00:00Z",
		Args: arguments(0, 1),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			if limit < 0 {
				return errors.New("--limit is negative; give a count, or 0 for no limit")
			} else if err := fromArgument(&f.App, "app", args); err != nil {
				return err
			}
			r.Cluster, r.ClusterSelector = f.Cluster, f.ClusterSelector
			r.Group, r.Kind, r.Namespace, r.Name = f.Group, f.Kind, f.Namespace, f.Name
			r.LabelSelector, r.Image, r.Health, r.App, r.Filter = f.LabelSelector, f.Image, f.Health, f.App, f.Filter
			found, err := hub.AllChanges(ctx, r, limit)
			if err != nil {
				return err
			}
			switch {
			case out.printedData(found):
			case len(found.Items) == 0 && !out.csv():
				caveats.printNone("change", found)
			default:
				printChanges(out, found.Items)
			}
			if found.NextPageToken != "" {
				notes.warn("stopped at --limit %d; there are earlier changes", limit)
			}
			noteCompleteness(caveats, found)
			return caveats.warnOf(found)
		}),
	}
	flags := cmd.Flags()
	selectionFlags(flags, f)
	flags.StringVar(&r.Since, "since", "", "a `time` such as 90m, 2d or 2026-03-02T09:30:00Z (default: as far back as history reaches)")
	flags.StringVar(&r.Until, "until", "", "a `time`, as for --since (default: now)")
	flags.BoolVar(&r.IncludeQuiet, "include-quiet", false, "also show heartbeats, and updates that ignoreResourceUpdates silences")
	flags.IntVar(&limit, "limit", 100, "show at most this many changes; 0 is all")
	return cmd
}

// noteCompleteness warns if the answer does not cover the span that was asked for.
func noteCompleteness(caveats *caveatLog, found *protocol.ListChangesResponse) {
	if found.CompleteSince == nil {
		return
	}
	complete := found.CompleteSince.AsTime().Add(time.Second - time.Microsecond).Format(time.RFC3339)
	if found.Since == nil {
		caveats.notes.Linef("History is complete since %s.", complete)
	} else if found.CompleteSince.AsTime().After(found.Since.AsTime()) {
		caveats.add("history is complete only since %s", complete)
	}
}

func printChanges(out *output, changes []*protocol.Change) {
	t := out.table("TIME", "CLUSTER", "NAMESPACE", "OBJECT", "+APP", "TYPE", "BY", "CHANGE")
	kinds := kindNamesOf(changes)
	for _, c := range changes {
		at, lines := c.Time.AsTime().Format(time.RFC3339), changeLines(out, c)
		if c.Found {
			lines = append([]string{"found at this time, and made earlier"}, lines...)
		}
		if out.csv() || len(lines) == 0 {
			lines = []string{strings.Join(lines, "; ")}
		}
		kind := render.Span{Text: c.Type}
		if c.Type == "GAP" {
			kind.Style = render.Yellow
		}
		t.Row(at, c.Cluster, c.Namespace, strings.Trim(kinds.of(c)+"/"+c.Name, "/"), c.App, kind, c.Manager, lines[0])
		for _, line := range lines[1:] {
			t.Row(" ", " ", " ", " ", " ", " ", " ", line)
		}
	}
	out.Table(t)
}

func changeLines(out *output, c *protocol.Change) (lines []string) {
	switch {
	case c.Type == "GAP":
		return []string{"since " + c.Since.AsTime().Format(time.RFC3339) + ": " + c.Message}
	case c.Type == "MODIFIED" && c.Health != c.PreviousHealth:
		lines = append(lines, "health: "+cmp.Or(c.PreviousHealth, "none")+" → "+cmp.Or(c.Health, "none"))
	}
	shown := c.Changes
	if !out.wide() {
		shown = shown[:min(len(shown), briefFields)]
	}
	for _, field := range shown {
		lines = append(lines, fieldChangeText(field, out.wide()))
	}
	if more := len(c.Changes) - len(shown) + int(c.MoreChanges); more > 0 {
		lines = append(lines, "and "+render.Count(more, "more field"))
	}
	if c.Message != "" {
		lines = append(lines, c.Message)
	}
	return lines
}

func fieldChangeText(field *protocol.FieldChange, whole bool) string {
	if field.Before == nil && field.After == nil {
		return field.Path
	}
	before, after := []rune(changedValueText(field.Before)), []rune(changedValueText(field.After))
	if whole || max(len(before), len(after)) <= messageWidth/2 {
		return field.Path + ": " + string(before) + " → " + string(after)
	}
	// Long values are shown from a little before where they differ.
	shared, cut := 0, ""
	for shared < min(len(before), len(after)) && before[shared] == after[shared] {
		shared++
	}
	if start := shared - messageWidth/5; start > 0 {
		before, after, cut = before[start:], after[start:], "…"
	}
	return field.Path + ": " + cut + render.Clip(string(before), messageWidth/2) + " → " + cut + render.Clip(string(after), messageWidth/2)
}

func changedValueText(value *structpb.Value) string {
	if value == nil {
		return "(none)"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value.AsInterface()) // it came from JSON
	return strings.TrimSpace(text.String())
}
