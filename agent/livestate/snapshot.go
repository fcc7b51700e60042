package livestate

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// A snapshot is its magic and version in the clear, then an s2 stream of frames,
// each a length and bytes: a JSON header, the records of each feed in the
// header's order, sections, and an empty frame. The version changes whenever
// that format does, or the same object would give another record.
const (
	snapshotMagic   = "shoal-snapshot\n"
	snapshotVersion = 3
	maxFrameBytes   = 64 << 20
)

type snapshotHeader struct {
	Spec      spec `json:"Recipe"`
	Seed      *mirror.Seed
	RootsOnly bool

	// sections restore what came after the records.
	sections []func(*store.Store)
}

// WriteSnapshot writes the cache for another to Restore. The cache keeps
// answering and following its cluster meanwhile. A snapshot carries the cache's
// problems and staleness. It has no Secret values,
// but it has their digests and every manifest that the cache keeps.
func (c *Cache) WriteSnapshot(w io.Writer) error {
	g, _, err := c.syncer.ready()
	if err != nil {
		return err
	}
	seed := g.Export()
	frame, err := json.Marshal(snapshotHeader{Spec: g.spec, Seed: seed, RootsOnly: g.Store().KeepsRootsOnly()})
	if err != nil {
		return err
	}
	if _, err := w.Write(append([]byte(snapshotMagic), snapshotVersion)); err != nil {
		return err
	}
	out := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	write := func(frame []byte) error {
		_, err := out.Write(binary.AppendUvarint(nil, uint64(len(frame))))
		if err == nil {
			_, err = out.Write(frame)
		}
		return err
	}
	if err := write(frame); err != nil {
		return err
	}
	unpacker := store.Unpacker{Packer: &c.syncer.manager.packer}
	for _, feed := range seed.Feeds {
		for _, r := range feed.Records {
			frame, err = unpacker.AppendRecord(frame[:0], r)
			if err != nil {
				return err
			} else if err := write(frame); err != nil {
				return err
			}
		}
	}
	return cmp.Or(c.syncer.writeSections(write), write(nil), out.Close())
}

// Restore starts a cache from a snapshot, in place of Start: it answers at once,
// and its watches resume with no list. A snapshot that is damaged, or was made
// under other settings, another registration or another format version, is
// refused, and the cache is left as it was. For another format version the error
// is an errors.ErrUnsupported.
func (c *Cache) Restore(r io.Reader) error {
	header, err := c.syncer.readSnapshot(r)
	if err != nil {
		return fmt.Errorf("snapshot of cluster %s: %w", c.syncer.id, err)
	}
	if !c.syncer.begin(header) {
		return invalid("the cache of cluster %s has been started or forgotten; restore only into a new one", c.syncer.id)
	}
	return nil
}

func (s *syncer) readSnapshot(r io.Reader) (*snapshotHeader, error) {
	lead := make([]byte, len(snapshotMagic)+1)
	if _, err := io.ReadFull(r, lead); err != nil {
		return nil, err
	} else if string(lead[:len(snapshotMagic)]) != snapshotMagic {
		return nil, errors.New("it is not a snapshot")
	} else if version := lead[len(snapshotMagic)]; version != snapshotVersion {
		return nil, fmt.Errorf("it has format version %d, and this release reads %d: %w", version, snapshotVersion, errors.ErrUnsupported)
	}
	in := frameReader{Reader: bufio.NewReader(s2.NewReader(r, s2.ReaderAllocBlock(256<<10)))}
	header := &snapshotHeader{}
	if frame, err := in.next(); err != nil {
		return nil, err
	} else if err := json.Unmarshal(frame, header); err != nil {
		return nil, err
	} else if err := header.check(s.wantedNow()); err != nil {
		return nil, err
	}
	header.RootsOnly = header.RootsOnly || s.wantsRootsOnly()
	var record *store.Record
	for i := range header.Seed.Feeds {
		feed := &header.Seed.Feeds[i]
		for range feed.Count {
			frame, err := in.next()
			if err != nil {
				return nil, err
			}
			record, err = s.manager.packer.DecodeRecord(feed.Type, frame, record.ManifestFor)
			if err != nil {
				return nil, err
			}
			if header.RootsOnly {
				record = record.RootsOnly()
			}
			feed.Records = append(feed.Records, record)
		}
	}
	var err error
	header.sections, err = s.readSections(&in)
	return header, err
}

func (h *snapshotHeader) check(wanted spec) error {
	switch seed := h.Seed; {
	case seed == nil || seed.Catalog == nil || slices.Contains(seed.Catalog.APIs, nil) ||
		slices.ContainsFunc(seed.Feeds, func(f mirror.SeedFeed) bool { return f.Type == nil || f.Type.GroupKind != f.Scope.GroupKind }):
		return errors.New("its header is damaged")
	case h.Spec.Settings != wanted.Settings:
		return errors.New("it was made under other settings, health checks or digest key")
	case h.Spec.Server != wanted.Server || h.Spec.Scope != wanted.Scope:
		return errors.New("it was made under another registration")
	}
	return nil
}

type frameReader struct {
	*bufio.Reader
	buffer []byte
}

// next returns a frame that is valid until the next call.
func (f *frameReader) next() ([]byte, error) {
	length, err := binary.ReadUvarint(f)
	if err == nil && length > maxFrameBytes {
		return nil, errors.New("a frame is beyond the size limit")
	} else if err == nil {
		f.buffer = slices.Grow(f.buffer[:0], int(length))[:length]
		_, err = io.ReadFull(f, f.buffer)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return f.buffer, err
}
