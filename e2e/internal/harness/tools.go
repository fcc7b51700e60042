package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// ModernEtcd names, for [Tool], an etcd new enough for streaming lists.
const ModernEtcd = "etcd-3.7"

// recipe says where a tool can come from.
type recipe struct {
	conda     string // A conda-forge package and version.
	module    string // A nested module that pins goPackage. Without one, goPackage carries a version.
	goPackage string
	ldflags   string
	minutes   int // Of CPU, for the Go build.
}

// Kubernetes calls itself v0.0.0 unless the linker says otherwise.
const kubernetesVersionFlags = "-X k8s.io/component-base/version.gitVersion=v1.37.2" +
	" -X k8s.io/component-base/version.gitMajor=1 -X k8s.io/component-base/version.gitMinor=37"

var recipes = map[string]recipe{
	"kube-apiserver": {"kubernetes-server=1.34.3", "e2e/controlplane", "k8s.io/kubernetes/cmd/kube-apiserver", kubernetesVersionFlags, 15},
	"kubectl":        {"kubernetes-client=1.34.3", "e2e/controlplane", "k8s.io/kubernetes/cmd/kubectl", kubernetesVersionFlags, 5},
	"etcd":           {"etcd=3.4.16", "e2e/controlplane/etcd", "go.etcd.io/etcd/server/v3", "", 2},
	ModernEtcd:       {"", "e2e/controlplane/etcd", "go.etcd.io/etcd/server/v3", "", 2},
	"helm":           {"kubernetes-helm=4.2.0", "", "helm.sh/helm/v4/cmd/helm@v4.3.2", "", 6},
	"k9s":            {"k9s=0.50.18", "", "github.com/derailed/k9s@v0.50.18", "", 15},
	"grpcurl":        {"grpcurl=1.9.3", "", "github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3", "", 2},
}

// Tool returns the path of kube-apiserver, etcd, [ModernEtcd], kubectl, helm, k9s or
// grpcurl: from KUBEBUILDER_ASSETS if it is there, else from conda-forge if
// micromamba is installed, else built with Go. Installs happen once and are kept
// in the user's cache folder. PATH is not searched, because its kubectl may be
// any version, or a wrapper that talks to a real cluster.
func Tool(t TB, name string) string {
	t.Helper()
	path, err := findTool(contextOf(t), name)
	must(t, err, "finding "+name)
	return path
}

func findTool(ctx context.Context, name string) (string, error) {
	r, ok := recipes[name]
	if !ok {
		return "", errors.New("the harness has no recipe for it")
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path := filepath.Join(assets, name); exists(path) {
			return filepath.Abs(path)
		}
		if name == "etcd" || name == "kube-apiserver" {
			return "", fmt.Errorf("it is not in KUBEBUILDER_ASSETS (%s); correct that variable or unset it", assets)
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil && r.conda != "" {
		path, err := r.fromConda(ctx, name)
		if err == nil || ctx.Err() != nil {
			return path, err
		}
		announce("conda-forge could not supply %s, so Go will build it: %v", name, err)
	}
	return r.fromSource(ctx, name)
}

func (r recipe) fromConda(ctx context.Context, name string) (string, error) {
	dir, err := installOnce(strings.ReplaceAll(r.conda, "=", "-"), func(dir string) error {
		announce("Installing %s from conda-forge into %s. This happens once.", r.conda, dir)
		// Installs share micromamba's package cache, so they take turns.
		return withLock(filepath.Join(filepath.Dir(dir), "micromamba"), func() error {
			return runToEnd(ctx, exec.Command("micromamba", "create", "--yes", "--quiet",
				"--prefix", dir, "--override-channels", "--channel", "conda-forge", r.conda))
		})
	})
	return filepath.Join(dir, "bin", name), err
}

func (r recipe) fromSource(ctx context.Context, name string) (string, error) {
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	var pins []byte
	if r.module != "" {
		pins, err = os.ReadFile(filepath.Join(root, r.module, "go.mod"))
		if err != nil {
			return "", err
		}
	}
	dir, err := installOnce(name+"-go-"+shortHash(r.goPackage+r.ldflags+string(pins)), func(dir string) error {
		announce("Building %s with Go into %s. This happens once, and takes about %d minutes of CPU time.", name, dir, r.minutes)
		args := []string{"go", "install", r.goPackage}
		if r.module != "" {
			args = []string{"go", "build", "-ldflags", r.ldflags, "-o", filepath.Join(dir, name), r.goPackage}
		}
		cmd := exec.Command("nice", args...)
		cmd.Dir = filepath.Join(root, r.module)
		cmd.Env = append(os.Environ(), "GOBIN="+dir, "GOWORK=off", "CGO_ENABLED=0")
		return runToEnd(ctx, cmd)
	})
	return filepath.Join(dir, name), err
}

// installOnce fills a folder of the cache. Only a marker that is written last
// makes it count, so what an interrupted install left is thrown away.
func installOnce(name string, install func(dir string) error) (string, error) {
	dir, err := cachePath(name)
	if err != nil {
		return "", err
	}
	marker := filepath.Join(dir, ".complete")
	if exists(marker) {
		return dir, nil
	}
	return dir, withLock(dir, func() error {
		if exists(marker) {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := install(dir); err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o644)
	})
}

func cachePath(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "shoal")
	return filepath.Join(cache, name), os.MkdirAll(cache, 0o755)
}

// withLock excludes other goroutines and processes. The kernel frees the lock of one that dies.
func withLock(path string, f func() error) error {
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	return f()
}

// ModuleRoot is the checkout that this program was built from.
func ModuleRoot() (string, error) {
	_, source, _, _ := runtime.Caller(0)
	workingDir, _ := os.Getwd()
	for _, dir := range []string{source, workingDir} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if exists(filepath.Join(dir, "e2e", "controlplane", "go.mod")) {
				return dir, nil
			}
		}
	}
	return "", errors.New("cannot find Shoal's source; run this inside the checkout")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func shortHash(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// announce bypasses the test log, which would show a long wait only after it.
func announce(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
