package drift

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal-fleet/shoal/internal/document"
)

// SecretMatcher reports whether the live Secret holds value under key.
type SecretMatcher func(key string, value []byte) bool

const (
	secretKind = "Secret"
	// mask stands for a value that the cache does not keep.
	mask = "++++++++"
)

// maskSecret folds stringData into data, as the server does, and returns the values apart from the Secret.
func maskSecret(secret Object) (masked Object, values map[string][]byte, err error) {
	values = map[string][]byte{}
	masks := Object{}
	for _, field := range []string{"data", "stringData"} {
		entries, isMap := secret[field].(Object)
		if !isMap && secret[field] != nil {
			return nil, nil, errors.New("the Secret's " + field + " is not a map; write it as `key: value` lines")
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			masks[key] = mask
			values[key], err = secretValue(entries[key], field == "data")
			if err != nil {
				return nil, nil, fmt.Errorf("the Secret's %s %w", document.Path{{Name: field}, {Name: key}}, err)
			}
		}
	}
	masked = maps.Clone(secret)
	masked["data"] = masks
	delete(masked, "stringData")
	return masked, values, nil
}

func secretValue(written any, encoded bool) ([]byte, error) {
	value, isText := written.(string)
	if !isText && written != nil {
		return nil, errors.New("is not text; put quotes around it")
	}
	if !encoded {
		return []byte(value), nil
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return nil, errors.New("is not base64; encode it or move it to stringData")
	}
	return decoded, nil
}

// secretKeyFilled reports whether a key that the target lacks is left to a controller, as all are if it has none.
func (c *comparison) secretKeyFilled(key string) bool {
	isToken := at(c.root.have, "type") == "kubernetes.io/service-account-token"
	return len(c.secretValues) == 0 || isToken && (key == "token" || key == "ca.crt" || key == "namespace")
}

// showsNoSecret names the few places of a Secret whose values may be shown. Annotations and misspelt fields may hold its values too.
func showsNoSecret(p *place) bool {
	return p.is("type") || p.is("immutable") || p.parent.is("metadata", "labels")
}
