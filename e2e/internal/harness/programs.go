package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

var programSources = map[string]string{"shoal-hub": "./cmd/hub", "shoal-agent": "./cmd/agent", "shoal": "./cmd/shoal"}

// builtPrograms maps a name to its path, once this process has built it.
var builtPrograms sync.Map

// Program returns the path of shoal-hub, shoal-agent or shoal: in SHOAL_BIN_DIR
// if that is set, else built from the checkout.
func Program(t TB, name string) string {
	t.Helper()
	path, err := findProgram(contextOf(t), name)
	must(t, err, "finding "+name)
	return path
}

func findProgram(ctx context.Context, name string) (string, error) {
	source, ok := programSources[name]
	if !ok {
		return "", errors.New("it is not one of Shoal's programs")
	}
	if dir := os.Getenv("SHOAL_BIN_DIR"); dir != "" {
		if path := filepath.Join(dir, name); exists(path) {
			return filepath.Abs(path)
		}
		return "", fmt.Errorf("it is not in SHOAL_BIN_DIR (%s); run make build, and give an absolute path", dir)
	}
	if path, ok := builtPrograms.Load(name); ok {
		return path.(string), nil
	}
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	// With a fixed place for each checkout, Go links only when the source has changed.
	dir, err := cachePath("programs-" + shortHash(root))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	cmd := exec.Command("go", "build", "-o", path, source)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := withLock(dir, func() error { return runToEnd(ctx, cmd) }); err != nil {
		return "", err
	}
	builtPrograms.Store(name, path)
	return path, nil
}

// Command prepares a program with the user's clusters, cloud accounts, proxies
// and Shoal settings out of its reach. Append to its Env to give it some.
func Command(path string, args ...string) *exec.Cmd {
	hidden := []string{"SHOAL_", "KUBE", "ARGOCD_", "AWS_", "ETCD_", "HTTP_PROXY=", "HTTPS_PROXY=", "ALL_PROXY="}
	cmd := exec.Command(path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(hidden, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(entry), prefix) })
	})
	cmd.Env = append(cmd.Env, "KUBECONFIG="+os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
	return cmd
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Exec runs cmd to its end. An exit status other than 0 is a result, not a failure.
func Exec(t TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p, err := spawn(cmd.String(), cmd)
	must(t, err, "starting "+cmd.Path)
	defer p.Kill()
	code := p.Wait(t)
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: code}
}

// Shoal runs the shoal command.
func Shoal(t TB, args ...string) Result {
	t.Helper()
	return Exec(t, Command(Program(t, "shoal"), args...))
}
