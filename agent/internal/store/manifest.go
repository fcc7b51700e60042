package store

import (
	"errors"
	"unsafe"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shoal-fleet/shoal/internal/delta"
)

// Manifest is a packed object. It is zero where none is kept.
type Manifest struct {
	// base is a compressed text that other manifests may share.
	base Symbol
	// own is the Encoding, the form, and then the compressed object or its delta from base.
	own string
}

const headerBytes = 2

type form byte

const (
	alone form = iota
	// siblingBase is against an object of the same owner. With no delta, it is that object.
	siblingBase
	// sharedBody is against the object's own body, which other clusters may have too.
	sharedBody
	compressedDelta form = 1 << 7
)

// IsZero reports whether none is kept.
func (m Manifest) IsZero() bool { return m.own == "" }

func (m Manifest) form() form {
	if m.IsZero() {
		return alone
	}
	return form(m.own[1]) &^ compressedDelta
}

// bytes leaves out a shared body, and guesses at the share of a sibling's base.
func (m Manifest) bytes() int {
	const siblings, symbolBytes = 8, 100
	switch {
	case m.form() != siblingBase:
		return len(m.own)
	case len(m.own) == headerBytes:
		return len(m.base.String()) + symbolBytes
	}
	return len(m.own) + len(m.base.String())/siblings
}

// BodyBytes is the size of a large body that is held once for all the objects that have it.
func (m Manifest) BodyBytes() int64 {
	if m.form() != sharedBody {
		return 0
	}
	return int64(len(m.base.String()))
}

// Unpacker reuses its memory, and unpacks the base of siblings once. It is for one goroutine.
type Unpacker struct {
	*Packer
	base                  Symbol
	baseData, steps, data []byte
}

// Unpack returns what was given to Pack, which is valid until the next call.
func (u *Unpacker) Unpack(m Manifest) (_ Encoding, _ []byte, err error) {
	if m.IsZero() {
		return 0, nil, errors.New("no manifest is kept")
	}
	encoding, own := Encoding(m.own[0]), m.own[headerBytes:]
	if m.form() == alone {
		u.data, err = u.decompress(u.data, own)
		return encoding, u.data, err
	}
	if err := u.loadBase(m.base); err != nil || own == "" {
		return encoding, u.baseData, err
	}
	steps := bytesOf(own)
	if form(m.own[1])&compressedDelta != 0 {
		u.steps, err = u.decompress(u.steps, own)
		if err != nil {
			return 0, nil, err
		}
		steps = u.steps
	}
	u.data, err = delta.Apply(u.data, u.baseData, steps)
	return encoding, u.data, err
}

func (u *Unpacker) loadBase(base Symbol) (err error) {
	if base != u.base {
		u.base = Symbol{}
		u.baseData, err = u.decompress(u.baseData, base.String())
		if err == nil {
			u.base = base
		}
	}
	return err
}

// bodyOf returns the part of an object that is likely to be the same in other clusters.
func bodyOf(kind GroupKind, encoding Encoding, data []byte) (body []byte) {
	if encoding == Protobuf {
		// Metadata is the first field.
		_, _, size := protowire.ConsumeField(data)
		return data[max(size, 0):]
	}
	body = make([]byte, 0, len(data))
	gjson.Parse(view(data)).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "metadata":
			// That of other kinds often names the cluster's own app.
			if kind == CRDs {
				body = append(body, value.Get(`annotations.kubectl\.kubernetes\.io/last-applied-configuration`).Raw...)
			}
		case "apiVersion", "kind", "status":
		default:
			body = append(body, value.Raw...)
		}
		return true
	})
	return body
}

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
