package journal

import (
	"encoding/gob"
	"errors"
	"io"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/health"
)

// In a snapshot a journal is a gob stream of a header, and then of each object.
type (
	wireHeader struct {
		Since   Time
		Gaps    []Gap
		Objects int
	}
	wireObject struct {
		Type             store.Type
		Last             []byte
		Entries          []wireEntry
		Since, LoudSince Time
	}
	wireEntry struct {
		Time                       Time
		Version                    uint64
		Manager, App, Former, Undo string
		SecretKeys                 []string
		Type                       Type
		Health, Previous           health.Status
		Found, Noise, Moved        bool
	}
)

// Write writes the journal for Read.
func (j *Journal) Write(w io.Writer) error {
	objects := j.Objects(nil, 0)
	since, gaps := j.Span()
	encoder, unpacker := gob.NewEncoder(w), store.Unpacker{Packer: j.packer}
	if err := encoder.Encode(wireHeader{since, gaps, len(objects)}); err != nil {
		return err
	}
	for _, o := range objects {
		last, err := unpacker.AppendRecord(nil, o.Last)
		if err != nil {
			return err
		}
		out := wireObject{Type: *o.Last.Type, Last: last, Since: o.Since, LoudSince: o.LoudSince}
		for _, e := range o.Entries {
			out.Entries = append(out.Entries, wireEntry{
				e.Time, e.Version, e.Manager.String(), e.App.symbol.String(),
				e.Former.symbol.String(), e.undo, slices.Collect(e.SecretKeys.All()),
				e.Type, e.Health, e.Previous, e.Found, e.Noise, e.Moved,
			})
		}
		if err := encoder.Encode(out); err != nil {
			return err
		}
	}
	return nil
}

// Read returns a function that makes an empty journal the one that was written. That takes
// the store which came with it, so that an object's latest record is held only once.
func (j *Journal) Read(r io.Reader) (restore func(*store.Store), _ error) {
	decoder, header := gob.NewDecoder(r), wireHeader{}
	if err := decoder.Decode(&header); err != nil {
		return nil, err
	}
	var chains []*chain
	types, latestOf := map[store.Type]*store.Type{}, map[store.List]*store.Record{}
	for range header.Objects {
		var in wireObject
		if err := decoder.Decode(&in); err != nil {
			return nil, err
		}
		if types[in.Type] == nil {
			types[in.Type] = new(in.Type)
		}
		c, err := j.chainOf(in, types[in.Type], latestOf)
		if err != nil {
			return nil, err
		}
		chains = append(chains, c)
	}
	return func(s *store.Store) { j.restore(header, chains, s) }, nil
}

func (j *Journal) chainOf(in wireObject, t *store.Type, latestOf map[store.List]*store.Record) (*chain, error) {
	last, err := j.packer.DecodeRecord(t, in.Last, func(r *store.Record) store.Manifest { return latestOf[r.Owners].ManifestFor(r) })
	if err != nil {
		return nil, err
	}
	latestOf[last.Owners] = last
	c := &chain{Object: Object{Last: last, Since: in.Since, LoudSince: in.LoudSince, Entries: make([]Entry, len(in.Entries))}}
	for i, e := range in.Entries {
		var keys store.ListBuilder
		keys.Add(e.SecretKeys...)
		c.Entries[i] = Entry{
			e.Time, e.Version, store.Intern(e.Manager), App{store.Intern(e.App)}, App{store.Intern(e.Former)}, keys.Take(), e.Undo,
			e.Type, e.Health, e.Previous, e.Found, e.Noise, e.Moved,
		}
		c.entryBytes += c.Entries[i].bytes()
	}
	damaged := func(e Entry) bool { return e.Type > Deleted || max(e.Health, e.Previous) > health.Unknown }
	if len(c.Entries) == 0 || slices.ContainsFunc(c.Entries, damaged) {
		return nil, errors.New("an object's history is damaged")
	}
	return c, nil
}

func (j *Journal) restore(header wireHeader, chains []*chain, s *store.Store) {
	own, stored := store.Unpacker{Packer: j.packer}, store.Unpacker{Packer: j.packer}
	j.mu.Lock()
	j.since, j.gaps = header.Since, header.Gaps
	for _, c := range chains {
		if r := s.Get(c.Last.Key()); r != nil && sameState(StateOf(c.Last, &own), StateOf(r, &stored)) && store.Same(r, c.Last) {
			c.Last = r
		}
		j.chains[ID(c.Last)] = c
		for i, e := range c.Entries {
			j.index(c, e.Former)
			if i == 0 || e.App != c.Entries[i-1].App {
				j.index(c, e.App)
			}
		}
	}
	j.mu.Unlock()
	j.Trim(s.KeepsRootsOnly())
}

// Begin starts an empty journal, for a cache that came in a snapshot without one.
func (j *Journal) Begin(since Time) {
	if j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.since == 0 {
			j.since = since
		}
	}
}
