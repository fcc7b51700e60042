package registry

import (
	"errors"
	"fmt"
	"hash/fnv"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const maxServerLength = 2048

var (
	hostName    = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9_.])?$`)
	notInName   = regexp.MustCompile(`[^a-z0-9.]|\.\.+`)
	dashesAtDot = regexp.MustCompile(`[-.]*\.[-.]*`)
	defaultPort = map[string]uint64{"https": 443, "http": 80}
)

// NormalizeServer gives the one spelling of an API server's URL: a lower-case
// scheme (https if there is none) and host, no default port, and no trailing
// slash. Its errors never quote the input, which could hold a password.
func NormalizeServer(raw string) (string, error) {
	text := trim(raw)
	switch {
	case text == "":
		return "", errors.New("server is empty; give the API server's URL, such as https://api.example.com:6443")
	case len(text) > maxServerLength:
		return "", fmt.Errorf("server is longer than %d bytes", maxServerLength)
	case strings.ContainsFunc(text, unicode.IsSpace):
		return "", errors.New("server has a space or line break inside it; give one URL")
	case strings.ContainsAny(text, "?#"):
		return "", errors.New("server has a query or fragment; remove everything from the ? or #")
	case strings.Contains(text, "@"):
		return "", errors.New("server holds a user name or password; move credentials to the config")
	case !strings.Contains(text, "://"):
		text = "https://" + text
	}
	address, err := url.Parse(text)
	if err != nil {
		return "", errors.New("server is not a URL; write it like https://api.example.com:6443")
	}
	if defaultPort[address.Scheme] == 0 {
		return "", errors.New("server has an unknown scheme; use https:// or http://")
	}
	host, err := normalizeHost(address)
	if err != nil {
		return "", err
	}
	server := address.Scheme + "://" + host + strings.TrimRight(address.EscapedPath(), "/")
	if len(server) > maxServerLength {
		return "", fmt.Errorf("server is longer than %d bytes", maxServerLength)
	}
	return server, nil
}

func normalizeHost(address *url.URL) (string, error) {
	host := strings.ToLower(address.Hostname())
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && ip.Is6() && ip.Zone() == "" && strings.HasPrefix(address.Host, "["):
		host = "[" + ip.String() + "]"
	case !hostName.MatchString(host), host == "http", host == "https":
		return "", errors.New("server has no valid host; write it like https://api.example.com:6443, with an IPv6 address in brackets")
	}
	if address.Port() == "" {
		return host, nil
	}
	port, err := strconv.ParseUint(address.Port(), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("server has a port outside 1 to 65535")
	}
	if port == defaultPort[address.Scheme] {
		return host, nil
	}
	return host + ":" + strconv.FormatUint(port, 10), nil
}

// SecretName is the name that Argo CD gives a server's Secret.
func SecretName(server string) (string, error) {
	normal, err := NormalizeServer(server)
	if err != nil {
		return "", err
	}
	address, err := url.Parse(normal)
	if err != nil {
		return "", err
	}
	host := notInName.ReplaceAllString(address.Hostname(), "-")
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(trim(server)))
	name := fmt.Sprintf("cluster-%.220s-%d", host, hash.Sum32())
	return dashesAtDot.ReplaceAllString(name, "."), nil
}

// trim removes the spaces and invisible marks that editors and pasting leave around a value.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
}
