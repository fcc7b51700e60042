package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

const (
	execExtension = "client.authentication.k8s.io/exec"
	argsExtension = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args"
	envsExtension = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs"
)

// ClusterProfile is what Shoal reads of a SIG Multicluster ClusterProfile.
type ClusterProfile struct {
	Metadata Meta
	Spec     struct{ DisplayName string }
	Status   struct {
		Properties                           []struct{ Name, Value string }
		AccessProviders, CredentialProviders []accessProvider
	}
}

type accessProvider struct {
	Name    string
	Cluster clientcmdv1.Cluster
}

// Cluster uses the first provider that the profile also names. With an error it still gives the ID and name.
func (o *ClusterProfile) Cluster(providers []Provider) (*Cluster, error) {
	c := o.Metadata.cluster(SourceClusterProfile, "profile")
	c.Name = cmp.Or(trim(o.Spec.DisplayName), c.Name)
	c.Labels, c.Properties = map[string]string{}, map[string]string{}
	for _, p := range o.Status.Properties {
		c.Properties[p.Name] = p.Value
		if len(validation.IsQualifiedName(p.Name))+len(validation.IsValidLabelValue(p.Value)) == 0 {
			c.Labels[p.Name] = p.Value
		}
	}
	maps.Copy(c.Labels, o.Metadata.Labels)
	offered := slices.Concat(o.Status.AccessProviders, o.Status.CredentialProviders)
	if len(offered) == 0 {
		return c.pending("its ClusterProfile has no access provider yet"), nil
	}
	for _, provider := range providers {
		if i := slices.IndexFunc(offered, func(a accessProvider) bool { return a.Name == provider.Name }); i >= 0 {
			return c.reachBy(provider.route(offered[i].Cluster))
		}
	}
	return c, fmt.Errorf("none of its access providers, such as %.80q, is in the agents' --clusterprofile-provider-file; add one",
		offered[0].Name)
}

func (p *Provider) route(cluster clientcmdv1.Cluster) (route, error) {
	if cluster.CertificateAuthority != "" {
		return route{}, errors.New("it names a file, which Shoal does not open for anyone else; use certificate-authority-data")
	}
	server, err := NormalizeServer(cluster.Server)
	if err != nil {
		return route{}, err
	}
	exec := execOf(&p.ExecConfig)
	for _, extension := range cluster.Extensions {
		if err := p.extend(exec, extension.Name, extension.Extension.Raw); err != nil {
			return route{}, fmt.Errorf("its extension %s has the wrong form; arguments are a list of strings, and variables a map",
				extension.Name)
		}
	}
	return route{Host: server, OwnPlugin: true, Config: Config{
		ExecProviderConfig: exec, ProxyURL: trim(cluster.ProxyURL), DisableCompression: cluster.DisableCompression,
		TLSClientConfig: TLSClientConfig{
			Insecure: cluster.InsecureSkipTLSVerify, ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData,
		},
	}}, nil
}

// extend lets a profile add only what the provider's policies allow.
func (p *Provider) extend(exec *ExecProviderConfig, name string, value []byte) error {
	switch {
	case name == execExtension:
		exec.Config = value
	case name == argsExtension && p.ProfileSourcedCLIArgsPolicy == policyAppend:
		var args []string
		if err := json.Unmarshal(value, &args); err != nil {
			return err
		}
		exec.Args = append(exec.Args, args...)
	case name == envsExtension && (p.ProfileSourcedEnvVarsPolicy == policyAdd || p.ProfileSourcedEnvVarsPolicy == policyReplace):
		var env map[string]string
		if err := json.Unmarshal(value, &env); err != nil {
			return err
		}
		for key, value := range env {
			if _, set := exec.Env[key]; !set || p.ProfileSourcedEnvVarsPolicy == policyReplace {
				exec.Env[key] = value
			}
		}
	}
	return nil
}
