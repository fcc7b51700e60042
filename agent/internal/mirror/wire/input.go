package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

const (
	// MaxObjectBytes is the limit on one object.
	MaxObjectBytes = 32 << 20
	bufferBytes    = 64 << 10
)

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// input buffers a response so that one object at a time can be read in place.
// An idle watch holds only the small buffer.
type input struct {
	source io.Reader
	// unread is the part of storage that has been received and not consumed.
	unread, storage []byte
	pooled          *[bufferBytes]byte
	small           [64]byte
	consumed        int64
}

// more receives at least one byte. It invalidates slices returned earlier.
func (in *input) more() error {
	if in.storage == nil {
		in.storage = in.small[:]
	}
	if len(in.unread) == cap(in.unread) {
		if err := in.makeRoom(); err != nil {
			return err
		}
	}
	n, err := io.ReadAtLeast(in.source, in.unread[len(in.unread):cap(in.unread)], 1)
	in.unread = in.unread[:len(in.unread)+n]
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return ConnectionError(err)
}

func (in *input) makeRoom() error {
	isSmall := len(in.storage) == len(in.small)
	switch {
	case len(in.unread) > MaxObjectBytes:
		return ErrTooLarge
	case isSmall && cap(in.unread) > 0:
		in.pooled = buffers.Get().(*[bufferBytes]byte)
		in.storage = in.pooled[:]
	case len(in.unread) > len(in.storage)/2:
		in.storage = make([]byte, 2*len(in.storage))
	}
	in.unread = in.storage[:copy(in.storage, in.unread)]
	return nil
}

// rest gives the large buffer back if nothing is waiting in it.
func (in *input) rest() {
	if len(in.unread) > 0 {
		return
	}
	if in.pooled != nil {
		buffers.Put(in.pooled)
	}
	in.unread, in.storage, in.pooled = nil, nil, nil
}

// Release gives the buffer back.
func (in *input) Release() {
	in.unread = nil
	in.rest()
}

func (in *input) skip(n int) []byte {
	taken := in.unread[:n:n]
	in.unread = in.unread[n:]
	in.consumed += int64(n)
	return taken
}

// take returns the next n bytes.
func (in *input) take(n uint64) ([]byte, error) {
	if n > MaxObjectBytes {
		return nil, ErrTooLarge
	}
	for uint64(len(in.unread)) < n {
		if err := in.more(); err != nil {
			return nil, cutShort(err)
		}
	}
	return in.skip(int(n)), nil
}

// atEnd reports whether the response has ended.
func (in *input) atEnd() (bool, error) {
	if len(in.unread) > 0 {
		return false, nil
	}
	err := in.more()
	if errors.Is(err, io.EOF) && !IsConnectionError(err) {
		return true, nil
	}
	return false, err
}

func (in *input) varint() (uint64, error) {
	var value uint64
	for shift := 0; shift < 64; shift += 7 {
		b, err := in.take(1)
		if err != nil {
			return 0, err
		}
		value |= uint64(b[0]&0x7f) << shift
		if b[0] < 0x80 {
			return value, nil
		}
	}
	return 0, Malformed("not valid protobuf")
}

func (in *input) skipSpace() {
	in.skip(len(in.unread) - len(bytes.TrimLeft(in.unread, " \t\r\n")))
}

// peek returns the next byte that is not white space.
func (in *input) peek() (byte, error) {
	for in.skipSpace(); len(in.unread) == 0; in.skipSpace() {
		if err := in.more(); err != nil {
			return 0, cutShort(err)
		}
	}
	return in.unread[0], nil
}

// accept consumes the next byte that is not white space, if it is c.
func (in *input) accept(c byte) (bool, error) {
	next, err := in.peek()
	if err != nil || next != c {
		return false, err
	}
	in.skip(1)
	return true, nil
}

// jsonValue finds the end of the next value. It does not validate it.
func (in *input) jsonValue() ([]byte, error) {
	if _, err := in.peek(); err != nil {
		return nil, err
	}
	var scan jsonScan
	for {
		if end, found := scan.advance(in.unread); found {
			return in.take(uint64(end))
		}
		if scan.at > MaxObjectBytes {
			return nil, ErrTooLarge
		}
		if scan.depth > maxJSONDepth {
			return nil, Malformed("JSON is nested too deeply")
		}
		if err := in.more(); err != nil {
			return nil, cutShort(err)
		}
	}
}

const maxJSONDepth = 10000

type jsonScan struct {
	at, depth int
	inString  bool
}

func (s *jsonScan) advance(data []byte) (end int, found bool) {
	for ; s.at < len(data) && s.depth <= maxJSONDepth; s.at++ {
		if s.inString {
			for s.at < len(data) && data[s.at] != '"' {
				if data[s.at] == '\\' {
					s.at++
				}
				s.at++
			}
			if s.at >= len(data) {
				return 0, false
			}
			s.inString = false
			if s.depth == 0 {
				return s.at + 1, true
			}
			continue
		}
		switch data[s.at] {
		case '"':
			s.inString = true
		case '{', '[':
			s.depth++
		case '}', ']':
			if s.depth == 0 {
				return s.at, true
			}
			s.depth--
			if s.depth == 0 {
				return s.at + 1, true
			}
		case ',':
			if s.depth == 0 {
				return s.at, true
			}
		}
	}
	return 0, false
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return ConnectionError(errors.New("the response was cut short"))
	}
	return err
}

type inflater struct {
	buffered *bufio.Reader
	gzip     gzip.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{buffered: bufio.NewReaderSize(nil, 32<<10)} }}

// Gunzip decompresses a body with a pooled inflater.
func Gunzip(body io.ReadCloser) io.ReadCloser { return &gzipBody{source: body} }

type gzipBody struct {
	source   io.ReadCloser
	inflater *inflater
	err      error
}

func (b *gzipBody) Read(p []byte) (int, error) {
	if b.inflater == nil && b.err == nil {
		b.inflater = inflaters.Get().(*inflater)
		b.inflater.buffered.Reset(b.source)
		b.err = b.inflater.gzip.Reset(b.inflater.buffered)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.inflater.gzip.Read(p)
}

func (b *gzipBody) Close() error {
	if b.inflater != nil {
		b.inflater.buffered.Reset(nil)
		inflaters.Put(b.inflater)
	}
	b.inflater, b.err = nil, io.ErrClosedPipe
	return b.source.Close()
}
