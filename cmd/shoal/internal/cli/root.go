// Package cli is the shoal command line: its commands, flags and exit statuses.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/version"
)

const (
	exitSuccess = iota
	exitNegative
	exitError
)

var (
	// errNegative ends a command whose answer, already printed, is no.
	errNegative = errors.New("negative answer")
	// errReported ends a command that has printed its own errors.
	errReported = errors.New("reported")
)

// Run runs one command and returns its exit status. kubectl may have started the program, as a plugin or as that plugin's completion.
func Run(ctx context.Context, program string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &output{Printer: render.NewPrinter(stdout), format: render.FormatTable}
	notes := &notifier{Printer: render.NewPrinter(stderr), wide: out.wide, warned: map[string]bool{}}
	caveats := &caveatLog{notes: notes}
	root := rootCommand(&connection{}, out, notes, caveats)
	switch filepath.Base(program) {
	case "kubectl-shoal":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl shoal"}
	case "kubectl_complete-shoal":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil || errors.Is(err, errNegative) {
		err = cmp.Or(caveats.checkStrict(), err)
	}
	switch {
	case out.Err() != nil:
		notes.report(fmt.Errorf("cannot write the answer: %w", out.Err()))
	case err == nil:
		return exitSuccess
	case errors.Is(err, errNegative):
		return exitNegative
	case !errors.Is(err, errReported):
		notes.report(err)
	}
	return exitError
}

func rootCommand(conn *connection, out *output, notes *notifier, caveats *caveatLog) *cobra.Command {
	root := &cobra.Command{
		Use:   "shoal",
		Short: "Ask a fleet of Kubernetes clusters what is running",
		Long: "Ask a fleet of Kubernetes clusters what is running.\n\n" +
			"Start with `shoal up`, which serves the clusters of your kubeconfig.\n" +
			"Exit status: 0 success, 1 a negative answer from wait, diff or compare, 2 an error.",
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		Args: noSuchCommand, PersistentPreRunE: out.checkFormat,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	conn.RegisterFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&out.format, "output", "o", "table, wide, csv, json or yaml")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	addGroup := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	questions := []*cobra.Command{
		listing(appsCommand(conn, out, notes, caveats)),
		treeCommand(conn, out, caveats),
		manifestCommand(conn, out, caveats),
		listing(historyCommand(conn, out, notes, caveats)),
		listing(searchCommand(conn, out, notes, caveats)),
		listing(watchCommand(conn, out, notes, caveats)),
		waitCommand(conn, out, notes, caveats),
		whyCommand(conn, out, caveats),
		listing(eventsCommand(conn, out, notes, caveats)),
		logsCommand(conn, out, caveats),
		diffCommand(conn, out, notes, caveats),
		listing(compareCommand(conn, out, caveats)),
		listing(releasesCommand(conn, out, caveats)),
	}
	fleet := []*cobra.Command{
		statusCommand(conn, out, notes, caveats),
		listing(agentsCommand(conn, out, notes, caveats)),
		listing(clustersCommand(conn, out, notes, caveats)),
	}
	for _, command := range slices.Concat(questions, fleet) {
		command.Flags().BoolVar(&caveats.strict, "strict", false,
			"exit 2 if any selected cluster is missing, stale or incomplete, or if none is selected")
	}
	addGroup("Questions:", append(questions, kubeconfigCommand(conn, out, notes), mcpCommand(conn), whoAmICommand(conn, out))...)
	addGroup("The fleet:", slices.Insert(fleet, 0, upCommand(conn, out, notes), connectCommand(conn))...)
	addGroup("Offline:", listing(healthCommand(out, notes)), credentialsCommand(out))
	root.AddCommand(versionCommand(conn, out, notes))
	root.InitDefaultCompletionCmd()
	addCompletions(conn, root)
	return root
}

func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	} else if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%q is not a command; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("%q is not a command; see `%s --help`", args[0], cmd.CommandPath())
}

// arguments accepts from least to most arguments, none of them blank.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		} else if len(args) > most {
			return fmt.Errorf("argument %q is one too many; usage: %s", args[most], cmd.UseLine())
		}
		for i, arg := range args {
			if strings.TrimSpace(arg) == "" {
				return fmt.Errorf("argument %d is empty; usage: %s", i+1, cmd.UseLine())
			}
		}
		return nil
	}
}

func firstOf(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return strings.TrimSpace(args[0])
}
