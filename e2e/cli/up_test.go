package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
	"github.com/shoal-fleet/shoal/protocol"
)

// install returns a maker of commands that run an installed shoal in an empty home.
func install(t *testing.T) func(args ...string) *exec.Cmd {
	root, err := harness.ModuleRoot()
	if err != nil {
		t.Fatal(err)
	}
	bin, home := t.TempDir(), t.TempDir()
	cmd := harness.Command("go", "install", "./cmd/shoal")
	cmd.Dir, cmd.Env = root, append(cmd.Env, "GOBIN="+bin, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go install: %v\n%s", err, out)
	}
	return func(args ...string) *exec.Cmd {
		cmd := harness.Command(filepath.Join(bin, "shoal"), args...)
		cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home, "KUBECONFIG=")
		return cmd
	}
}

func TestUp(t *testing.T) {
	w, shoal := shared(t), install(t)
	expect(t, harness.Exec(t, shoal("up")), 2, "no kubeconfig", "make demo")

	text, err := os.ReadFile(harness.WriteKubeconfig(t, map[string]harness.Endpoint{"prod": w.prod.Endpoint}))
	if err != nil {
		t.Fatal(err)
	}
	for way, data := range savedAs(string(text)) {
		t.Run(way, func(t *testing.T) {
			cmd := shoal("up", "--http-addr=127.0.0.1:0")
			cmd.Env = append(cmd.Env, "KUBECONFIG="+writeFile(t, "config", data))
			up := harness.StartProcess(t, "shoal up", cmd)
			up.WaitForLog(t, "Ready: 1 of 1 cluster")
			up.WaitForLog(t, "prod: Synced")

			tree := shoal("tree", "shop", "-o=json")
			tree.Env = append(tree.Env, regexp.MustCompile(`SHOAL_SERVER=\S+`).FindString(up.Logs()))
			var got, want []string
			for _, node := range decode(t, harness.Exec(t, tree), &protocol.Tree{}).Nodes {
				if node.Kind == "Pod" {
					got = append(got, node.Uid)
				}
			}
			for _, pod := range w.prod.List(t, "v1", "Pod", "shop") {
				want = append(want, string(pod.GetUID()))
			}
			sameSet(t, got, want)
			if code := up.Terminate(t); code != 0 {
				t.Errorf("it ended with %d", code)
			}
		})
	}
}
