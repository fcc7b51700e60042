package management

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/shoal-fleet/shoal/internal/registry"
)

const kubeconfig = `clusters:
- {name: c, cluster: {server: "https://example.com"}}
contexts:
- {name: one, context: {cluster: c, user: one}}
- {name: two, context: {cluster: c, user: two}}
users:
- {name: one, user: {token: first}}
- {name: two, user: {token: second}}
`

func TestFilesAreFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write := func(name, text string) string {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(4 * filePeriod) // on the bubble's clock
			return path
		}
		const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {resource.customLabels: team}}"
		log, _ := test.NewNullLogger()
		s, err := Open(Config{ClustersFrom: "Kubeconfig", Kubeconfig: write("config", kubeconfig), SettingsFile: write("cm", configMap)}, log)
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = s.Run(t.Context()) }()
		<-s.Changed()
		first := s.State()
		if len(first.Find("EXAMPLE.com/")) != 2 || len(first.Find("one")) != 1 || !errors.Is(s.Writer().Delete(t.Context(), first.Clusters[0]), registry.ErrReadOnly) {
			t.Errorf("the first state is %+v", first)
		}
		write("config", kubeconfig+"# a comment\n")
		if len(s.Changed()) > 0 || !s.State().ConfirmedAt.After(first.ConfirmedAt) {
			t.Error("only ConfirmedAt should have moved")
		}
		for length := range len(kubeconfig) {
			write("config", kubeconfig[:length])
			if state := s.State(); len(state.Clusters) != 2 || state.Clusters[0] != first.Clusters[0] {
				t.Fatalf("a file cut to %q gave %+v", kubeconfig[:length], state)
			}
		}
		write("cm", configMap[:40])
		if state := s.State(); state.Settings != first.Settings || state.SettingsError == "" {
			t.Errorf("cut settings gave %+v", state)
		}
		write("cm", strings.Replace(configMap, "team", "owner", 1))
		write("config", strings.Replace(kubeconfig, "second", "rotated", 1))
		state := s.State()
		if state.Stale || state.Clusters[0] != first.Clusters[0] || state.Clusters[1].AccessHash() == first.Clusters[1].AccessHash() || state.Settings.CustomLabels[0] != "owner" {
			t.Errorf("new files gave %+v", state)
		}
	})
}
