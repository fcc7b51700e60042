//go:build linux

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is the node's own, in one v1 hierarchy that the machine already has.
type cgroup struct {
	// Controllers is as in /proc/self/cgroup, such as "cpu,cpuacct" or "name=systemd".
	Controllers, Dir string
}

func (c cgroup) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(c.Controllers, "name="))
}

// planCgroups names a child of this process's cgroup in each hierarchy.
func planCgroups(name string) ([]cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var groups []cgroup
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] == "" {
			continue
		}
		c := cgroup{Controllers: fields[1]}
		parent := filepath.Join(c.mountPoint(), fields[2])
		if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); err == nil {
			c.Dir = filepath.Join(parent, name)
			groups = append(groups, c)
		}
	}
	// Under v2, controllers would have to be turned on in cgroups that are not the node's.
	if !slices.ContainsFunc(groups, func(c cgroup) bool { return c.Controllers == "memory" }) {
		return nil, errors.New("this machine has no cgroup v1 memory hierarchy, which a node needs; " + useAnotherCluster)
	}
	return groups, nil
}

func makeCgroups(groups []cgroup) error {
	for _, c := range groups {
		if err := os.Mkdir(c.Dir, 0o755); err != nil {
			return err
		}
		if c.Controllers != "cpuset" {
			continue
		}
		// An empty cpuset accepts no process.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(filepath.Dir(c.Dir), name))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(c.Dir, name), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeCgroups keeps trying, since they are busy until the last process has died.
func removeCgroups(groups []cgroup) (err error) {
	deadline := time.Now().Add(30 * time.Second)
	for _, c := range groups {
		busy := removeDeepestFirst(c.Dir)
		for ; busy != nil && time.Now().Before(deadline); busy = removeDeepestFirst(c.Dir) {
			time.Sleep(50 * time.Millisecond)
		}
		err = errors.Join(err, busy)
	}
	return err
}

func removeDeepestFirst(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeDeepestFirst(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
