package store

import (
	"encoding/binary"
	"iter"
	"maps"
	"strings"
	"unicode/utf8"
	"unique"
)

// Symbol is a shared string. The runtime frees it with its last user.
type Symbol struct{ handle unique.Handle[string] }

// Intern returns the Symbol for text. It does not retain text.
func Intern(text string) Symbol {
	if text == "" {
		return Symbol{}
	}
	return Symbol{unique.Make(text)}
}

// IsZero reports whether the string is empty.
func (s Symbol) IsZero() bool { return s == Symbol{} }

func (s Symbol) String() string {
	if s.IsZero() {
		return ""
	}
	return s.handle.Value()
}

// List is a shared sequence of strings, packed into one Symbol, so that all the
// Pods of a ReplicaSet have one copy of their labels, owners and images.
type List struct{ packed Symbol }

// ListBuilder gathers the strings of a List.
type ListBuilder []byte

// Add appends copies of items.
func (b *ListBuilder) Add(items ...string) {
	for _, item := range items {
		*b = append(binary.AppendUvarint(*b, uint64(len(item))), item...)
	}
}

// AddText is Add for strings that answers will carry.
func (b *ListBuilder) AddText(items ...string) {
	for _, item := range items {
		b.Add(Text(item))
	}
}

// Text repairs what is not UTF-8. An object written as protobuf can hold such
// bytes, and one of them would keep a whole answer from being sent.
func Text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// Take returns the List and empties the builder.
func (b *ListBuilder) Take() List {
	list := List{Intern(view(*b))}
	*b = (*b)[:0]
	return list
}

// IsZero reports whether the list is empty.
func (l List) IsZero() bool { return l.packed.IsZero() }

// cutItem splits off the first string. Damaged input ends the list.
func cutItem(packed string) (item, rest string) {
	var length uint64
	for i := 0; i < len(packed) && i < binary.MaxVarintLen32; i++ {
		length |= uint64(packed[i]&0x7f) << (7 * i)
		if packed[i] < 0x80 {
			packed = packed[i+1:]
			if length <= uint64(len(packed)) {
				return packed[:length], packed[length:]
			}
			break
		}
	}
	return "", ""
}

// All yields each string.
func (l List) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := l.packed.String(); rest != ""; {
			var item string
			item, rest = cutItem(rest)
			if !yield(item) {
				return
			}
		}
	}
}

// Pairs yields the strings two at a time, as keys and values.
func (l List) Pairs() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := l.packed.String(); rest != ""; {
			var key, value string
			key, rest = cutItem(rest)
			value, rest = cutItem(rest)
			if !yield(key, value) {
				return
			}
		}
	}
}

// Lookup finds a key among the pairs. With Has and Get it lets a label selector
// match a List.
func (l List) Lookup(key string) (string, bool) {
	for k, v := range l.Pairs() {
		if k == key {
			return v, true
		}
	}
	return "", false
}

// Has reports whether key is among the pairs.
func (l List) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

// Get returns the value of key, or "".
func (l List) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Map returns the pairs as a new map, or nil.
func (l List) Map() map[string]string {
	if l.IsZero() {
		return nil
	}
	return maps.Collect(l.Pairs())
}
