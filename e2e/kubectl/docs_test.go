package kubectl

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

func TestTheManualsCommandsRun(t *testing.T) {
	w := shared(t)
	manual, err := os.ReadFile("../../docs/kubectl.md")
	if err != nil {
		t.Fatal(err)
	}
	script := "set -ex\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(manual, -1) {
		script += strings.ReplaceAll(string(block[1]), " -w\n", " -w --request-timeout=2s\n")
	}
	cmd := harness.Command("sh", "-c", script)
	cmd.Dir = t.TempDir()
	path := []string{filepath.Dir(w.path), filepath.Dir(harness.Program(t, "shoal")), os.Getenv("PATH")}
	cmd.Env = append(cmd.Env, "PATH="+strings.Join(path, ":"), "SHOAL_SERVER="+w.hub.URL, "KUBECACHEDIR="+w.cache)
	r := harness.Exec(t, cmd)
	if err := outcome(r, 0, "staging shop registry.example.com/shop:1.2.0"); err != nil || strings.Contains(r.Stderr, "No resources") {
		t.Errorf("%v\n%s", err, r.Stderr)
	}
}
