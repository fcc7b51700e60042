package fleet

import (
	"iter"

	"github.com/google/btree"
)

// nameIndex has, in order, each name and cluster for which a holder reports an app or an Application expects one.
type nameIndex struct{ tree *btree.BTreeG[nameEntry] }

type nameEntry struct {
	name    string
	cluster *entry
	reasons int32
}

func newNameIndex() nameIndex {
	const degree = 16
	return nameIndex{btree.NewG(degree, func(a, b nameEntry) bool {
		return a.name < b.name || (a.name == b.name && a.cluster.id < b.cluster.id)
	})}
}

// count adds reasons for an entry, or takes them away.
func (x nameIndex) count(name string, cluster *entry, more int) {
	if more == 0 {
		return
	}
	e, known := x.tree.Get(nameEntry{name: name, cluster: cluster})
	if !known {
		e = nameEntry{name: name, cluster: cluster}
	}
	e.reasons += int32(more)
	if e.reasons > 0 {
		x.tree.ReplaceOrInsert(e)
	} else {
		x.tree.Delete(e)
	}
}

// from yields names and clusters, from the given ones on.
func (x nameIndex) from(name, cluster string) iter.Seq2[string, string] {
	return func(yield func(name, cluster string) bool) {
		x.tree.AscendGreaterOrEqual(nameEntry{name: name, cluster: &entry{id: cluster}},
			func(e nameEntry) bool { return yield(e.name, e.cluster.id) })
	}
}

// clustersWith yields those that have any of some names.
func (x nameIndex) clustersWith(names []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, wanted := range names {
			for name, cluster := range x.from(wanted, "") {
				if name != wanted {
					break
				} else if !yield(cluster) {
					return
				}
			}
		}
	}
}
