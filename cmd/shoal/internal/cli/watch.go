package cli

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/pause"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	reconnectPause = time.Second
	// alignedRows of the current state are held back, so that their columns line up.
	alignedRows      = 500
	usualObjectWidth = 40
)

func watchCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	f, r := &protocol.SearchRequest{}, &protocol.WatchRequest{}
	cmd := &cobra.Command{
		Use: "watch [APP]", Short: "Stream the current state, then changes",
		Long: "Stream the current state, a SYNCED marker, then changes, until interrupted.\n" +
			"After a lost connection, or falling behind, it prints RESET and starts again from the current state.",
		Example: "  shoal watch --topics apps\n  shoal watch web --kind pods -o json",
		Args:    arguments(0, 1), ValidArgsFunction: onlyFirst(conn.completeApps),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			if err := fromArgument(&f.App, "app", args); err != nil {
				return err
			}
			r.Cluster, r.ClusterSelector, r.Group, r.Kind = f.Cluster, f.ClusterSelector, f.Group, f.Kind
			r.Namespace, r.Name = f.Namespace, f.Name
			r.LabelSelector, r.Image, r.Health, r.App, r.Filter = f.LabelSelector, f.Image, f.Health, f.App, f.Filter
			r.Column, r.CountBy = f.Column, f.CountBy
			w := &watcher{
				out: out, notes: notes, caveats: caveats, kinds: kindNamesOf[*protocol.Resource](nil), columns: columnsOf(r.Column),
			}
			w.counting = r.CountBy != ""
			if w.counting {
				if r.Topics != "" && r.Topics != "resources" && !out.format.IsData() {
					return errors.New("a table shows counts or other topics, and not both; leave out --topics, or use -o json")
				}
				w.rows = out.table("TIME", "EVENT", countHeading(r.CountBy), "RESOURCES", "CLUSTERS")
				w.rows.Reserve(0, len(protocol.EventModified))
				return w.run(ctx, hub, r)
			}
			w.rows = out.table(w.columns.headings([]string{"TIME", "EVENT", "CLUSTER", "OBJECT"}, "STATE", "+APP", "+IMAGES", "MESSAGE")...)
			w.rows.Reserve(0, len(protocol.EventModified), 0, usualObjectWidth, len("Progressing"))
			return w.run(ctx, hub, r)
		}),
	}
	filterFlags(cmd.Flags(), f)
	applicationFlags(cmd.Flags(), &r.ApplicationSet, &r.AppSelector)
	cmd.Flags().Var(commaList{&r.Topics}, "topics", "any of resources, apps and clusters, separated by commas (default all)")
	cmd.Flags().StringVar(&r.GroupBy, "group-by", "", groupByUsage)
	cmd.Flags().BoolVar(&r.IncludeQuiet, "include-quiet", false,
		"also show the updates that ignoreResourceUpdates silences, and those of Endpoints")
	return cmd
}

type watcher struct {
	out      *output
	notes    *notifier
	caveats  *caveatLog
	rows     *render.Table
	held     int
	kinds    *kindNames
	columns  columnNames
	counting bool
	// connected means that some stream has worked, and pending that a reader has state to forget.
	connected, pending, synced bool
}

func (w *watcher) run(ctx context.Context, hub *connect.Hub, request *protocol.WatchRequest) error {
	for {
		err := w.follow(ctx, hub, request)
		if w.held > 0 {
			w.flush()
		}
		switch {
		case ctx.Err() != nil || w.out.Err() != nil:
			return nil
		case err != nil && (!w.connected || !connect.Temporary(err)):
			return err
		case err != nil:
			w.notes.warn("%v; trying again", err)
		}
		if w.pending {
			w.print(&protocol.WatchEvent{Type: protocol.EventReset, Message: "the connection to the hub ended"})
		}
		if !pause.For(ctx, reconnectPause) {
			return nil
		}
	}
}

// follow prints one stream until it ends.
func (w *watcher) follow(ctx context.Context, hub *connect.Hub, request *protocol.WatchRequest) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := hub.Watch(ctx, request)
	for err == nil && w.out.Err() == nil {
		var event *protocol.WatchEvent
		event, err = stream.Recv()
		if r := event.GetResource(); r != nil && (w.counting || (event.Type == protocol.EventAdded && len(r.Values) < len(w.columns))) {
			return errOldHub
		}
		if err == nil {
			w.print(event)
			if event.Type == protocol.EventReset {
				return nil
			} else if w.synced {
				err = w.caveats.checkStrict()
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (w *watcher) print(event *protocol.WatchEvent) {
	reset := event.Type == protocol.EventReset
	w.connected, w.pending = true, !reset
	w.synced = !reset && (w.synced || event.Type == protocol.EventSynced)
	if w.out.format.IsData() {
		w.out.Record(w.out.format, event)
	} else {
		w.addRow(event)
		if w.synced || reset || w.held >= alignedRows {
			w.flush()
		}
	}
	if event.Type == protocol.EventSynced {
		clear(w.notes.warned)
		_ = w.caveats.warnOf(event) // the clusters follow once they can answer
	}
	if event.Resource.GetStale() || event.App.GetFreshness().GetStale() || event.Cluster.GetFreshness().GetStale() {
		w.caveats.partial = true
	}
}

func (w *watcher) flush() {
	w.out.Table(w.rows)
	w.held = 0
}

func (w *watcher) addRow(event *protocol.WatchEvent) {
	w.held++
	now := time.Now().Format(time.TimeOnly)
	row := func(eventType any, cluster, object string, rest ...any) {
		w.rows.Row(w.columns.cells(w.out, event.Resource, []any{now, eventType, cluster, object}, rest...)...)
	}
	switch r, a, c := event.Resource, event.App, event.Cluster; {
	case event.Count != nil:
		w.rows.Row(now, event.Type, w.out.brief(event.Count.Value), event.Count.Resources, event.Count.Clusters)
	case w.counting:
		w.rows.Row(now, render.Span{Text: event.Type, Style: render.Bold}, event.Message, "", "")
	case r != nil:
		row(event.Type, r.Cluster, objectName(w.kinds.of(r), r.Namespace, r.Name), healthCell(r.Health, r.Stale),
			r.App, commas(r.Images), w.out.brief(r.GetHealth().GetMessage()))
	case a != nil:
		name := "app " + a.Name
		if a.Namespace != "" && !a.Expected {
			name = "app " + a.Namespace + "/" + a.Name
		}
		if a.Group != "" && a.Group != a.Name {
			name += " of " + a.Group
		}
		row(event.Type, a.Cluster, name, healthCell(a.Health, a.GetFreshness().GetStale()),
			a.Name, commas(a.Images), w.out.brief(a.GetHealth().GetMessage()))
	case c != nil:
		row(event.Type, c.Id, "cluster "+c.Name, render.State(c.State), "", "", w.out.brief(clusterNote(c)))
	default:
		row(render.Span{Text: event.Type, Style: render.Bold}, "", "", "", "", "", event.Message)
	}
}
