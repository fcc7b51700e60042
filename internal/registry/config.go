package registry

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// maxConfigSize is the most that a Secret can hold.
const maxConfigSize = 1 << 20

// Config is the JSON under a cluster Secret's config key.
type Config struct {
	Username           string              `json:"username,omitempty"`
	Password           string              `json:"password,omitempty"`
	BearerToken        string              `json:"bearerToken,omitempty"`
	TLSClientConfig    TLSClientConfig     `json:"tlsClientConfig"`
	AWSAuthConfig      *AWSAuthConfig      `json:"awsAuthConfig,omitempty"`
	ExecProviderConfig *ExecProviderConfig `json:"execProviderConfig,omitempty"`
	ProxyURL           string              `json:"proxyUrl,omitempty"`
	DisableCompression bool                `json:"disableCompression,omitempty"`
}

// TLSClientConfig holds TLS settings. The data fields are PEM.
type TLSClientConfig struct {
	Insecure   bool   `json:"insecure"`
	ServerName string `json:"serverName,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
	CertData   []byte `json:"certData,omitempty"`
	KeyData    []byte `json:"keyData,omitempty"`
}

// AWSAuthConfig asks for Amazon EKS tokens.
type AWSAuthConfig struct {
	ClusterName string `json:"clusterName,omitempty"`
	RoleARN     string `json:"roleARN,omitempty"`
	Profile     string `json:"profile,omitempty"`
}

// ExecProviderConfig names a credential plugin.
type ExecProviderConfig struct {
	Command            string            `json:"command,omitempty"`
	Args               []string          `json:"args,omitempty"`
	Env                map[string]string `json:"env,omitempty"`
	APIVersion         string            `json:"apiVersion,omitempty"`
	InstallHint        string            `json:"installHint,omitempty"`
	ProvideClusterInfo bool              `json:"provideClusterInfo,omitempty"`
	Config             json.RawMessage   `json:"config,omitempty"`
}

func (c *Config) hasCredentials() bool {
	return c.Username != "" || c.Password != "" || c.BearerToken != "" || len(c.TLSClientConfig.KeyData) > 0 ||
		c.AWSAuthConfig != nil || c.ExecProviderConfig != nil
}

// document is a config with its unknown fields, and with the known ones spelt
// in one way, so that a write replaces the very field that a read uses.
type document map[string]any

const tlsField = "tlsClientConfig"

var (
	topFields = []string{
		"username", "password", "bearerToken", tlsField, "awsAuthConfig", "execProviderConfig", "proxyUrl", "disableCompression",
	}
	nestedFields = map[string][]string{
		tlsField:             {"insecure", "serverName", "caData", "certData", "keyData"},
		"awsAuthConfig":      {"clusterName", "roleARN", "profile"},
		"execProviderConfig": {"command", "args", "env", "apiVersion", "installHint", "provideClusterInfo", "config"},
	}
)

func parseConfig(raw []byte) (*Config, error) {
	doc, err := parseDocument(raw)
	if err != nil {
		return nil, err
	}
	return doc.config()
}

// parseDocument does not pass on the decoder's errors, since they quote the input.
func parseDocument(raw []byte) (document, error) {
	if len(raw) > maxConfigSize {
		return nil, errors.New("config is larger than 1 MiB")
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return document{}, nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		before := text[:min(max(syntax.Offset-1, 0), int64(len(text)))]
		return nil, fmt.Errorf("config is not valid JSON (line %d)", 1+bytes.Count(before, []byte("\n")))
	}
	doc := document{}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&doc) != nil {
		return nil, errors.New("config is not a JSON object")
	}
	if doc == nil {
		return document{}, nil
	}
	respell(doc, topFields)
	for field, names := range nestedFields {
		respell(doc.object(field), names)
	}
	return doc, nil
}

func respell(object map[string]any, names []string) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		for _, name := range names {
			if key != name && strings.EqualFold(key, name) {
				if _, taken := object[name]; !taken {
					object[name] = object[key]
				}
				delete(object, key)
			}
		}
	}
}

func (d document) object(field string) map[string]any {
	object, _ := d[field].(map[string]any)
	return object
}

func (d document) config() (*Config, error) {
	d = maps.Clone(d)
	if tls := maps.Clone(d.object(tlsField)); tls != nil {
		for _, field := range []string{"caData", "certData", "keyData"} {
			if text, ok := tls[field].(string); ok {
				data, err := decodePEM(text)
				if err != nil {
					return nil, fmt.Errorf("config field %s.%s is not the base64 of a PEM file", tlsField, field)
				}
				tls[field] = data
			}
		}
		d[tlsField] = tls
	}
	config := &Config{}
	text, err := json.Marshal(d)
	if err == nil {
		err = json.Unmarshal(text, config)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("config field %s has the wrong type; it takes a %s", mismatch.Field, mismatch.Type.Kind())
	} else if err != nil {
		return nil, errors.New("config has a value that cannot be read")
	}
	config.BearerToken, config.ProxyURL = trim(config.BearerToken), trim(config.ProxyURL)
	config.TLSClientConfig.ServerName = trim(config.TLSClientConfig.ServerName)
	return config, nil
}

// decodePEM takes PEM as it is, or as base64 that may be wrapped or unpadded.
func decodePEM(text string) ([]byte, error) {
	if strings.Contains(text, "-----BEGIN") {
		return textfile.Decode([]byte(trim(text)))
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// merge applies a JSON merge patch (RFC 7386) to target.
func merge(target, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(target, key)
		case map[string]any:
			object, ok := target[key].(map[string]any)
			if !ok {
				object = map[string]any{}
				target[key] = object
			}
			merge(object, value)
		default:
			target[key] = value
		}
	}
}

func (d document) dropCredentials() {
	for _, field := range []string{"username", "password", "bearerToken", "awsAuthConfig", "execProviderConfig"} {
		delete(d, field)
	}
	delete(d.object(tlsField), "certData")
	delete(d.object(tlsField), "keyData")
}
