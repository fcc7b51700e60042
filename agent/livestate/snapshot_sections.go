package livestate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// section is a part of a snapshot besides the records. It is a frame with its name, frames of
// its bytes, and an empty frame. The name has a version, and a reader passes over a name
// that it does not know, so a new section or format costs that section and no relist.
type section struct {
	name  string
	write func(io.Writer) error
	// read must change nothing. What it returns is called once the whole snapshot has been read.
	read func(io.Reader) (restore func(*store.Store), err error)
}

func (s *syncer) sections() (sections []section) {
	if s.journal != nil {
		sections = append(sections, section{"history/1", s.journal.Write, s.journal.Read})
	}
	if s.events != nil {
		sections = append(sections, section{"events/1", s.events.Write, s.events.Read})
	}
	return sections
}

func (s *syncer) writeSections(write frameWriter) error {
	for _, section := range s.sections() {
		out := bufio.NewWriterSize(write, 64<<10)
		if err := cmp.Or(write([]byte(section.name)), section.write(out), out.Flush(), write(nil)); err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) readSections(in *frameReader) (restores []func(*store.Store), _ error) {
	known := s.sections()
	for {
		name, err := in.next()
		if err != nil || len(name) == 0 {
			return restores, err
		}
		body := &sectionReader{in: in}
		if i := slices.IndexFunc(known, func(s section) bool { return s.name == string(name) }); i >= 0 {
			restore, err := known[i].read(body)
			if err != nil {
				return nil, fmt.Errorf("section %s: %w", known[i].name, err)
			}
			restores = append(restores, restore)
		}
		if _, err := io.Copy(io.Discard, body); err != nil {
			return nil, err
		}
	}
}

// frameWriter writes one frame.
type frameWriter func([]byte) error

func (w frameWriter) Write(data []byte) (int, error) {
	for frame := range slices.Chunk(data, maxFrameBytes) {
		if err := w(frame); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// sectionReader joins frames, up to an empty one.
type sectionReader struct {
	in    *frameReader
	rest  []byte
	ended bool
}

func (r *sectionReader) Read(buffer []byte) (n int, err error) {
	if len(r.rest) == 0 && !r.ended {
		r.rest, err = r.in.next()
		if err != nil {
			return 0, err
		}
		r.ended = len(r.rest) == 0
	}
	if r.ended {
		return 0, io.EOF
	}
	n = copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
