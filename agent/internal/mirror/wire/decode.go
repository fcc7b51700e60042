// Package wire reads lists and watches, as JSON or protobuf, one object at a time and in place.
package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

const protobufMagic = "k8s\x00"

// Page is what a list says about itself.
type Page struct{ Version, Continue string }

// ReadList calls item for each object of a list response, with bytes that are
// valid until it returns. It succeeds only if the response is a whole list.
func ReadList(body io.Reader, encoding store.Encoding, item func([]byte) error) (Page, error) {
	in := &input{source: body}
	defer in.Release()
	read := readJSONList
	if encoding == store.Protobuf {
		read = readProtobufList
	}
	page, err := read(in, item)
	// Reading to the end is what checks a compressed body's checksum.
	for ended := false; err == nil && !ended; {
		in.skipSpace()
		if len(in.unread) > 0 {
			return page, Malformed("more follows the list")
		}
		ended, err = in.atEnd()
	}
	return page, err
}

func readProtobufList(in *input, item func([]byte) error) (page Page, err error) {
	if magic, err := in.take(uint64(len(protobufMagic))); err != nil {
		return page, err
	} else if string(magic) != protobufMagic {
		return page, Malformed("not Kubernetes protobuf")
	}
	isList, hasBody := false, false
	for {
		if ended, err := in.atEnd(); err != nil {
			return page, err
		} else if ended && hasBody {
			return page, nil
		}
		number, length, err := in.fieldHeader()
		if err != nil {
			return page, err
		}
		if number == 2 {
			if !isList {
				return page, Malformed("not a list")
			}
			page, err = readProtobufItems(in, length, item)
			if err != nil {
				return page, err
			}
			hasBody = true
			continue
		}
		value, err := in.take(length)
		if err != nil {
			return page, err
		}
		isList = isList || (number == 1 && bytes.HasSuffix(digest.Field(value, 2), []byte("List")))
	}
}

func readProtobufItems(in *input, length uint64, item func([]byte) error) (page Page, err error) {
	start := in.consumed
	for uint64(in.consumed-start) < length {
		number, size, err := in.fieldHeader()
		if err != nil {
			return page, err
		}
		if size > length || uint64(in.consumed-start)+size > length {
			return page, Malformed("an item is longer than its list")
		}
		value, err := in.take(size)
		switch {
		case err != nil:
		case number == 1:
			page = Page{Version: string(digest.Field(value, 2)), Continue: string(digest.Field(value, 3))}
		case number == 2:
			err = item(value)
		default:
			err = Malformed("a list has an unknown field")
		}
		if err != nil {
			return page, err
		}
	}
	return page, nil
}

// fieldHeader reads up to the value. Lists and their envelopes have only length-delimited fields.
func (in *input) fieldHeader() (number protowire.Number, length uint64, err error) {
	tag, err := in.varint()
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType {
		return 0, 0, Malformed("not valid protobuf")
	}
	length, err = in.varint()
	return number, length, err
}

func readJSONList(in *input, item func([]byte) error) (page Page, err error) {
	isList := false
	err = in.sequence('{', '}', func() error {
		quoted, err := in.jsonValue()
		if err != nil {
			return err
		}
		key := string(quoted)
		if found, err := in.accept(':'); err != nil {
			return err
		} else if !found || !gjson.Valid(key) {
			return Malformed("not valid JSON")
		}
		if next, err := in.peek(); err == nil && key == `"items"` && next != 'n' {
			isList = true
			return in.sequence('[', ']', func() error {
				value, err := in.jsonValue()
				if err != nil {
					return err
				}
				return item(value)
			})
		}
		value, err := in.jsonValue()
		if err != nil {
			return err
		}
		if !gjson.ValidBytes(value) {
			return Malformed("not valid JSON")
		}
		if key == `"metadata"` {
			page = Page{Version: gjson.GetBytes(value, "resourceVersion").String(), Continue: gjson.GetBytes(value, "continue").Str}
		}
		isList = isList || key == `"items"` || (key == `"kind"` && bytes.HasSuffix(value, []byte(`List"`)))
		return nil
	})
	if err == nil && !isList {
		err = Malformed("not a list")
	}
	return page, err
}

