//go:build linux

// Command node runs another command beside a real single-node Kubernetes, with
// kubelet, containerd, kube-proxy and DNS, and no image registry:
//
//	node -image bin/shoal-image.tar COMMAND...
//
// Both live in namespaces and cgroups that node makes and removes. They have no
// link to the outside, and see the machine's files and kernel settings read-only.
// The command gets KUBECONFIG, with the context "node", and can dial pods and
// Services. It needs root, cgroup v1, micromamba, and Debian's apt-get.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/shoal-fleet/shoal/e2e/internal/harness"
)

// planVariable carries the plan from one stage to the next.
const planVariable = "NODE_PLAN"

// plan is what the stages inside are told.
type plan struct {
	Self, State string
	Images      []string
	Command     []string
	Limit       time.Duration
	Cgroups     []cgroup
	// Outside identifies the namespaces that must be left alone.
	Outside map[string]string
	Tools   tools
}

func main() {
	code, err := dispatch()
	if err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		code = 2
	}
	os.Exit(code)
}

// dispatch picks the stage. The program starts itself to enter the cgroups, as
// the node's PID 1, and as each pod's pause container.
func dispatch() (int, error) {
	if len(os.Args) == 2 && os.Args[1] == "-pause" {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		<-ctx.Done()
		return 0, nil
	}
	var p plan
	encoded, inside := os.LookupEnv(planVariable)
	if !inside {
		return p.supervise()
	}
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return 0, fmt.Errorf("%s is set, but not by this program; unset it", planVariable)
	}
	if os.Getpid() != 1 {
		return 0, p.enter()
	}
	return p.runInside()
}

func (p *plan) supervise() (code int, err error) {
	flag.Func("image", "an image `archive` to load; repeat for more", func(path string) error {
		p.Images = append(p.Images, path)
		_, err := os.Stat(path)
		return err
	})
	flag.DurationVar(&p.Limit, "limit", 15*time.Minute, "the time after which the node ends itself")
	flag.Parse()
	p.Command = flag.Args()
	if len(p.Command) == 0 {
		return 0, errors.New("there is no command to run; try: node kubectl get nodes")
	} else if os.Geteuid() != 0 {
		return 0, errors.New("a node needs root; " + useAnotherCluster)
	}
	p.Self, err = os.Executable()
	if err != nil {
		return 0, err
	}
	p.Outside, err = namespaces()
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	p.Cgroups, err = planCgroups(fmt.Sprintf("shoal-node-%d", os.Getpid()))
	if err != nil {
		return 0, err
	}
	if err := harness.Run(ctx, func(t harness.TB) { p.Tools = findTools(ctx, t) }); err != nil {
		return 0, err
	}
	// The cache is on a real disk, which overlayfs needs and /tmp may not be.
	p.State, err = os.MkdirTemp(filepath.Dir(p.Tools.Runtime), "node-state-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, removeCgroups(p.Cgroups), os.RemoveAll(p.State)) }()
	if err := makeCgroups(p.Cgroups); err != nil {
		return 0, err
	}
	return p.launch(ctx)
}

const useAnotherCluster = "to test on a cluster of your own, run make e2e-helm CONTEXT=NAME IMAGE=NAME:TAG"

func (p *plan) launch(ctx context.Context) (int, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, p.Self)
	cmd.Env = append(p.Tools.environment(), planVariable+"="+string(encoded))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err = cmd.Run()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.Exited() {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// enter joins the cgroups first, so that they become the root of the new cgroup
// namespace: kubelet's own then land inside them, and outer limits still apply.
func (p *plan) enter() error {
	for _, c := range p.Cgroups {
		if err := os.WriteFile(filepath.Join(c.Dir, "cgroup.procs"), []byte("0"), 0); err != nil {
			return err
		}
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return fmt.Errorf("%w; install util-linux", err)
	}
	return syscall.Exec(unshare, []string{
		"unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--propagation", "private", "--fork", "--kill-child", p.Self,
	}, os.Environ())
}

// runInside is PID 1. When it returns, the kernel ends every other process of the
// node and drops its mounts and links.
func (p *plan) runInside() (int, error) {
	time.AfterFunc(p.Limit, func() {
		fmt.Fprintf(os.Stderr, "node: the -limit of %s has passed\n", p.Limit)
		os.Exit(2)
	})
	if err := os.Unsetenv(planVariable); err != nil {
		return 0, err
	}
	if err := p.isolate(); err != nil {
		return 0, err
	}
	started := time.Now()
	running, err := p.boot()
	if err != nil {
		running.showLogs()
		return 0, err
	}
	fmt.Fprintf(os.Stderr, "node: ready after %.0f s\n", time.Since(started).Seconds())
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return running.reapUntil(cmd.Process.Pid)
}

// run includes a failed program's output in the error.
func run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return string(out), nil
}
