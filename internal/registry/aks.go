package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/registry/auth"
)

// aksServerID is the application of every AKS cluster with managed Entra ID.
const aksServerID = "6dae42f8-4368-4678-94ff-3960e28e3630"

var azureAuthorities = map[string]string{
	"azurepubliccloud":       "https://login.microsoftonline.com",
	"azurecloud":             "https://login.microsoftonline.com",
	"azureusgovernmentcloud": "https://login.microsoftonline.us",
	"azureusgovernment":      "https://login.microsoftonline.us",
	"azurechinacloud":        "https://login.chinacloudapi.cn",
}

// A tenant becomes part of a URL.
var azureTenant = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)

// aksFromEnv lays a registration's variables over the agent's. A registration
// may choose among the agent's identities, but not which file is read, which
// login sees the agent's credential, or what else its token would open.
func aksFromEnv(env map[string]string) (auth.AKS, error) {
	own, err := readAzureEnv(os.Getenv)
	if err != nil {
		return auth.AKS{}, fmt.Errorf("in the agents' environment, %w", err)
	}
	own.Authority = cmp.Or(own.Authority, azureAuthorities["azurepubliccloud"])
	own.ServerID = cmp.Or(own.ServerID, aksServerID)

	unread := maps.Clone(env)
	asked, err := readAzureEnv(func(key string) string {
		delete(unread, key)
		return env[key]
	})
	if err != nil {
		return auth.AKS{}, err
	}
	if len(unread) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(unread)))
		return auth.AKS{}, fmt.Errorf("%q cannot come from a registration; set it in the agents' environment", key)
	}

	// The registration's paths are those of Argo CD's pod, so the agent's files stand in for them.
	aks := own
	aks.Method = cmp.Or(asked.Method, own.Method, auth.AzureWorkloadIdentity)
	aks.Authority = cmp.Or(asked.Authority, own.Authority)
	aks.TenantID = cmp.Or(asked.TenantID, own.TenantID)
	aks.ClientID = cmp.Or(asked.ClientID, own.ClientID)
	aks.ServerID = cmp.Or(asked.ServerID, own.ServerID)
	aks.ClientSecret = cmp.Or(asked.ClientSecret, own.ClientSecret)

	bringsPassword := aks.Method == auth.AzureServicePrincipal && asked.ClientSecret != ""
	isMicrosoft := slices.Contains(slices.Collect(maps.Values(azureAuthorities)), aks.Authority)
	if aks.Authority != own.Authority && (!bringsPassword || !isMicrosoft) {
		return auth.AKS{}, errors.New(
			"the registration names another login than the agents' own; set the same AZURE_AUTHORITY_HOST for them")
	}
	if aks.ServerID != own.ServerID && aks.ServerID != aksServerID && !bringsPassword {
		return auth.AKS{}, errors.New(
			"the agents' identity gets tokens only for AKS, or for the AAD_SERVER_APPLICATION_ID in their environment")
	}
	return aks, checkAKS(aks)
}

// readAzureEnv asks get for every variable that it knows.
func readAzureEnv(get func(key string) string) (auth.AKS, error) {
	first := func(keys ...string) (value string) {
		for _, key := range keys {
			value = cmp.Or(value, trim(get(key)))
		}
		return value
	}
	cloud := strings.ToLower(first("AAD_ENVIRONMENT_NAME"))
	if cloud != "" && azureAuthorities[cloud] == "" {
		return auth.AKS{}, errors.New("AAD_ENVIRONMENT_NAME must be AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
	}
	return auth.AKS{
		Method:              strings.ToLower(first("AAD_LOGIN_METHOD")),
		Authority:           cmp.Or(strings.TrimRight(strings.ToLower(first("AZURE_AUTHORITY_HOST")), "/"), azureAuthorities[cloud]),
		TenantID:            first("AZURE_TENANT_ID"),
		ClientID:            first("AZURE_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_ID"),
		ServerID:            first("AAD_SERVER_APPLICATION_ID"),
		TokenFile:           first("AZURE_FEDERATED_TOKEN_FILE"),
		ClientSecret:        first("AZURE_CLIENT_SECRET", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET"),
		CertificateFile:     first("AZURE_CLIENT_CERTIFICATE_PATH", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE"),
		CertificatePassword: first("AZURE_CLIENT_CERTIFICATE_PASSWORD", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD"),
	}, nil
}

func checkAKS(aks auth.AKS) error {
	switch {
	case aks.Method == auth.AzureManagedIdentity:
		return nil
	case aks.Method != auth.AzureWorkloadIdentity && aks.Method != auth.AzureServicePrincipal:
		return errors.New("AAD_LOGIN_METHOD must be workloadidentity, spn or msi, since the others need a person or a program")
	case aks.ClientID == "" || !azureTenant.MatchString(aks.TenantID):
		return errors.New("AZURE_CLIENT_ID and AZURE_TENANT_ID must each be an ID, in the registration or in the agents' environment")
	case aks.Method == auth.AzureWorkloadIdentity && aks.TokenFile == "":
		return errors.New("the agents have no AZURE_FEDERATED_TOKEN_FILE; give their pods the label azure.workload.identity/use=true")
	case aks.Method == auth.AzureServicePrincipal && aks.ClientSecret == "" && aks.CertificateFile == "":
		return errors.New("spn needs AZURE_CLIENT_SECRET, or AZURE_CLIENT_CERTIFICATE_PATH in the agents' environment")
	}
	return nil
}
