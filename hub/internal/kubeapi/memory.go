package kubeapi

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shoal-fleet/shoal/protocol"
)

// The cache has no history, so a hub remembers for a moment what each list
// showed. A watch from that list's resourceVersion then sends the difference.
const (
	tableVersionPrefix = "table-"
	listVersionPrefix  = "list-"
	listLifetime       = time.Minute
	maxRememberedLists = 4096
	maxRememberedRows  = 300_000
)

type rowKey struct{ cluster, namespace, name string }

func keyOf(r *protocol.Resource) rowKey { return rowKey{r.Cluster, r.Namespace, r.Name} }

// shownRows has the resource version of each row.
type shownRows map[rowKey]string

type rememberedList struct {
	version string
	// owner is a hash of the caller's token and the query. No other may use the list.
	owner [sha256.Size]byte
	rows  shownRows
	// next is the token of the page that is still to come.
	next   string
	usedAt time.Time
}

type listMemory struct {
	mu sync.Mutex
	// lists has the oldest first.
	lists []*rememberedList
	rows  int
}

func newListVersion() string { return listVersionPrefix + rand.Text() }

// add remembers the page that a token led to, unless an earlier page is unknown here.
func (m *listMemory) add(version string, owner [sha256.Size]byte, token string, page *protocol.SearchResponse) {
	m.mu.Lock()
	defer m.mu.Unlock()
	list := m.remove(version, owner)
	if list == nil {
		list = &rememberedList{version: version, owner: owner, rows: shownRows{}}
	}
	if list.next != token {
		return
	}
	for _, resource := range page.Items {
		list.rows[keyOf(resource)] = resource.ResourceVersion
	}
	list.next, list.usedAt = page.NextPageToken, time.Now()
	m.lists, m.rows = append(m.lists, list), m.rows+len(list.rows)
	for len(m.lists) > 0 {
		full := m.rows > maxRememberedRows || len(m.lists) > maxRememberedLists
		if !full && time.Since(m.lists[0].usedAt) <= listLifetime {
			break
		}
		m.remove(m.lists[0].version, m.lists[0].owner)
	}
}

// shown returns the rows of a list that this hub served to its end, or nil.
func (m *listMemory) shown(version string, owner [sha256.Size]byte) shownRows {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.find(version, owner); i >= 0 && m.lists[i].next == "" {
		return maps.Clone(m.lists[i].rows)
	}
	return nil
}

func (m *listMemory) find(version string, owner [sha256.Size]byte) int {
	return slices.IndexFunc(m.lists, func(l *rememberedList) bool { return l.version == version && l.owner == owner })
}

func (m *listMemory) remove(version string, owner [sha256.Size]byte) *rememberedList {
	i := m.find(version, owner)
	if i < 0 {
		return nil
	}
	list := m.lists[i]
	m.lists, m.rows = slices.Delete(m.lists, i, i+1), m.rows-len(list.rows)
	return list
}
