package shard

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// A class c stands for 2^(c/2) bytes: here from 1 KiB to 1 PiB.
	minClass, maxClass = 20, 100
	// hysteresis is how far, in classes, a size may drift before its class changes.
	// Plain rounding would be 0.5.
	hysteresis = 0.75
	// weightLifetime is how long a weight outlives the last member that wanted it.
	weightLifetime = 10 * time.Minute
	// A table of more than largeTable weights travels whole only for repairTime after a
	// peer's was found to differ, and for that long in each renewalPeriod, to keep ages true.
	largeTable                = 500
	repairTime, renewalPeriod = 30 * time.Second, 4 * time.Minute
)

func exactClass(bytes uint64) float64 {
	return min(max(2*math.Log2(float64(bytes)), minClass), maxClass)
}

func nearestClass(bytes uint64) uint8 { return uint8(math.Round(exactClass(bytes))) }

func classWeight(class uint8) uint64 {
	weight := uint64(1) << (class / 2)
	if class%2 == 1 {
		weight = weight * 181 / 128 // the square root of two
	}
	return weight
}

// weightRecord is a weight as it travels.
type weightRecord struct {
	Cluster   string `json:"c"`
	Class     uint8  `json:"w"`
	Version   uint64 `json:"v"`
	Publisher string `json:"p"`
	// Age is the number of seconds since any member wanted the weight. Members
	// that only relay it cannot keep it alive, and their clocks need not agree.
	Age uint32 `json:"a,omitempty"`
}

func (r weightRecord) supersedes(old weightRecord) bool {
	return cmp.Or(cmp.Compare(r.Version, old.Version), cmp.Compare(r.Publisher, old.Publisher), cmp.Compare(r.Class, old.Class)) > 0
}

type weightEntry struct {
	weightRecord
	// wanted is set while this member knows that the cluster exists.
	wanted bool
	// forgotten hides the entry. It stays so that a peer's copy is not taken for news.
	forgotten bool
	wantedAt  time.Time
}

// weightTable is one member's copy of the fleet's weights.
type weightTable struct {
	mu         sync.Mutex
	entries    map[string]*weightEntry
	repairFrom time.Time
}

func newWeightTable() *weightTable { return &weightTable{entries: map[string]*weightEntry{}} }

func (t *weightTable) get(cluster string) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[cluster]; e != nil && !e.forgotten {
		return classWeight(e.Class)
	}
	return 0
}

// report takes a measured size, and returns a record if there is one to publish.
func (t *weightTable) report(cluster string, bytes uint64, publisher string) (weightRecord, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	record := weightRecord{Cluster: cluster, Class: nearestClass(bytes), Version: 1, Publisher: publisher}
	if e := t.entries[cluster]; e != nil {
		if !e.forgotten && math.Abs(exactClass(bytes)-float64(e.Class)) <= hysteresis {
			e.wanted = true
			return weightRecord{}, false
		}
		record.Version = e.Version + 1
	}
	t.entries[cluster] = &weightEntry{weightRecord: record, wanted: true, wantedAt: time.Now()}
	return record, true
}

// merge takes a peer's record and reports whether it was news.
func (t *weightTable) merge(r weightRecord) bool {
	age := time.Duration(r.Age) * time.Second
	if r.Class < minClass || r.Class > maxClass || age >= weightLifetime {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e, known := t.entries[r.Cluster]
	if !known {
		e = &weightEntry{}
		t.entries[r.Cluster] = e
	}
	if at := time.Now().Add(-age); at.After(e.wantedAt) {
		e.wantedAt = at
	}
	if known && !r.supersedes(e.weightRecord) {
		return false
	}
	e.weightRecord, e.forgotten = r, false
	return true
}

// forget applies keep, and reports whether any visible weight changed.
func (t *weightTable) forget(keep func(string) bool) (changed bool) {
	t.mu.Lock()
	clusters := slices.Collect(maps.Keys(t.entries))
	t.mu.Unlock()
	for _, cluster := range clusters {
		kept := keep(cluster) // without the lock, since it may ask for a weight
		t.mu.Lock()
		if e := t.entries[cluster]; e != nil {
			changed = changed || e.forgotten == kept
			e.wanted, e.forgotten = kept, !kept
		}
		t.mu.Unlock()
	}
	return changed
}

// expire drops what nobody wants, and reports whether any of it was visible.
func (t *weightTable) expire() (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for cluster, e := range t.entries {
		if e.wanted {
			e.wantedAt = time.Now()
		} else if time.Since(e.wantedAt) >= weightLifetime {
			delete(t.entries, cluster)
			changed = changed || !e.forgotten
		}
	}
	return changed
}

// state returns what a push or pull carries.
func (t *weightTable) state(joining bool) (records []weightRecord, digest uint64) {
	t.mu.Lock()
	if time.Since(t.repairFrom) > renewalPeriod {
		t.repairFrom = time.Now()
	}
	whole, digest := joining || len(t.entries) <= largeTable || time.Since(t.repairFrom) < repairTime, t.digest()
	t.mu.Unlock()
	if whole {
		records = t.records()
	}
	return records, digest
}

// compare takes a peer's digest. One of an older release has none, and so is always sent the whole table.
func (t *weightTable) compare(digest uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if digest != t.digest() {
		t.repairFrom = time.Now()
	}
}

// digest needs the lock.
func (t *weightTable) digest() (sum uint64) {
	for cluster, e := range t.entries {
		if !e.forgotten {
			sum += mix(xxhash.Sum64String(cluster) + e.Version<<8 + uint64(e.Class))
		}
	}
	return sum
}

func (t *weightTable) records() []weightRecord {
	t.mu.Lock()
	defer t.mu.Unlock()
	records := make([]weightRecord, 0, len(t.entries))
	for _, e := range t.entries {
		if e.forgotten {
			continue
		}
		r := e.weightRecord
		r.Age = 0
		if !e.wanted {
			// Rounded up, so that passing a record around never makes it younger.
			r.Age = uint32(time.Since(e.wantedAt)/time.Second) + 1
		}
		records = append(records, r)
	}
	return records
}

// Weight returns a cluster's weight as the fleet knows it, or 0 if it is unknown.
func (n *Node) Weight(cluster string) uint64 { return n.weights.get(cluster) }

// ReportSize rounds a cluster's measured size to a class, in steps of the square
// root of two, and tells the fleet if the class has changed. A size that hovers
// at a boundary keeps its class. The caller decides which member reports.
func (n *Node) ReportSize(cluster string, bytes uint64) {
	if record, changed := n.weights.report(cluster, bytes, n.name); changed {
		n.spread(record)
	}
}

// ForgetWeights forgets the weights of the clusters that keep rejects. Call it
// whenever the set of clusters changes; keep is not used after it returns.
//
// Peers that still know such a weight do not bring it back, though a new report
// does, and so does a later call that keeps it. A weight that no member reports
// or keeps is gone from every member after ten minutes.
func (n *Node) ForgetWeights(keep func(cluster string) bool) {
	if n.weights.forget(keep) {
		n.changed.Send()
	}
}
