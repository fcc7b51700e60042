package harness

import (
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Endpoint is an address of an API server, and a way to log in there.
type Endpoint struct {
	URL    string
	CAData []byte
	Token  string
	// CertData and KeyData are a client certificate, in PEM.
	CertData, KeyData []byte
}

// WithToken is the same address for another user.
func (e Endpoint) WithToken(token string) Endpoint {
	return Endpoint{URL: e.URL, CAData: e.CAData, Token: token}
}

// Config returns a new client configuration with no rate limit.
func (e Endpoint) Config() *rest.Config {
	return &rest.Config{
		Host:            e.URL,
		BearerToken:     e.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: e.CAData, CertData: e.CertData, KeyData: e.KeyData},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

// Kubeconfig writes a kubeconfig with one context, "default", and returns its path.
func (e Endpoint) Kubeconfig(t TB) string {
	t.Helper()
	return WriteKubeconfig(t, map[string]Endpoint{"default": e})
}

// WriteKubeconfig writes a kubeconfig and returns its path. The first context by name is current.
func WriteKubeconfig(t TB, contexts map[string]Endpoint) string {
	t.Helper()
	config := clientcmdapi.NewConfig()
	for i, name := range slices.Sorted(maps.Keys(contexts)) {
		e := contexts[name]
		config.Clusters[name] = &clientcmdapi.Cluster{Server: e.URL, CertificateAuthorityData: e.CAData}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: e.Token, ClientCertificateData: e.CertData, ClientKeyData: e.KeyData}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		if i == 0 {
			config.CurrentContext = name
		}
	}
	path := filepath.Join(TempDir(t), "kubeconfig")
	must(t, clientcmd.WriteToFile(*config, path), "writing a kubeconfig")
	return path
}
