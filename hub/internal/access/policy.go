package access

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const minTokenBytes = 16

// policy is the content of an access file.
type policy struct {
	tokens map[digest]*identity
	rules  []*rule
}

type tokenEntry struct {
	User   string   `yaml:"user"`
	Groups []string `yaml:"groups"`
	Token  string   `yaml:"token"`
	SHA256 string   `yaml:"sha256"`
}

type ruleEntry struct {
	Users    []string `yaml:"users"`
	Groups   []string `yaml:"groups"`
	Rights   []string `yaml:"rights"`
	Clusters []string `yaml:"clusters"`
	// These are nodes, to tell a key that is empty from one that is left out.
	ClusterSelector yaml.Node `yaml:"clusterSelector"`
	Namespaces      yaml.Node `yaml:"namespaces"`
	Apps            yaml.Node `yaml:"apps"`
}

var (
	lineNumber = regexp.MustCompile(`line \d+`)
	// unknownKey takes only a key that is made of words, and so is no token.
	unknownKey = regexp.MustCompile(`(line \d+): field ([A-Za-z_-]{1,15}|(?i:sha-?\d+)|[a-z]{1,12}(?:[A-Z_-][a-z]{2,12}){1,2}) not found`)
)

func parsePolicy(text []byte) (*policy, error) {
	var file struct {
		Tokens []tokenEntry `yaml:"tokens"`
		Rules  []ruleEntry  `yaml:"rules"`
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		// The parser quotes the text it stumbled on, which may be a token.
		if key := unknownKey.FindStringSubmatch(err.Error()); key != nil {
			return nil, fmt.Errorf("%s: the key %q is not known; the file has tokens (user, groups, token or sha256) "+
				"and rules (users, groups, rights, clusters, clusterSelector, namespaces, apps)", key[1], key[2])
		}
		return nil, fmt.Errorf(`%s; want YAML with the lists tokens (user, groups, token or sha256) `+
			`and rules (users, groups, rights, clusters, clusterSelector, namespaces, apps), and "*" in quotes`,
			strings.TrimSuffix("unexpected text at "+lineNumber.FindString(err.Error()), " at "))
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more than one YAML document; merge them")
	}
	p := &policy{tokens: map[digest]*identity{}}
	for i, entry := range file.Tokens {
		if err := p.addToken(entry); err != nil {
			return nil, fmt.Errorf("token %d: %w", i+1, err)
		}
	}
	for i, entry := range file.Rules {
		r, err := parseRule(entry)
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		r.number, p.rules = i+1, append(p.rules, r)
	}
	return p, nil
}

func (p *policy) addToken(entry tokenEntry) error {
	user, text, sum := strings.TrimSpace(entry.User), strings.TrimSpace(entry.Token), strings.TrimSpace(entry.SHA256)
	key := sha256.Sum256([]byte(text))
	switch {
	case user == "":
		return errors.New("it names no user; add one")
	case (text == "") == (sum == ""):
		return errors.New("give either token or sha256")
	case sum != "":
		raw, err := hex.DecodeString(sum)
		if err != nil || len(raw) != sha256.Size {
			return errors.New("sha256 is not 64 hexadecimal digits; make it with: printf %s TOKEN | sha256sum")
		}
		key = digest(raw)
	case len(text) < minTokenBytes || len(strings.Fields(text)) > 1:
		return fmt.Errorf("a token needs at least %d characters and no spaces; make one with: openssl rand -hex 32", minTokenBytes)
	}
	if p.tokens[key] != nil {
		return errors.New("an earlier entry has the same token; give each its own")
	}
	groups := trimmed(entry.Groups)
	p.tokens[key] = &identity{
		account: account{fromFile, user}, groups: groups, subject: user, claims: map[string][]string{"groups": groups},
	}
	return nil
}

func trimmed(values []string) []string {
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}
