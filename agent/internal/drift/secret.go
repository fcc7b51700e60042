package drift

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// SecretMatcher reports whether the live Secret holds value under key.
type SecretMatcher func(key string, value []byte) bool

// mask stands for a value that the cache does not keep.
const mask = "++++++++"

func compareSecret(want, have object, s shape, matches SecretMatcher) ([]Difference, error) {
	values, err := secretValues(want)
	if err != nil {
		return nil, err
	}
	c, live := &comparison{kind: "Secret"}, child(have, "data")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if _, ok := live[key]; !ok {
			c.report(join("data", key), missing, nil, nil)
		} else if matches != nil && !matches(key, values[key]) {
			c.report(join("data", key), changed, nil, nil)
		}
	}
	for key := range live {
		generated := have["type"] == "kubernetes.io/service-account-token" && (key == "token" || key == "ca.crt" || key == "namespace")
		if _, ok := values[key]; !ok && !generated {
			c.report(join("data", key), extra, nil, nil)
		}
	}
	delete(want, "data")
	delete(want, "stringData")
	for key, value := range child(have["metadata"], "annotations") {
		if value == mask {
			delete(child(want["metadata"], "annotations"), key)
		}
	}
	c.fields("", want, have, s)
	// Annotations and misspelt fields may hold values too.
	for i, d := range c.found {
		if d.Path != "type" && d.Path != "immutable" && !strings.HasPrefix(d.Path, "metadata.labels") {
			c.found[i].Target, c.found[i].Live = "", ""
		}
	}
	return c.sorted(), nil
}

// secretValues folds stringData into data, as the server does.
func secretValues(secret object) (map[string][]byte, error) {
	values := map[string][]byte{}
	for _, field := range []string{"data", "stringData"} {
		entries := child(secret, field)
		if entries == nil && secret[field] != nil {
			return nil, errors.New("the Secret's " + field + " is not a map; write it as `key: value` lines")
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			value, ok := entries[key].(string)
			if !ok && entries[key] != nil {
				return nil, fmt.Errorf("the Secret's %s is not text; put quotes around it", join(field, key))
			}
			if values[key] = []byte(value); field == "data" {
				var err error
				if values[key], err = base64.StdEncoding.DecodeString(value); err != nil {
					return nil, fmt.Errorf("the Secret's %s is not base64; encode it or move it to stringData", join(field, key))
				}
			}
		}
	}
	return values, nil
}
