//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// These addresses and folders exist only inside the node.
const (
	nodeIP       = "10.244.0.1"
	podRange     = "10.244.0.0/24"
	serviceRange = "10.96.0.0/24"
	apiServiceIP = "10.96.0.1"

	configDir = "/run/node"
	homeDir   = "/run/home"
	tempDir   = "/run/tmp"
)

// kubeletSysctls are machine-wide. Kubelet insists on these values, so it is shown files that hold them.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

func namespaces() (map[string]string, error) {
	ids := map[string]string{}
	for _, kind := range []string{"net", "mnt", "pid", "uts", "ipc", "cgroup"} {
		id, err := os.Readlink("/proc/self/ns/" + kind)
		if err != nil {
			return nil, err
		}
		ids[kind] = id
	}
	return ids, nil
}

// setup does nothing after its first error, so no step runs without the protection of those before it.
type setup struct{ err error }

func (s *setup) do(what string, step func() error) {
	if s.err == nil {
		if err := step(); err != nil {
			s.err = fmt.Errorf("%s: %w", what, err)
		}
	}
}

func (s *setup) mount(source, target, kind string, flags uintptr, options string) {
	s.do("mounting "+target, func() error { return syscall.Mount(source, target, kind, flags, options) })
}

func (s *setup) bind(source, target string) { s.mount(source, target, "", syscall.MS_BIND, "") }

func (s *setup) readOnly(target string) {
	s.mount("", target, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
}

func (s *setup) mkdir(dir string) {
	s.do("making a folder", func() error { return os.MkdirAll(dir, 0o755) })
}

func (s *setup) write(path, content string) {
	s.do("writing a file", func() error { return os.WriteFile(path, []byte(content), 0o644) })
}

// cover shows content in place of a file, which itself is not touched.
func (s *setup) cover(target, content string) {
	source := filepath.Join(configDir, "cover"+strings.ReplaceAll(target, "/", "-"))
	s.write(source, content+"\n")
	s.bind(source, target)
}

func (p *plan) isolate() error {
	inside, err := namespaces()
	if err != nil {
		return err
	}
	for kind, id := range inside {
		if p.Outside[kind] == "" || p.Outside[kind] == id {
			return fmt.Errorf("the %s namespace is not a new one, so nothing was set up", kind)
		}
	}
	s := &setup{}
	p.mountAll(s)
	s.do("naming the host", func() error { return syscall.Sethostname([]byte("node")) })
	for _, line := range []string{
		"link set lo up",
		"link add cni0 address 02:00:00:00:00:01 type bridge", // Or else the address would follow the bridge's ports.
		"address add " + nodeIP + "/24 dev cni0",
		"link set cni0 up",
		"route add " + serviceRange + " dev cni0",
	} {
		s.do("making the network", func() error {
			_, err := run(exec.Command("ip", strings.Fields(line)...))
			return err
		})
	}
	// Both belong to the network namespace. Replies from a Service must pass conntrack, even within the bridge.
	s.write("/proc/sys/net/ipv4/ip_forward", "1")
	s.write("/proc/sys/net/bridge/bridge-nf-call-iptables", "1")
	return s.err
}

func (p *plan) mountAll(s *setup) {
	s.mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")
	s.mount("tmpfs", "/run", "tmpfs", 0, "mode=755") // This hides the machine's sockets.
	for _, dir := range []string{configDir + "/cni", homeDir, tempDir} {
		s.mkdir(dir)
	}
	for _, dir := range []string{"/var/lib", "/var/log"} {
		s.mkdir(p.State + dir)
		s.bind(p.State+dir, dir)
	}

	s.mount("proc", "/proc", "proc", 0, "")
	s.mount("sysfs", "/sys", "sysfs", syscall.MS_RDONLY, "")
	s.mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755")
	for _, c := range p.Cgroups {
		options := c.Controllers
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		s.mkdir(c.mountPoint())
		s.mount("cgroup", c.mountPoint(), "cgroup", 0, options)
	}

	s.bind("/proc/sys", "/proc/sys")
	s.bind("/proc/sys/net", "/proc/sys/net")
	s.readOnly("/proc/sys")
	for name, value := range kubeletSysctls {
		s.cover("/proc/sys/"+name, value)
	}
	s.cover("/etc/resolv.conf", "nameserver "+nodeIP)
	s.cover("/etc/hosts", "127.0.0.1 localhost\n"+nodeIP+" node")
	s.readOnly("/")
	// Kubelet needs shared mounts. They were cut off from the machine's above.
	s.mount("", "/", "", syscall.MS_REC|syscall.MS_SHARED, "")
}
