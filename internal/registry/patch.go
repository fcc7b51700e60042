package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"
)

// Registration describes a new cluster. An empty Name becomes the server's URL.
type Registration struct {
	Name, Server, Project string
	Namespaces            []string
	ClusterResources      bool
	Labels, Annotations   map[string]string
	// Config is the JSON of a [Config].
	Config json.RawMessage
}

// Patch describes a change. What is nil stays as it is.
type Patch struct {
	Name, Server, Project *string
	Namespaces            *[]string
	ClusterResources      *bool
	// Labels and Annotations are set, beside those that exist.
	Labels, Annotations             map[string]string
	RemoveLabels, RemoveAnnotations []string
	// Config is a JSON merge patch for the [Config].
	Config json.RawMessage
}

func (p *Patch) apply(secret *corev1.Secret) error {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	if isConnector(secret) && (p.Server != nil || len(p.Config) > 0) {
		return errors.New("a cluster that dials out has no server or config; leave them out")
	}
	if err := p.applyConnection(secret); err != nil {
		return err
	}
	for key, value := range map[string]*string{"name": p.Name, "project": p.Project} {
		if value == nil {
			continue
		}
		if len(*value) > maxServerLength || strings.ContainsFunc(trim(*value), unicode.IsControl) {
			return fmt.Errorf("%s must be one line of at most %d bytes", key, maxServerLength)
		}
		setField(secret, key, trim(*value))
	}
	if p.Name != nil && trim(*p.Name) == "" {
		setField(secret, "name", serverOf(secret))
	}
	if p.Namespaces != nil {
		names, err := parseNamespaces(strings.Join(*p.Namespaces, ","))
		if err != nil {
			return err
		}
		if len(names) == 0 && len(*p.Namespaces) > 0 {
			return errors.New("namespaces holds only blank names; leave it empty to mean the whole cluster")
		}
		setField(secret, "namespaces", strings.Join(names, ","))
	}
	if p.ClusterResources != nil {
		delete(secret.Data, "clusterResources")
		if *p.ClusterResources {
			setField(secret, "clusterResources", "true")
		}
	}
	return p.applyMetadata(secret)
}

func setField(secret *corev1.Secret, key, value string) {
	if value == "" {
		delete(secret.Data, key)
	} else {
		secret.Data[key] = []byte(value)
	}
}

func (p *Patch) applyMetadata(secret *corev1.Secret) (err error) {
	problems := metavalidation.ValidateLabels(p.Labels, fieldpath.NewPath("labels"))
	problems = append(problems, apivalidation.ValidateAnnotations(p.Annotations, fieldpath.NewPath("annotations"))...)
	if len(problems) > 0 {
		return problems[0]
	}
	secret.Labels, err = edit(secret.Labels, p.Labels, p.RemoveLabels, typeLabel, connectorLabel)
	if err != nil {
		return err
	}
	secret.Annotations, err = edit(secret.Annotations, p.Annotations, p.RemoveAnnotations, hiddenAnnotations...)
	return err
}

func edit(current, set map[string]string, remove []string, reserved ...string) (map[string]string, error) {
	for _, key := range reserved {
		if _, ok := set[key]; ok || slices.Contains(remove, key) {
			return nil, fmt.Errorf("%s belongs to the Secret and not to the cluster; leave it out", key)
		}
	}
	return labels.Merge(without(current, remove...), set), nil
}

// applyConnection changes the server and config. Stored credentials never
// survive a change in where they would be sent, or in who could read them there.
func (p *Patch) applyConnection(secret *corev1.Secret) (err error) {
	if p.Server == nil && len(p.Config) == 0 {
		return nil
	}
	oldServer := serverOf(secret)
	server := oldServer
	if p.Server != nil {
		server, err = NormalizeServer(*p.Server)
		if err != nil {
			return err
		}
	}
	stored := secret.Data["config"]
	before, err := parseConfig(stored)
	if err != nil {
		return err
	}
	doc, after, err := patchConfig(stored, p.Config, false)
	if err != nil {
		return err
	}
	moved := server != oldServer || !samePath(before, after)
	if moved {
		doc, after, err = patchConfig(stored, p.Config, true)
		if err != nil {
			return err
		}
		if before.hasCredentials() && !after.hasCredentials() {
			return errors.New(
				"changing the server, proxy or TLS settings discards the stored credentials; send credentials in the same request")
		}
	}
	if server != oldServer {
		setField(secret, "server", server)
	}
	if moved || len(p.Config) > 0 {
		secret.Data["config"], err = json.Marshal(doc)
	}
	return err
}

func patchConfig(stored, patch []byte, dropCredentials bool) (document, *Config, error) {
	doc, err := parseDocument(stored)
	if err != nil {
		return nil, nil, err
	}
	changes, err := parseDocument(patch)
	if err != nil {
		return nil, nil, err
	}
	if dropCredentials {
		doc.dropCredentials()
	}
	merge(doc, changes)
	config, err := doc.config()
	if err != nil {
		return nil, nil, err
	}
	// Argo CD reads the same Secret, and takes only padded base64.
	t := config.TLSClientConfig
	for name, data := range map[string][]byte{"caData": t.CAData, "certData": t.CertData, "keyData": t.KeyData} {
		if changes.object(tlsField)[name] != nil {
			doc.object(tlsField)[name] = data
		}
	}
	return doc, config, nil
}

func samePath(a, b *Config) bool {
	s, t := a.TLSClientConfig, b.TLSClientConfig
	return a.ProxyURL == b.ProxyURL && s.Insecure == t.Insecure && s.ServerName == t.ServerName && bytes.Equal(s.CAData, t.CAData)
}
