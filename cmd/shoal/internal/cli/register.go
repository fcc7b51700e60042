package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/enroll"
	"github.com/shoal-fleet/shoal/protocol"
)

// accountAnnotation marks a registration that `clusters add` made, and so may replace.
const accountAnnotation = "shoal-fleet.github.io/service-account"

type addOptions struct {
	account               enroll.Account
	context               string
	name, server, project string
	labels                map[string]string
	replace               bool
}

func addClusterCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	o := &addOptions{}
	cmd := &cobra.Command{
		Use: "add CONTEXT", Short: "Register the cluster of a kubeconfig context",
		Long: "Make a read-only service account in the cluster of a kubeconfig context, and register the cluster with\n" +
			"its token. Your own credentials stay here. Run it again to renew the token or change the namespaces.",
		Example: "  shoal clusters add prod-eu --label env=prod",
		Args:    arguments(1, 1), ValidArgsFunction: onlyFirst(conn.completeContexts),
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			o.context = firstOf(args)
			return addCluster(ctx, conn, out, notes, hub, o)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.name, "name", "", "the cluster's name (default the context's)")
	flags.StringToStringVar(&o.labels, "label", nil, "labels for the cluster, as `key=value`")
	flags.StringSliceVar(&o.account.Namespaces, "namespaces", nil, "read only these namespaces (default all)")
	flags.BoolVar(&o.account.ClusterResources, "cluster-resources", false, "with --namespaces, also read cluster-scoped objects")
	flags.BoolVar(&o.account.Logs, "logs", false, "also let the account read the logs of Pods; without it, an earlier grant is taken back")
	flags.StringVar(&o.project, "project", "", "the Argo CD project that the cluster belongs to")
	flags.StringVar(&o.server, "cluster-server", "", "the API server's `URL` as the agents reach it (default the context's)")
	flags.StringVar(&o.account.Name, "service-account", "shoal-reader", "the service account to make")
	flags.StringVar(&o.account.Namespace, "service-account-namespace", "kube-system", "its `namespace`")
	flags.BoolVar(&o.replace, "replace", false,
		"replace credentials that this command did not register; Argo CD cannot sync with read-only ones")
	return cmd
}

