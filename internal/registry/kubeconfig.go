package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// ErrNoKubeconfig means that no kubeconfig file exists where one was looked for.
var ErrNoKubeconfig = errors.New("no kubeconfig found")

// KubeconfigPaths lists the files to merge: explicitPath, else those of
// KUBECONFIG, else ~/.kube/config.
func KubeconfigPaths(explicitPath string) []string {
	home, _ := os.UserHomeDir()
	if _, err := os.Stat(explicitPath); err == nil {
		return []string{explicitPath}
	}
	var paths []string
	for _, path := range filepath.SplitList(cmp.Or(explicitPath, os.Getenv("KUBECONFIG"))) {
		path = trim(path)
		if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
			path = filepath.Join(home, rest)
		}
		if path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return []string{filepath.Join(home, ".kube", "config")}
	}
	return paths
}

// LoadKubeconfig reads and merges the files of KubeconfigPaths as kubectl does:
// the first to define a name wins, and missing files are skipped. Paths in the
// result are absolute. Errors never quote a value.
func LoadKubeconfig(explicitPath string) (*clientcmdapi.Config, error) {
	merged, found := clientcmdapi.NewConfig(), false
	paths := KubeconfigPaths(explicitPath)
	for _, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		text, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("kubeconfig: %w", err)
		}
		if err := mergeKubeconfig(merged, text, path); err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w", path, err)
		}
		found = true
	}
	if !found {
		return nil, fmt.Errorf("%w at %s; name one with --kubeconfig or KUBECONFIG", ErrNoKubeconfig, strings.Join(paths, ", "))
	}
	if err := clientcmd.ResolveLocalPaths(merged); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	return merged, nil
}

// kubeconfigFile holds its entries raw, so that one which does not parse harms no other.
type kubeconfigFile struct {
	Kind           string `json:"kind"`
	CurrentContext string `json:"current-context"`

	Clusters, Users, Contexts []struct {
		Name                   json.RawMessage
		Cluster, User, Context json.RawMessage
	}
}

func mergeKubeconfig(into *clientcmdapi.Config, text []byte, path string) error {
	objects, err := textfile.Objects(text)
	if err != nil {
		return err
	}
	for _, object := range objects {
		var file kubeconfigFile
		if json.Unmarshal(object, &file) != nil || (file.Kind != "" && !strings.EqualFold(strings.TrimSpace(file.Kind), "Config")) {
			return errors.New("this is not a kubeconfig: expected kind Config, with lists of clusters, users and contexts")
		}
		into.CurrentContext = cmp.Or(into.CurrentContext, file.CurrentContext)
		for _, e := range file.Clusters {
			addEntry(into.Clusters, e.Name, e.Cluster, clientcmdv1.Convert_v1_Cluster_To_api_Cluster,
				func(c *clientcmdapi.Cluster) { c.LocationOfOrigin = path })
		}
		for _, e := range file.Users {
			addEntry(into.AuthInfos, e.Name, e.User, clientcmdv1.Convert_v1_AuthInfo_To_api_AuthInfo, func(u *clientcmdapi.AuthInfo) {
				u.LocationOfOrigin = path
				if u.Exec != nil && u.Exec.InteractiveMode == "" {
					u.Exec.InteractiveMode = clientcmdapi.IfAvailableExecInteractiveMode
				}
			})
		}
		for _, e := range file.Contexts {
			name := addEntry(into.Contexts, e.Name, e.Context, clientcmdv1.Convert_v1_Context_To_api_Context,
				func(c *clientcmdapi.Context) { c.LocationOfOrigin = path })
			if name != "" && into.Contexts[name] == nil {
				into.Contexts[name] = clientcmdapi.NewContext() // kept, to be reported as unusable
			}
		}
	}
	return nil
}

// addEntry adds a named entry unless the name is taken or the entry does not parse.
func addEntry[Wire, Entry any](
	to map[string]*Entry, rawName, body json.RawMessage, convert func(*Wire, *Entry, conversion.Scope) error, finish func(*Entry),
) (name string) {
	if json.Unmarshal(rawName, &name) != nil {
		name = string(rawName) // YAML takes a name like 2024 for a number
	}
	if name == "" || to[name] != nil {
		return name
	}
	var wire Wire
	var entry Entry
	if (len(body) == 0 || json.Unmarshal(body, &wire) == nil) && convert(&wire, &entry, nil) == nil {
		finish(&entry)
		to[name] = &entry
	}
	return name
}
