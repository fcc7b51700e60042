package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shoal-fleet/shoal/internal/registry/auth"
	"github.com/shoal-fleet/shoal/internal/textfile"
)

// FromKubeconfig makes a cluster of every context. Both results are sorted by ID.
func FromKubeconfig(config *clientcmdapi.Config) (clusters []*Cluster, invalid []Invalid) {
	names := contextsByID(config)
	for _, id := range slices.Sorted(maps.Keys(names)) {
		name := names[id]
		access, err := ContextAccess(config, name)
		if err != nil {
			invalid = append(invalid, Invalid{ID: id, Name: name, Reason: err.Error() + "; this cluster is skipped until it is fixed"})
			continue
		}
		clusters = append(clusters, &Cluster{ID: id, Name: name, Server: access.open().Host, Source: SourceKubeconfig, access: access})
	}
	return clusters, invalid
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// contextsByID lets a name that needs no cleaning keep it. Others that would
// collide get a hash of their own name, which does not depend on their order.
func contextsByID(config *clientcmdapi.Config) map[string]string {
	claims := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(config.Contexts)) {
		id := cmp.Or(strings.Trim(fmt.Sprintf("%.200s", notInID.ReplaceAllString(name, "-")), "-."), "context")
		claims[id] = append(claims[id], name)
	}
	byID := map[string]string{}
	for _, clean := range slices.Sorted(maps.Keys(claims)) {
		for _, name := range claims[clean] {
			id := clean
			if len(claims[clean]) > 1 && name != clean {
				sum := sha256.Sum256([]byte(name))
				id = fmt.Sprintf("%s-%x", clean, sum[:4])
				for claims[id] != nil || byID[id] != "" {
					id += "0"
				}
			}
			byID[id] = name
		}
	}
	return byID
}

// ContextAccess is the way to one context's server. It reads the files that the
// context names. A kubeconfig is the user's own, so no Policy limits it, except in time.
func ContextAccess(config *clientcmdapi.Config, name string) (Access, error) {
	r, err := contextRoute(config, name)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return Access{}, fmt.Errorf("kubeconfig context %q: %w", name, err)
	}
	return seal(r), nil
}

// ReferencedFiles lists the certificate, key and token files that a kubeconfig names.
func ReferencedFiles(config *clientcmdapi.Config) []string {
	var paths []string
	for _, cluster := range config.Clusters {
		paths = append(paths, cluster.CertificateAuthority)
	}
	for _, user := range config.AuthInfos {
		paths = append(paths, user.ClientCertificate, user.ClientKey, user.TokenFile)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func contextRoute(config *clientcmdapi.Config, name string) (r route, err error) {
	context := config.Contexts[name]
	if context == nil {
		return r, errors.New("there is no such context; see `kubectl config get-contexts`")
	}
	cluster := config.Clusters[context.Cluster]
	if cluster == nil {
		return r, fmt.Errorf("its cluster %q is missing or malformed", context.Cluster)
	}
	r = route{Trusted: true, Config: Config{
		ProxyURL: trim(cluster.ProxyURL), DisableCompression: cluster.DisableCompression,
		TLSClientConfig: TLSClientConfig{Insecure: cluster.InsecureSkipTLSVerify, ServerName: cluster.TLSServerName},
	}}
	r.Host, err = NormalizeServer(cluster.Server)
	if err != nil {
		return r, err
	}
	r.TLSClientConfig.CAData, err = dataOrFile(cluster.CertificateAuthorityData, cluster.CertificateAuthority)
	if err != nil {
		return r, err
	}
	if context.AuthInfo == "" {
		return r, nil
	}
	user := config.AuthInfos[context.AuthInfo]
	if user == nil {
		return r, fmt.Errorf("its user %q is missing or malformed", context.AuthInfo)
	}
	if err := r.setUser(context.AuthInfo, user); err != nil {
		return r, err
	}
	// As in client-go, a plugin runs only for a user who has no other credential.
	if user.Exec != nil && r.BearerToken == "" && r.Username == "" && r.OIDC == nil && len(r.TLSClientConfig.KeyData) == 0 {
		r.ExecProviderConfig = execOf(user.Exec)
		if extension, ok := cluster.Extensions[execExtension].(*runtime.Unknown); ok && json.Valid(extension.Raw) {
			r.ExecProviderConfig.Config = extension.Raw
		}
	}
	return r, nil
}

func (r *route) setUser(name string, user *clientcmdapi.AuthInfo) (err error) {
	r.Username, r.Password, r.BearerToken = user.Username, user.Password, trim(user.Token)
	r.Impersonate = rest.ImpersonationConfig{
		UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra,
	}
	r.TLSClientConfig.CertData, err = dataOrFile(user.ClientCertificateData, user.ClientCertificate)
	if err != nil {
		return err
	}
	r.TLSClientConfig.KeyData, err = dataOrFile(user.ClientKeyData, user.ClientKey)
	if err != nil {
		return err
	}
	if user.TokenFile != "" {
		token, err := textfile.Read(user.TokenFile)
		r.BearerToken = cmp.Or(trim(string(token)), r.BearerToken)
		if r.BearerToken == "" {
			return cmp.Or(err, fmt.Errorf("token file %s is empty", user.TokenFile))
		}
	}
	switch provider := user.AuthProvider; {
	case provider == nil || r.BearerToken != "":
	case provider.Name == "oidc" && provider.Config["refresh-token"] != "":
		r.OIDC = &auth.OIDC{File: user.LocationOfOrigin, User: name, Config: provider.Config}
	case provider.Config["id-token"] != "":
		r.BearerToken = provider.Config["id-token"]
	case provider.Name == "oidc":
		return errors.New("its oidc auth-provider has neither an id-token nor a refresh-token; log in again")
	default:
		return fmt.Errorf("auth-provider %q is not supported; use an exec plugin", provider.Name)
	}
	return nil
}

func dataOrFile(data []byte, path string) ([]byte, error) {
	if len(data) > 0 || path == "" {
		return textfile.Decode(data)
	}
	data, err := textfile.Read(path)
	if err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return data, err
}

func execOf(exec *clientcmdapi.ExecConfig) *ExecProviderConfig {
	config := &ExecProviderConfig{
		Command: exec.Command, Args: slices.Clone(exec.Args), Env: map[string]string{},
		APIVersion: exec.APIVersion, InstallHint: exec.InstallHint, ProvideClusterInfo: exec.ProvideClusterInfo,
	}
	for _, variable := range exec.Env {
		config.Env[variable.Name] = variable.Value
	}
	return config
}