func addCluster(ctx context.Context, conn *connection, out *output, notes *notifier, hub *connect.Hub, o *addOptions) error {
	if errs := metavalidation.ValidateLabels(o.labels, field.NewPath("--label")); len(errs) > 0 {
		return errs[0]
	}
	config, _, err := connect.RESTConfig(conn.Kubeconfig, o.context)
	if err != nil {
		return err
	} else if err := rest.LoadTLSFiles(config); err != nil {
		return fmt.Errorf("context %q: %w", o.context, err)
	}
	config.Timeout, o.server = conn.RequestTimeout, cmp.Or(o.server, config.Host)
	// The hub is asked first, so that nothing is made in the cluster for a request that cannot succeed.
	existing, err := hub.GetCluster(ctx, &protocol.GetClusterRequest{Cluster: o.server})
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	} else if existing != nil && existing.Annotations[accountAnnotation] == "" && !o.replace {
		return fmt.Errorf("%s is registered already, as %s, with credentials that Argo CD may depend on; keep them, or give --replace",
			o.server, existing.Id)
	}
	token, err := enroll.Grant(ctx, config, o.account)
	if err != nil {
		return fmt.Errorf("context %q: %w", o.context, err)
	}
	cluster, err := o.register(ctx, hub, existing, clusterConfig(config, token.Value))
	if err != nil {
		return fmt.Errorf("service account %s is ready, but the cluster was not registered: %w", o.account, err)
	}
	if !out.printedData(cluster) {
		out.Linef("Registered %s (%s) as %s, read by service account %s.", cluster.Name, cluster.Server, cluster.Id, o.account)
	}
	if !token.Expires.IsZero() {
		notes.warn("the cluster issued no lasting token, so this one expires at %s; run this command again before then",
			token.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

// clusterConfig is a merge patch for the config key of a cluster Secret. Its nil values clear other ways to log in.
func clusterConfig(config *rest.Config, token string) map[string]any {
	tls := map[string]any{"insecure": config.Insecure, "serverName": nil, "caData": nil, "certData": nil, "keyData": nil}
	if config.ServerName != "" {
		tls["serverName"] = config.ServerName
	}
	if len(config.CAData) > 0 {
		tls["caData"] = base64.StdEncoding.EncodeToString(config.CAData)
	}
	values := map[string]any{
		"bearerToken": token, "tlsClientConfig": tls,
		"username": nil, "password": nil, "execProviderConfig": nil, "awsAuthConfig": nil,
	}
	if config.Proxy != nil {
		if proxy, _ := config.Proxy(&http.Request{}); proxy != nil {
			values["proxyUrl"] = proxy.String()
		}
	}
	return values
}

func (o *addOptions) register(ctx context.Context, hub *connect.Hub, existing *protocol.Cluster, values map[string]any,
) (*protocol.Cluster, error) {
	config, err := structpb.NewStruct(values)
	if err != nil {
		return nil, err
	}
	a, annotations := o.account, map[string]string{accountAnnotation: o.account.String()}
	if existing == nil {
		return hub.CreateCluster(ctx, &protocol.CreateClusterRequest{
			Name: cmp.Or(o.name, o.context), Server: o.server, Config: config, Project: o.project,
			Namespaces: a.Namespaces, ClusterResources: a.ClusterResources, Labels: o.labels, Annotations: annotations,
		})
	}
	return hub.UpdateCluster(ctx, &protocol.UpdateClusterRequest{
		Cluster: existing.Id, Name: new(cmp.Or(o.name, existing.Name)), Config: config, Project: new(cmp.Or(o.project, existing.Project)),
		Namespaces: a.Namespaces, AllNamespaces: len(a.Namespaces) == 0, ClusterResources: &a.ClusterResources,
		Labels: o.labels, Annotations: annotations,
	})
}

// forEachCluster goes on past a cluster that fails.
func forEachCluster(conn *connection, notes *notifier, act func(context.Context, *connect.Hub, string) error,
) func(*cobra.Command, []string) error {
	return conn.online(func(ctx context.Context, hub *connect.Hub, names []string) (failure error) {
		for _, name := range names {
			if err := act(ctx, hub, strings.TrimSpace(name)); err != nil {
				notes.report(err)
				failure = errReported
			}
		}
		return failure
	})
}

func removeClusterCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	return &cobra.Command{
		Use: "rm CLUSTER...", Aliases: []string{"remove"}, Short: "Remove a cluster's registration",
		Long: "Remove a cluster's registration, for an Argo CD that shares it too. Nothing in the cluster is changed.",
		Args: arguments(1, math.MaxInt), ValidArgsFunction: conn.completeClusters,
		RunE: forEachCluster(conn, notes, func(ctx context.Context, hub *connect.Hub, name string) error {
			// Only for the message: deleting is a right of its own, and works on an invalid registration too.
			cluster, _ := hub.GetCluster(ctx, &protocol.GetClusterRequest{Cluster: name})
			answer, err := hub.DeleteCluster(ctx, &protocol.DeleteClusterRequest{Cluster: name})
			if err != nil {
				return err
			} else if !out.printedData(answer) {
				out.Linef("Removed %s.", name)
			}
			if namespace, account, made := strings.Cut(cluster.GetAnnotations()[accountAnnotation], "/"); made {
				notes.Linef("Service account %s stays in namespace %s of that cluster; delete it there to revoke its token.",
					account, namespace)
			}
			return nil
		}),
	}
}

func refreshClusterCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	return &cobra.Command{
		Use: "refresh CLUSTER...", Short: "List a cluster again, while its old cache keeps answering",
		Args: arguments(1, math.MaxInt), ValidArgsFunction: conn.completeClusters,
		RunE: forEachCluster(conn, notes, func(ctx context.Context, hub *connect.Hub, name string) error {
			cluster, err := hub.RefreshCluster(ctx, &protocol.RefreshClusterRequest{Cluster: name})
			if err == nil && !out.printedData(cluster) {
				out.Linef("Asked for a full resync of %s; `shoal clusters %s` shows its progress.", cluster.Name, cluster.Id)
			}
			return err
		}),
	}
}
