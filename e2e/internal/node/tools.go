//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

const coreDNS = "coredns=1.8.4"

// These are unpacked, not installed, so no maintainer script runs and no daemon
// starts. The one named prometheus supplies promtool.
var debianPackages = []string{
	"containerd", "runc", "containernetworking-plugins", "nftables", "libnftables1", "libnftnl11", "libxtables12",
	"libmnl0", "libjansson4", "libedit2", "libseccomp2", "prometheus",
}

// tools says where the node's programs are.
type tools struct {
	// Cache is the user's cache folder, and Runtime holds the unpacked packages.
	Cache, Runtime string
	Path           []string
}

func findTools(ctx context.Context, t harness.TB) tools {
	for _, program := range []string{"micromamba", "apt-get", "dpkg", "ip"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("a node needs %s; install it, or, %s", program, useAnotherCluster)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatalf("%v", err)
	}
	name := fmt.Sprintf("node-runtime-%.6x", sha256.Sum256([]byte(coreDNS+strings.Join(debianPackages, " "))))
	found := tools{Cache: cache, Runtime: filepath.Join(cache, "shoal", name)}
	// The API server's package also has the other programs of Kubernetes.
	for _, program := range []string{"kubectl", "helm", "etcd", "kube-apiserver"} {
		found.Path = append(found.Path, filepath.Dir(harness.Tool(t, program)))
	}
	if _, err := os.Stat(filepath.Join(found.Path[len(found.Path)-1], "kubelet")); err != nil {
		t.Fatalf("there is no kubelet beside kube-apiserver; unset KUBEBUILDER_ASSETS, so that both come from conda-forge")
	}
	if _, err := os.Stat(found.Runtime); err != nil {
		t.Logf("Unpacking containerd, CoreDNS and their like into %s. This happens once.", found.Runtime)
		if err := unpackRuntime(ctx, found.Runtime); err != nil {
			t.Fatalf("%v", err)
		}
	}
	for _, dir := range []string{"usr/bin", "usr/sbin", "coredns/bin"} {
		found.Path = append(found.Path, filepath.Join(found.Runtime, dir))
	}
	return found
}

// unpackRuntime works aside and renames, so that an interrupted run leaves nothing half done.
func unpackRuntime(ctx context.Context, dir string) error {
	work, err := os.MkdirTemp(filepath.Dir(dir), "node-download-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	// With package lists of its own, apt leaves the machine's alone, and does not depend on their age.
	apt := []string{"apt-get", "-qq", "-o", "Dir::State::Lists=" + work, "-o", "Dir::Cache=" + work, "-o", "APT::Sandbox::User=root"}
	steps := [][]string{
		slices.Concat(apt, []string{"update"}),
		slices.Concat(apt, []string{"download"}, debianPackages),
		{"sh", "-ec", `for deb in *.deb; do dpkg --extract "$deb" root; done`},
		{"micromamba", "create", "--yes", "--quiet", "--prefix", filepath.Join(work, "root", "coredns"), "--override-channels", "--channel", "conda-forge", coreDNS},
	}
	for _, step := range steps {
		cmd := exec.CommandContext(ctx, step[0], step[1:]...)
		cmd.Dir = work
		if _, err := run(cmd); err != nil {
			return err
		}
	}
	if err := os.Rename(filepath.Join(work, "root"), dir); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// environment replaces the user's, so that no proxy setting or kubeconfig gets in.
func (t tools) environment() []string {
	// The patterns are well formed.
	libraries, _ := filepath.Glob(filepath.Join(t.Runtime, "usr/lib/*-linux-gnu"))
	older, _ := filepath.Glob(filepath.Join(t.Runtime, "lib/*-linux-gnu"))
	return []string{
		"PATH=" + strings.Join(t.Path, ":") + ":" + os.Getenv("PATH"),
		"LD_LIBRARY_PATH=" + strings.Join(append(libraries, older...), ":"),
		"HOME=" + homeDir, "TMPDIR=" + tempDir, "KUBECONFIG=" + configDir + "/kubeconfig",
		"XDG_CACHE_HOME=" + t.Cache, "HELM_CACHE_HOME=" + homeDir + "/helm",
		"SHOAL_BIN_DIR=" + os.Getenv("SHOAL_BIN_DIR"),
	}
}
