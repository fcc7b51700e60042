package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/render"
	"github.com/shoal-fleet/shoal/internal/textfile"
	"github.com/shoal-fleet/shoal/protocol"
)

type kubeconfigOptions struct {
	file, name, selector string
	force                bool
}

func kubeconfigCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	o := &kubeconfigOptions{}
	cmd := &cobra.Command{
		Use: "kubeconfig", Short: "Write a kubeconfig that points kubectl at the hub",
		Long:    "Write a kubeconfig with a read-only context for the whole fleet and one for each cluster. It holds your token.",
		Example: "  shoal kubeconfig --file fleet.yaml\n  kubectl --kubeconfig fleet.yaml get pods -A",
		Args:    arguments(0, 0),
		PreRunE: func(*cobra.Command, []string) error {
			if conn.ServerURL() == "" {
				return errors.New("kubectl needs an address for the hub; give --server or SHOAL_SERVER: its ingress, " +
					"what `shoal up` prints, or https://localhost:8080 while `kubectl port-forward` runs")
			}
			return nil
		},
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, _ []string) error {
			return writeKubeconfig(ctx, conn, out, notes, hub, o)
		}),
	}
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "write to this new `file`, for your eyes only (default standard output)")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace the file if it exists")
	cmd.Flags().StringVar(&o.name, "name", "shoal", "the fleet's context; each cluster's is NAME-ID")
	cmd.Flags().StringVar(&o.selector, "cluster-selector", "", "write contexts only for the clusters that this label `selector` matches")
	return cmd
}

func writeKubeconfig(ctx context.Context, conn *connection, out *output, notes *notifier, hub *connect.Hub, o *kubeconfigOptions) error {
	clusters, err := hub.AllClusters(ctx, o.selector)
	if err != nil {
		return err
	}
	token, err := hub.Token(ctx)
	if err != nil {
		return err
	}
	data, err := clientcmd.Write(fleetKubeconfig(o.name, conn.ServerURL(), token, hub.CA, clusters.Items))
	if err == nil && out.format == render.FormatJSON {
		data, err = yaml.YAMLToJSON(data)
		data = append(data, '\n')
	}
	if err != nil {
		return err
	}
	if conn.ServiceAccount != "" {
		notes.warn("the service account's token lasts about an hour; run this again when it expires")
	}
	if o.file == "" || o.file == "-" {
		out.Raw(data)
		return nil
	} else if err := writePrivate(o.file, data, o.force); err != nil {
		return err
	}
	notes.Linef("Wrote contexts for the fleet and %s. Try: kubectl --kubeconfig %s get pods -A",
		render.Count(len(clusters.Items), "cluster"), o.file)
	return nil
}

func fleetKubeconfig(name, server, token string, ca []byte, clusters []*protocol.Cluster) api.Config {
	config := api.NewConfig()
	config.CurrentContext, config.AuthInfos[name] = name, &api.AuthInfo{Token: token}
	add := func(context, path string) {
		config.Clusters[context] = &api.Cluster{Server: server + path, CertificateAuthorityData: ca}
		config.Contexts[context] = &api.Context{Cluster: context, AuthInfo: name}
	}
	add(name, "/k8s")
	for _, cluster := range clusters {
		add(name+"-"+cluster.Id, "/k8s/clusters/"+url.PathEscape(cluster.Id))
	}
	return *config
}

// writePrivate makes a file that only its owner can read. One that it replaces is never left half written.
func writePrivate(path string, data []byte, replace bool) (err error) {
	if !replace {
		err = textfile.Create(path, data)
	} else if info, _ := os.Stat(path); info != nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name another with --file", path)
	} else {
		err = textfile.Replace(filepath.Dir(path), map[string][]byte{filepath.Base(path): data})
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name another file, or replace all of it with --force", path)
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}