// sequence reads a JSON object or array, calling element at the start of each member.
func (in *input) sequence(opening, closing byte, element func() error) error {
	for separator := opening; ; separator = ',' {
		if found, err := in.accept(separator); err != nil {
			return err
		} else if !found {
			return Malformed("not valid JSON")
		}
		if separator == opening {
			if closed, err := in.accept(closing); closed || err != nil {
				return err
			}
		}
		if err := element(); err != nil {
			return err
		}
		if closed, err := in.accept(closing); closed || err != nil {
			return err
		}
	}
}

// The types of watch events.
const (
	Added    = "ADDED"
	Modified = "MODIFIED"
	Deleted  = "DELETED"
	Bookmark = "BOOKMARK"
)

// Events reads the body of a watch. It must be released.
type Events struct {
	input
	encoding store.Encoding
}

// NewEvents reads nothing yet.
func NewEvents(body io.Reader, encoding store.Encoding) *Events {
	return &Events{input{source: body}, encoding}
}

// Await waits for the first byte of an event. It returns io.EOF where the stream ends instead.
func (in *Events) Await() error {
	for {
		if in.encoding == store.JSON {
			in.skipSpace()
		}
		if len(in.unread) > 0 {
			return nil
		}
		in.rest()
		if ended, err := in.atEnd(); err != nil {
			return err
		} else if ended {
			return io.EOF
		}
	}
}

// Next returns the next watch event, valid until the next call. It returns
// io.EOF where the stream ends between events, and an ERROR event as its error.
func (in *Events) Next() (eventType string, object []byte, err error) {
	if err := in.Await(); err != nil {
		return "", nil, err
	}
	read := readJSONEvent
	if in.encoding == store.Protobuf {
		read = readProtobufEvent
	}
	eventType, object, err = read(&in.input)
	if err != nil {
		return "", nil, err
	}
	for _, known := range [...]string{Modified, Added, Deleted, Bookmark} {
		if eventType == known {
			return known, object, nil
		}
	}
	if strings.EqualFold(eventType, "ERROR") {
		return "", nil, statusError(in.encoding, object, 0)
	}
	return "", nil, Malformed("not a watch event")
}

func readProtobufEvent(in *input) (string, []byte, error) {
	header, err := in.take(4)
	if err != nil {
		return "", nil, err
	}
	length := uint64(binary.BigEndian.Uint32(header))
	if length > MaxObjectBytes {
		return "", nil, Malformed("a watch event's length is beyond the limit")
	}
	frame, err := in.take(length)
	if err != nil {
		return "", nil, err
	}
	object := unwrapProtobuf(digest.Field(digest.Field(frame, 2), 1))
	if object == nil {
		return "", nil, Malformed("a watch event has no whole object")
	}
	return string(digest.Field(frame, 1)), object, nil
}

func readJSONEvent(in *input) (string, []byte, error) {
	event, err := in.jsonValue()
	if err != nil {
		return "", nil, err
	}
	text := unsafe.String(unsafe.SliceData(event), len(event))
	object := gjson.Get(text, "object")
	if !object.IsObject() {
		return "", nil, Malformed("not a watch event")
	}
	return gjson.Get(text, "type").Str, event[object.Index : object.Index+len(object.Raw)], nil
}

// unwrapProtobuf takes an object out of its envelope. It returns nil unless the
// envelope is sound to its end, since damage inside a string shows nowhere else.
func unwrapProtobuf(envelope []byte) []byte {
	inner, found := bytes.CutPrefix(envelope, []byte(protobufMagic))
	if !found {
		return nil
	}
	for rest := inner; len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		if size < 0 {
			return nil
		}
		rest = rest[size:]
	}
	return digest.Field(inner, 2)
}
