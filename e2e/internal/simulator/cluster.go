package simulator

import (
	"fmt"
	"maps"
	"sort"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
)

const (
	// firstVersion fills the width of versionMark, so no version has a leading zero.
	firstVersion = 100_000_000_000
	// historyLength is how many events a watch may fall behind before it gets a 410.
	historyLength = 1 << 15
)

// podState is all that a change can alter. The zero value is an untouched Pod.
type podState struct {
	revision   int64 // The cluster's count of events at the last change.
	generation int32 // How often the Pod was replaced.
	crashing   bool
}

type event struct {
	change        watch.EventType
	pod           int
	before, after podState
}

// Cluster is one simulated cluster. An object is known by its kind and its index
// in that kind; only Pods change, and only changed ones take memory.
type Cluster struct {
	// URL is the cluster's API server.
	URL string

	catalog *catalog
	number  int
	size    Size

	mu       sync.Mutex
	revision int64
	changed  map[int]podState
	history  []event       // The last has the current revision. Entries are never overwritten.
	wake     chan struct{} // Closed at the next event; nil if no watch is waiting.
	replaced int
}

// count is how many objects of a kind the cluster has.
func (c *Cluster) count(k *kind) int {
	if !k.namespaced {
		return len(k.templates)
	}
	room := c.size.Objects - c.catalog.fixedSize
	inLastBlock := sort.Search(len(k.templates), func(i int) bool { return k.templates[i].position >= room%c.catalog.blockSize })
	return room/c.catalog.blockSize*len(k.templates) + inLastBlock
}

func (c *Cluster) namespaceOf(block int) int {
	if c.size.CrowdedPods == 0 {
		return block % namespaceCount
	}
	if block*len(c.catalog.pods.templates) < c.size.CrowdedPods {
		return 0
	}
	return 1 + block%(namespaceCount-1)
}

func (c *Cluster) stamp(block int, state podState) stamp {
	return stamp{int64(c.number), int64(block), int64(c.namespaceOf(block)), int64(state.generation), firstVersion + state.revision}
}

func (c *Cluster) render(buffer []byte, k *kind, index int, state podState, protobuf bool) []byte {
	return k.form(index, state).in(protobuf).appendTo(buffer, c.stamp(index/len(k.templates), state))
}

func (k *kind) form(index int, state podState) *encoded {
	t := k.templates[index%len(k.templates)]
	if state.crashing {
		return &t.crashing
	}
	return &t.encoded
}

func (c *Cluster) name(k *kind, index int, state podState) string {
	return string(k.templates[index%len(k.templates)].name.appendTo(nil, c.stamp(index/len(k.templates), state)))
}

// findLocked looks an object up by name.
func (c *Cluster) findLocked(k *kind, namespace, name string) (index int, state podState, found bool) {
	for i, t := range k.templates {
		block, ok := t.name.block(name)
		index = block*len(k.templates) + i
		if !ok || index >= c.count(k) {
			continue
		}
		if k == c.catalog.pods {
			state = c.changed[index]
		}
		if c.name(k, index, state) == name && (!k.namespaced || namespace == namespaceName(c.namespaceOf(block))) {
			return index, state, true
		}
	}
	return 0, podState{}, false
}

func (c *Cluster) recordLocked(change watch.EventType, pod int, state podState) {
	c.revision++
	state.revision = c.revision
	if len(c.history) >= 2*historyLength {
		c.history = append([]event(nil), c.history[historyLength:]...)
	}
	c.history = append(c.history, event{change, pod, c.changed[pod], state})
	c.changed[pod] = state
	if c.wake != nil {
		close(c.wake)
		c.wake = nil
	}
}

func (c *Cluster) currentRevision() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revision
}

// sinceLocked returns the events after a revision, or false if some are forgotten.
func (c *Cluster) sinceLocked(revision int64) ([]event, bool) {
	missed := max(0, c.revision-revision)
	if missed > int64(len(c.history)) {
		return nil, false
	}
	return c.history[len(c.history)-int(missed):], true
}

// since is sinceLocked, with a channel that closes at the next event.
func (c *Cluster) since(revision int64) (events []event, more <-chan struct{}, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wake == nil {
		c.wake = make(chan struct{})
	}
	events, ok = c.sinceLocked(revision)
	return events, c.wake, ok
}

// statesAt returns the changed objects of a kind as they were at a revision, so
// that the pages of a list are one consistent cut.
func (c *Cluster) statesAt(k *kind, revision int64) (map[int]podState, bool) {
	if k != c.catalog.pods {
		return nil, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	later, ok := c.sinceLocked(revision)
	states := maps.Clone(c.changed)
	for i := len(later) - 1; i >= 0; i-- {
		states[later[i].pod] = later[i].before
	}
	return states, ok
}

// App is an app of a cluster, with the present name of one of its Pods.
type App struct{ Name, Namespace, Pod string }

// Apps returns the cluster's complete apps. Those in the crowded namespace come first.
func (c *Cluster) Apps() (apps []App) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for block := 0; ; block++ {
		for _, app := range c.catalog.apps {
			if c.catalog.fixedSize+block*c.catalog.blockSize+app.end > c.size.Objects {
				return apps
			}
			pod := block*len(c.catalog.pods.templates) + app.pod
			apps = append(apps, App{
				Name:      string(app.name.appendTo(nil, c.stamp(block, podState{}))),
				Namespace: namespaceName(c.namespaceOf(block)),
				Pod:       c.name(c.catalog.pods, pod, c.changed[pod]),
			})
		}
	}
}

// SetPod makes a Pod healthy or crash-looping, and returns its new resource version.
func (c *Cluster) SetPod(namespace, name string, healthy bool) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pod, state, found := c.findLocked(c.catalog.pods, namespace, name)
	if !found {
		return "", fmt.Errorf("cluster %d has no Pod %s/%s", c.number, namespace, name)
	}
	state.crashing = !healthy
	c.recordLocked(watch.Modified, pod, state)
	return version(c.revision), nil
}

// ReplacePods deletes Pods in turn, and adds for each one with a new name, UID and
// label. Replacing more than 16,000 before a watch has read them may expire it.
func (c *Cluster) ReplacePods(count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range count {
		pod := c.replaced % c.count(c.catalog.pods)
		c.replaced++
		c.recordLocked(watch.Deleted, pod, c.changed[pod])
		c.recordLocked(watch.Added, pod, podState{generation: c.changed[pod].generation + 1})
	}
}

func (c *Cluster) update(pod int, crashing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recordLocked(watch.Modified, pod, podState{generation: c.changed[pod].generation, crashing: crashing})
}

func version(revision int64) string { return fmt.Sprint(firstVersion + revision) }
