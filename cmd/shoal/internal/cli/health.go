package cli

import (
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/manifests"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/settings"
)

type judgement struct {
	File   string   `json:"file"`
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Health *verdict `json:"health"`
}

type verdict struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

func healthCommand(out *output, notes *notifier) *cobra.Command {
	var scripts, settingsFile string
	var conditions bool
	cmd := &cobra.Command{
		Use: "health FILE...", Short: "Judge the objects in files, as the cache would",
		Long: "Judge the objects in files, folders or standard input (-) with the same code as the cache.\n" +
			"It needs no cluster, and exits 0 whenever it could judge them, whatever their health.",
		Example: "  kubectl get deployments -o yaml | shoal health -\n  shoal health database.yaml --settings argocd-cm.yaml -o json",
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, paths []string) error {
			checks, err := loadChecks(scripts, settingsFile, conditions)
			if err != nil {
				return err
			}
			return judge(out, notes, checks, paths, cmd.InOrStdin())
		},
	}
	cmd.Flags().StringVar(&scripts, "health-scripts", "", "a `folder` of Lua checks in Argo CD's layout")
	cmd.Flags().StringVar(&settingsFile, "settings", "", "a `file` with the argocd-cm ConfigMap")
	cmd.Flags().BoolVar(&conditions, "condition-health", true, "use the checks that Shoal has beyond those of Argo CD")
	return cmd
}

func loadChecks(scripts, settingsFile string, conditions bool) (_ *health.Checks, err error) {
	var folder *health.Folder
	if scripts != "" {
		folder, err = health.LoadFolder(scripts)
		if err != nil {
			return nil, err
		}
	}
	chosen := settings.Default()
	if settingsFile != "" {
		chosen, err = settings.ReadFile(settingsFile)
		if err != nil {
			return nil, fmt.Errorf("--settings: %w", err)
		}
	}
	return health.NewChecks(chosen.Scripts, folder, conditions), nil
}

// judge goes on past a file that it cannot read, and fails at the end.
func judge(out *output, notes *notifier, checks *health.Checks, paths []string, stdin io.Reader) (failure error) {
	t, rows := out.table("FILE", "KIND", "NAME", "HEALTH", "MESSAGE"), 0
	for _, path := range paths {
		objects, errs := manifests.Read(path, stdin)
		if errs != nil {
			notes.report(errs...)
			failure = errReported
		}
		for _, object := range objects {
			j := judgement{File: object.File, Kind: object.GVK.Kind, Name: object.Name}
			result := checks.For(object.GVK).JSON(object.JSON)
			if result.Status != health.None {
				j.Health = &verdict{result.Status.String(), result.Message}
			}
			if out.format.IsData() {
				out.Record(out.format, j)
			} else {
				t.Row(j.File, j.Kind, j.Name, render.State(result.Status.String()), result.Message)
				rows++
			}
		}
	}
	if rows > 0 || out.csv() {
		out.Table(t)
	}
	return failure
}
