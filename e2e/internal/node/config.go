//go:build linux

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/shoal-fleet/shoal/e2e/internal/testca"
	"github.com/shoal-fleet/shoal/internal/tools/release/archive"
)

const pauseImage = "localhost/pause:1"

// configFiles go in configDir. $NAME stands for a value of expander.
var configFiles = map[string]string{
	"kubeconfig": `
apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://$IP:6443", certificate-authority: $DIR/ca.crt}}]
users: [{name: admin, user: {client-certificate: $DIR/admin.crt, client-key: $DIR/admin.key}}]
`,
	"containerd.toml": `
version = 2
disabled_plugins = [
  "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
# A negative score needs CAP_SYS_RESOURCE, which root in a sandbox may lack.
restrict_oom_score_adj = true
# Profiles are machine-wide.
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$RUNTIME/usr/lib/cni"
conf_dir = "$DIR/cni"
`,
	"cni/10-bridge.conflist": `{
  "cniVersion": "1.0.0", "name": "pods",
  "plugins": [{
    "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true, "ipMasq": false,
    "ipam": {"type": "host-local", "subnet": "$PODS", "routes": [{"dst": "$SERVICES"}]}
  }]
}`,
	"kubelet.yaml": `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $IP
tlsCertFile: $DIR/server.crt
tlsPrivateKeyFile: $DIR/server.key
authentication: {x509: {clientCAFile: $DIR/ca.crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Check the kernel's settings, and never write them.
protectKernelDefaults: true
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: $FILES
# A full disk must not cost images that cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
clusterDNS: [$IP]
clusterDomain: cluster.local
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/volume-plugins
syncFrequency: 5s
nodeStatusUpdateFrequency: 2s
`,
	"Corefile": `
.:53 {
  bind $IP
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $DIR/kubeconfig node
  }
}
`,
}

// commands holds the arguments of each daemon.
var commands = map[string]string{
	"containerd": `--config $DIR/containerd.toml`,
	"etcd":       `--data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379`,
	"kube-apiserver": `--etcd-servers http://127.0.0.1:2379 --bind-address $IP --advertise-address $IP --service-cluster-ip-range $SERVICES
		--tls-cert-file $DIR/server.crt --tls-private-key-file $DIR/server.key --client-ca-file $DIR/ca.crt --authorization-mode RBAC
		--service-account-issuer https://kubernetes.default.svc
		--service-account-key-file $DIR/accounts.key --service-account-signing-key-file $DIR/accounts.key
		--kubelet-client-certificate $DIR/admin.crt --kubelet-client-key $DIR/admin.key --kubelet-certificate-authority $DIR/ca.crt
		--kubelet-preferred-address-types InternalIP`,
	"kube-controller-manager": `--kubeconfig $DIR/kubeconfig --leader-elect=false --secure-port 0 --root-ca-file $DIR/ca.crt
		--service-account-private-key-file $DIR/accounts.key --flex-volume-plugin-dir /var/lib/volume-plugins
		--feature-gates WatchListClient=false`,
	"kube-scheduler": `--kubeconfig $DIR/kubeconfig --leader-elect=false --secure-port 0`,
	"kubelet":        `--kubeconfig $DIR/kubeconfig --config $DIR/kubelet.yaml --node-ip $IP`,
	// The zeros leave conntrack alone, since the size of its table is machine-wide.
	"kube-proxy": `--kubeconfig $DIR/kubeconfig --proxy-mode nftables --cluster-cidr $PODS --oom-score-adj 0
		--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0`,
	"coredns": `-conf $DIR/Corefile`,
}

func (p *plan) expander() (*strings.Replacer, error) {
	var files syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return strings.NewReplacer("$DIR", configDir, "$IP", nodeIP, "$PODS", podRange, "$SERVICES", serviceRange,
		"$PAUSE", pauseImage, "$RUNTIME", p.Tools.Runtime, "$FILES", strconv.FormatUint(files.Max, 10)), err
}

func (p *plan) writeConfig(expand *strings.Replacer) error {
	self, err := os.ReadFile(p.Self)
	if err != nil {
		return err
	}
	pause, err := archive.Image{
		Name: pauseImage, Architecture: runtime.GOARCH, Command: []string{"/node", "-pause"},
		Files: []archive.File{{Name: "node", Mode: 0o755, Data: self}},
	}.Archive()
	if err != nil {
		return err
	}
	ca := testca.New()
	server, admin := ca.Server(nodeIP, apiServiceIP, "kubernetes.default.svc"), ca.Client("admin", "system:masters")
	files := map[string][]byte{
		"ca.crt": ca.CertPEM, "server.crt": server.CertPEM, "server.key": server.KeyPEM, "admin.crt": admin.CertPEM, "admin.key": admin.KeyPEM,
		"accounts.key": testca.New().KeyPEM, "pause.tar": pause,
	}
	for name, text := range configFiles {
		files[name] = []byte(expand.Replace(text))
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(configDir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
