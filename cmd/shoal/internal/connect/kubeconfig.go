package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/registry/auth"
)

// RESTConfig returns one context of a kubeconfig, with its name. Empty arguments mean what they do to kubectl.
func RESTConfig(path, context string) (*rest.Config, string, error) {
	kubeconfig, err := registry.LoadKubeconfig(path)
	if errors.Is(err, registry.ErrNoKubeconfig) && path == "" {
		return nil, "", errors.New("there is no kubeconfig")
	} else if err != nil {
		return nil, "", err
	}
	names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(kubeconfig.Contexts)), ", "), "none")
	context = cmp.Or(context, kubeconfig.CurrentContext)
	if context == "" {
		return nil, "", fmt.Errorf("the kubeconfig has no current context (it has %s)", names)
	} else if kubeconfig.Contexts[context] == nil {
		return nil, "", fmt.Errorf("the kubeconfig has no context %q (it has %s)", context, names)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, "", fmt.Errorf("context %q of the kubeconfig: %w", context, err)
	}
	if user := kubeconfig.Contexts[context].AuthInfo; config.AuthProvider != nil {
		config.AuthConfigPersister = auth.OIDC{File: kubeconfig.AuthInfos[user].LocationOfOrigin, User: user}
	}
	config.WarningHandler = rest.NoWarnings{}
	return config, context, nil
}
