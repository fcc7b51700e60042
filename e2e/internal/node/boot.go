//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

// daemons maps a process ID to its program.
type daemons map[int]string

func logPath(name string) string { return "/var/log/" + name + ".log" }

func (p *plan) boot() (daemons, error) {
	running := daemons{}
	expand, err := p.expander()
	if err != nil {
		return running, err
	}
	s := &setup{}
	start := func(names ...string) {
		for _, name := range names {
			s.do("starting "+name, func() error { return running.start(name, strings.Fields(expand.Replace(commands[name]))) })
		}
	}
	await := func(want string, command ...string) {
		s.do("waiting for the node", func() error { return running.await(want, command) })
	}
	kubectl := func(want, args string) { await(want, strings.Fields("kubectl --request-timeout 5s "+args)...) }

	s.do("writing the configuration", func() error { return p.writeConfig(expand) })
	start("containerd", "etcd", "kube-apiserver")
	for _, image := range append(p.Images, configDir+"/pause.tar") {
		await("", "ctr", "--namespace", "k8s.io", "images", "import", image)
	}
	kubectl("ok", "get --raw /readyz")
	start("kube-controller-manager", "kube-scheduler", "kubelet", "coredns")
	kubectl("node", "get node node")
	start("kube-proxy")
	kubectl("[True]", `get node node -o jsonpath=[{.spec.taints}{.status.conditions[?(@.type=="Ready")].status}]`)
	kubectl("", "get serviceaccount/default configmap/kube-root-ca.crt")
	await(apiServiceIP, "nft", "list", "table", "ip", "kube-proxy")
	await(apiServiceIP, "getent", "hosts", "kubernetes.default.svc.cluster.local")
	return running, s.err
}

func (d daemons) start(name string, args []string) error {
	log, err := os.Create(logPath(name))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	d[cmd.Process.Pid] = name
	return nil
}

// await repeats a command until it succeeds with want in its output.
func (d daemons) await(want string, command []string) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(500 * time.Millisecond) {
		out, err := run(exec.Command(command[0], command[1:]...))
		if err == nil && strings.Contains(out, want) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%q did not print %q, but %q", command, want, out), err)
		}
		for pid, name := range d {
			if ended, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil); ended == pid {
				return fmt.Errorf("%s has ended", name)
			}
		}
	}
}

// reapUntil collects the orphans that container shims leave, until the command ends.
func (d daemons) reapUntil(command int) (int, error) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, err
		case pid == command && status.Exited():
			return status.ExitStatus(), nil
		case pid == command:
			return 0, fmt.Errorf("the command was ended by a signal: %s", status.Signal())
		case d[pid] != "":
			d.showLogs()
			return 0, fmt.Errorf("%s has ended", d[pid])
		}
	}
}

func (d daemons) showLogs() {
	for _, name := range d {
		log, _ := os.ReadFile(logPath(name)) // A missing log shows as an empty one.
		fmt.Fprintf(os.Stderr, "--- the end of %s's log\n%s\n", name, log[max(0, len(log)-2000):])
	}
}
