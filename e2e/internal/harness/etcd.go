package harness

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
)

// EtcdOptions configures [StartEtcd].
type EtcdOptions struct {
	// StreamingLists picks an etcd with which the API server serves streaming
	// lists. It is built with Go on first use. Otherwise they depend on which etcd
	// [Tool] finds: with conda-forge's they are refused.
	StreamingLists bool
}

// Etcd is a running etcd. Several API servers can share one.
type Etcd struct {
	URL string

	program, peerURL, dataDir string
	process                   *Process
}

// StartEtcd starts an etcd that never waits for the disk.
func StartEtcd(t TB, options EtcdOptions) *Etcd {
	t.Helper()
	tool := "etcd"
	if options.StreamingLists {
		tool = ModernEtcd
	}
	e := &Etcd{
		program: Tool(t, tool),
		URL:     "http://" + FreeAddr(t),
		peerURL: "http://" + FreeAddr(t),
		dataDir: filepath.Join(TempDir(t), "etcd"),
	}
	t.Cleanup(func() { e.process.finish(t) })
	e.start(t)
	return e
}

func (e *Etcd) start(t TB) {
	t.Helper()
	cmd := Command(e.program,
		"--data-dir="+e.dataDir, "--unsafe-no-fsync", "--logger=zap", "--log-level=error",
		"--listen-client-urls="+e.URL, "--advertise-client-urls="+e.URL,
		"--listen-peer-urls="+e.peerURL, "--initial-advertise-peer-urls="+e.peerURL,
		"--initial-cluster=default="+e.peerURL, "--heartbeat-interval=50", "--election-timeout=250")
	if runtime.GOARCH != "amd64" {
		cmd.Env = append(cmd.Env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	}
	process, err := spawn("etcd", cmd)
	must(t, err, "starting etcd")
	e.process = process
	process.waitUntil(t, "become healthy", func() error {
		return probe(contextOf(t), http.DefaultClient, e.URL+"/health")
	})
}

// Backup is a copy of etcd's data.
type Backup struct{ dir string }

// Backup saves the data of the cluster's etcd, without dropping a connection.
func (c *Cluster) Backup(t TB) Backup {
	t.Helper()
	if c.options.Etcd != nil {
		t.Fatalf("a rewind would harm the other users of this etcd; leave ClusterOptions.Etcd empty")
	}
	backup := Backup{dir: TempDir(t)}
	c.etcd.process.Pause()
	defer c.etcd.process.Resume()
	must(t, os.CopyFS(backup.dir, os.DirFS(c.etcd.dataDir)), "copying etcd's data")
	return backup
}

// Rewind restores a backup and restarts the API server, so that objects and
// resource versions really go back.
func (c *Cluster) Rewind(t TB, backup Backup) {
	t.Helper()
	c.Stop()
	c.etcd.process.Kill()
	must(t, os.RemoveAll(c.etcd.dataDir), "removing etcd's data")
	must(t, os.Mkdir(c.etcd.dataDir, 0o700), "restoring etcd's data")
	must(t, os.CopyFS(c.etcd.dataDir, os.DirFS(backup.dir)), "restoring etcd's data")
	c.etcd.start(t)
	c.Start(t)
}
