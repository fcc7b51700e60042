package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// What a provider lets a ClusterProfile add to its plugin.
const (
	policyIgnore  = "Ignore"
	policyAppend  = "Append"
	policyAdd     = "AppendIfNotExists"
	policyReplace = "Replace"
)

// Provider is an entry of SIG Multicluster's provider file.
type Provider struct {
	Name       string
	ExecConfig clientcmdapi.ExecConfig

	ProfileSourcedCLIArgsPolicy, ProfileSourcedEnvVarsPolicy string
}

// ReadProviders reads a provider file, in JSON or YAML.
func ReadProviders(path string) ([]Provider, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	providers, err := parseProviders(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return providers, nil
}

func parseProviders(text []byte) (providers []Provider, _ error) {
	objects, err := textfile.Objects(text)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		var file struct{ Providers []Provider }
		decoder := json.NewDecoder(bytes.NewReader(object))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&file); err != nil {
			return nil, fmt.Errorf("%w; each entry of providers has a name and an execConfig", err)
		}
		providers = append(providers, file.Providers...)
	}
	if len(providers) == 0 {
		return nil, errors.New("it has no providers; list them under the key providers")
	}
	for i := range providers {
		if err := providers[i].tidy(); err != nil {
			return nil, fmt.Errorf("provider %d: %w", i+1, err)
		}
	}
	return providers, nil
}

func (p *Provider) tidy() error {
	exec := &p.ExecConfig
	p.Name, exec.Command, exec.APIVersion = trim(p.Name), trim(exec.Command), trim(exec.APIVersion)
	switch {
	case p.Name == "":
		return errors.New("it has no name")
	case !slices.Contains([]string{"", policyIgnore, policyAppend}, p.ProfileSourcedCLIArgsPolicy):
		return errors.New("its profileSourcedCLIArgsPolicy is unknown; use Ignore or Append")
	case !slices.Contains([]string{"", policyIgnore, policyAdd, policyReplace}, p.ProfileSourcedEnvVarsPolicy):
		return errors.New("its profileSourcedEnvVarsPolicy is unknown; use Ignore, AppendIfNotExists or Replace")
	}
	return execOf(exec).check()
}
