package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connect"
	"github.com/shoal-fleet/shoal/cmd/shoal/internal/connector"
	"github.com/shoal-fleet/shoal/internal/textfile"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	// connectorGCPercent trades a little CPU for memory, which small clusters are short of.
	connectorGCPercent = 50
)

func inviteClusterCommand(conn *connection, out *output, notes *notifier) *cobra.Command {
	request, ttl := &protocol.InviteClusterRequest{}, time.Duration(0)
	cmd := &cobra.Command{
		Use: "invite NAME", Short: "Register a cluster that will dial out, and print its join token",
		Long: "Register a cluster that agents cannot reach, and print the token with which its connector joins.\n" +
			"The token works once. Run this again for a new one.",
		Example: "  shoal clusters invite shop-17 --label env=prod > token",
		Args:    arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: conn.online(func(ctx context.Context, hub *connect.Hub, args []string) error {
			request.Name, request.Ttl = firstOf(args), ttl.String()
			invitation, err := hub.InviteCluster(ctx, request)
			if err != nil || out.printedData(invitation) {
				return err
			}
			out.Line(invitation.Token)
			notes.Linef("Invited %s. Before %s, install the chart shoal-connector in that cluster with this token.",
				invitation.Cluster.GetId(), invitation.ExpiresAt.AsTime().Format(time.RFC3339))
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.StringToStringVar(&request.Labels, "label", nil, "labels for the cluster, as `key=value`")
	flags.StringSliceVar(&request.Namespaces, "namespaces", nil, "read only these namespaces (default all)")
	flags.BoolVar(&request.ClusterResources, "cluster-resources", false, "with --namespaces, also read cluster-scoped objects")
	flags.StringVar(&request.Project, "project", "", "the Argo CD project that the cluster belongs to")
	flags.DurationVar(&ttl, "ttl", 24*time.Hour, "how long the token is good for, up to 720h")
	flags.BoolVar(&request.Replace, "replace", false,
		"give a new token for a cluster that has joined; its connector stays until that is used")
	return cmd
}

type connectOptions struct {
	connector.Config
	identitySecret, identityFile string
}

func connectCommand(conn *connection) *cobra.Command {
	o := &connectOptions{}
	cmd := &cobra.Command{
		Use: "connect", Short: "Serve the cluster that this runs in to a fleet, by dialling out to its hubs",
		Long: "Keep outbound tunnels to the hubs at --server, and pass their reads to this cluster's API server. --server may\n" +
			"list several URLs with commas between. --token-file holds the join token from `shoal clusters invite`, which is\n" +
			"needed only the first time. The cluster is that of --kubeconfig, by default the one that this runs in.",
		Example: "  shoal connect --server https://shoal.example.com --token-file token",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(conn.Options); err != nil {
				return err
			}
			log := logrus.New()
			log.SetOutput(cmd.ErrOrStderr())
			log.SetFormatter(&logrus.TextFormatter{DisableColors: true, FullTimestamp: true})
			o.Log = log
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(connectorGCPercent)
			}
			return connector.Run(cmd.Context(), o.Config)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Rules.AllowLogs, "allow-logs", false, "also pass the logs of Pods")
	flags.BoolVar(&o.Rules.NoSecrets, "no-secrets", false, "pass no Secrets; otherwise their values cross the tunnel, and agents mask them")
	flags.StringVar(&o.identitySecret, "identity-secret", "shoal-connector-identity",
		"the Secret of this cluster that keeps the connector's key, as `[NAMESPACE/]NAME` (default namespace: the pod's, else default)")
	flags.StringVar(&o.identityFile, "identity-file", "", "a `file` that keeps the key instead")
	flags.StringVar(&o.ProxyURL, "proxy-url", "",
		"an http, https or socks5 proxy on the way to the hubs (SHOAL_PROXY_URL, else HTTPS_PROXY)")
	flags.StringVar(&o.HTTPAddr, "http-addr", "", "the `host:port` to serve /healthz and /readyz on (default none)")
	cmd.MarkFlagsMutuallyExclusive("identity-secret", "identity-file")
	return cmd
}

func (o *connectOptions) complete(global connect.Options) (err error) {
	o.Servers = strings.Fields(strings.ReplaceAll(global.ServerURL(), ",", " "))
	o.CAFile = cmp.Or(global.CAFile, strings.TrimSpace(os.Getenv("SHOAL_CA_FILE")))
	o.ProxyURL = strings.TrimSpace(cmp.Or(o.ProxyURL, os.Getenv("SHOAL_PROXY_URL")))
	o.Token, err = joinToken(global)
	if err != nil {
		return err
	}
	o.Cluster, err = ownCluster(global)
	if err != nil {
		return err
	}
	if o.identityFile != "" {
		o.Store = connector.FileStore(o.identityFile)
		return nil
	}
	namespace, name, qualified := strings.Cut(o.identitySecret, "/")
	if !qualified {
		own, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
		namespace, name = cmp.Or(strings.TrimSpace(string(own)), "default"), o.identitySecret
	}
	o.Store, err = connector.SecretStore(o.Cluster, namespace, name)
	return err
}

// joinToken takes a file that is gone for no token, since it may be deleted once it has been used.
func joinToken(global connect.Options) (string, error) {
	if global.TokenFile == "" {
		return strings.TrimSpace(cmp.Or(global.Token, os.Getenv("SHOAL_TOKEN"))), nil
	}
	if _, err := os.Stat(global.TokenFile); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	text, err := textfile.Read(global.TokenFile)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	return strings.TrimSpace(string(text)), nil
}

func ownCluster(global connect.Options) (*rest.Config, error) {
	if global.Kubeconfig+global.Context+os.Getenv("KUBECONFIG") == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			// The current context may be any cluster, and this command gives it away.
			return nil, errors.New("this is not a pod; name the cluster to serve with --kubeconfig or --context")
		}
		return config, err
	}
	config, _, err := connect.RESTConfig(global.Kubeconfig, global.Context)
	return config, err
}
