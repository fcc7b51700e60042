package store

import (
	"encoding/binary"
	"errors"

	"github.com/shoal-fleet/shoal/internal/health"
)

// AppendRecord appends the snapshot form of r. Its manifest travels unpacked,
// because dictionaries belong to one process.
func (u *Unpacker) AppendRecord(out []byte, r *Record) ([]byte, error) {
	fields := ListBuilder(out)
	fields.Add(r.Namespace.String(), r.Name(), r.UID(), r.ResourceVersion(), r.PodIP(), r.App.String(), r.HealthMessage.String())
	for _, list := range [...]List{r.Labels, r.Owners, r.Images, r.Facts} {
		fields.Add(list.packed.String())
	}
	fields.addNumbers(uint64(r.Created), r.Fingerprint, uint64(r.Health), uint64(r.Flags))
	if pod := r.Pod; pod == nil {
		fields.addNumbers(0)
	} else {
		fields.addNumbers(1, uint64(pod.CPU), uint64(pod.Memory), uint64(pod.Restarts), uint64(pod.Ready), uint64(pod.Containers))
		fields.Add(pod.Node.String(), pod.Phase.String(), pod.Reason.String())
	}
	if r.Manifest.IsZero() {
		fields.addNumbers(0)
		return fields, nil
	}
	encoding, manifest, err := u.Unpack(r.Manifest)
	fields.addNumbers(uint64(encoding), uint64(len(manifest)))
	return append(fields, manifest...), err
}

func (b *ListBuilder) addNumbers(numbers ...uint64) {
	for _, number := range numbers {
		*b = binary.AppendUvarint(*b, number)
	}
}

// DecodeRecord reads what AppendRecord wrote. It does not retain data. sibling, if set, finds a manifest to pack against.
func (p *Packer) DecodeRecord(t *Type, data []byte, sibling func(*Record) Manifest) (*Record, error) {
	in := fieldReader{rest: data}
	r := &Record{Type: t, Namespace: in.symbol()}
	fits := r.SetIdentity(in.text(), in.text(), in.text(), in.text())
	r.App, r.HealthMessage = in.symbol(), in.symbol()
	r.Labels, r.Owners, r.Images, r.Facts = List{in.symbol()}, List{in.symbol()}, List{in.symbol()}, List{in.symbol()}
	r.Created, r.Fingerprint = int64(in.number()), in.number()
	r.Health, r.Flags = health.Status(in.number()), Flags(in.number())
	if in.number() == 1 {
		r.Pod = &Pod{
			CPU: int64(in.number()), Memory: int64(in.number()),
			Restarts: uint32(in.number()), Ready: uint16(in.number()), Containers: uint16(in.number()),
		}
		r.Pod.Node, r.Pod.Phase, r.Pod.Reason = in.symbol(), in.symbol(), in.symbol()
	}
	if encoding := Encoding(in.number()); encoding != 0 {
		var base Manifest
		if sibling != nil {
			base = sibling(r)
		}
		r.Manifest = p.Pack(r, encoding, in.bytes(), base)
	}
	if in.damaged || !fits || r.Health > health.Unknown {
		return nil, errors.New("a record is damaged")
	}
	return r, nil
}

type fieldReader struct {
	rest    []byte
	damaged bool
}

func (f *fieldReader) number() uint64 {
	number, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.damaged = true
		return 0
	}
	f.rest = f.rest[size:]
	return number
}

func (f *fieldReader) bytes() []byte {
	length := f.number()
	if length > uint64(len(f.rest)) {
		f.damaged = true
		return nil
	}
	field := f.rest[:length]
	f.rest = f.rest[length:]
	return field
}

// text is a view of the input, for callers that copy it.
func (f *fieldReader) text() string { return view(f.bytes()) }

func (f *fieldReader) symbol() Symbol { return Intern(f.text()) }
