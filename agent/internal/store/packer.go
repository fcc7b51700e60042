package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

const (
	dictionaryBytes = 32 << 10
	sampleBytes     = 4 << 10
	// Dictionaries live as long as the process, so their number is bounded.
	maxDictionaries = 64
	maxTrainees     = 256
)

// Encoding is the form in which the API server sent an object.
type Encoding byte

// The encodings. The values are part of the snapshot format.
const (
	Protobuf Encoding = 'p'
	JSON     Encoding = 'j'
)

// Manifest is a compressed object: its Encoding, the number of a Packer's
// dictionary or 0, and an s2 block. It is empty where none is kept.
type Manifest string

// Packer compresses manifests. They are too short to compress well alone, so
// the first ones of each kind become a dictionary for the rest. The zero value
// is ready, and one Packer serves every cluster of a process.
type Packer struct {
	dictionaries [maxDictionaries + 1]atomic.Pointer[s2.Dict]
	scratch      sync.Pool

	mu       sync.Mutex
	trainees map[GroupKind]*trainee
	trained  byte
}

type trainee struct {
	samples    []byte
	dictionary byte
}

// Pack compresses a copy of data.
//
//nolint:staticcheck // s2 is marked as superseded, but its dictionaries are what make manifests small.
func (p *Packer) Pack(kind GroupKind, encoding Encoding, data []byte) Manifest {
	buffer, _ := p.scratch.Get().(*[]byte)
	if need := 2 + s2.MaxEncodedLen(len(data)); buffer == nil || len(*buffer) < need {
		buffer = new(make([]byte, max(need, 16<<10)))
	}
	defer p.scratch.Put(buffer)

	out := *buffer
	out[0], out[1] = byte(encoding), p.dictionaryFor(kind, data)
	var block []byte
	if dictionary := p.dictionaries[out[1]].Load(); dictionary != nil {
		block = dictionary.Encode(out[2:], data)
	} else {
		block = s2.Encode(out[2:], data)
	}
	return Manifest(out[:2+len(block)])
}

// Unpack returns what was given to Pack.
func (p *Packer) Unpack(m Manifest) (Encoding, []byte, error) {
	if len(m) < 2 || m[1] > maxDictionaries {
		return 0, nil, errors.New("no manifest is kept")
	}
	decode := s2.Decode
	if dictionary := p.dictionaries[m[1]].Load(); dictionary != nil {
		decode = dictionary.Decode
	}
	data, err := decode(nil, []byte(m[2:]))
	if err != nil {
		return 0, nil, fmt.Errorf("a kept manifest does not decompress: %w", err)
	}
	return Encoding(m[0]), data, nil
}

func (p *Packer) dictionaryFor(kind GroupKind, sample []byte) byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trainees[kind]
	if t == nil {
		if len(p.trainees) == maxTrainees {
			return 0
		}
		if p.trainees == nil {
			p.trainees = map[GroupKind]*trainee{}
		}
		t = &trainee{}
		p.trainees[kind] = t
	}
	if t.dictionary != 0 || p.trained == maxDictionaries {
		return t.dictionary
	}
	t.samples = append(t.samples, sample[:min(len(sample), sampleBytes)]...)
	if len(t.samples) >= dictionaryBytes {
		p.trained++
		p.dictionaries[p.trained].Store(s2.MakeDict(t.samples, nil))
		t.dictionary, t.samples = p.trained, nil
	}
	return t.dictionary
}
