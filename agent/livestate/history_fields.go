package livestate

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/journal"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/document"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	maxFieldChanges = 20
	// maxValueBytes is the JSON at which a changed value is cut, and contextBytes what is then kept before the first difference.
	maxValueBytes = 1000
	contextBytes  = 60
	lastApplied   = "kubectl.kubernetes.io/last-applied-configuration"
)

// fieldDiffer says which fields a change has changed.
type fieldDiffer struct {
	values, quiet bool
	packer        *store.Packer
}

func (d fieldDiffer) describe(item *protocol.Change, change journal.Change) {
	before, after, err := d.open(change)
	if err != nil {
		item.Message = err.Error()
		return
	}
	add := func(path document.Path, was, is document.Value) {
		if len(item.Changes) == maxFieldChanges {
			item.MoreChanges++
			return
		}
		field := &protocol.FieldChange{Path: store.Text(path.String())}
		if d.values {
			setValues(field, was, is)
		}
		item.Changes = append(item.Changes, field)
	}
	secret, repeated := change.Object.Type.GroupKind == store.Secrets, document.Path(nil)
	document.Diff(before, after, func(path document.Path, was, is document.Value) bool {
		switch {
		case journal.IsVersion(path), journal.IsHeartbeat(path) && !d.quiet, secret && len(path) > 0 && path[0].Name == "data":
		case len(path) == 3 && path[2].Name == lastApplied:
			repeated = slices.Clone(path)
		default:
			add(path, was, is)
		}
		return true
	})
	if secret {
		for _, key := range changedKeys(before.Field("data"), after.Field("data"), change.SecretKeys) {
			add(document.Path{{Name: "data"}, {Name: key}}, document.Value{}, document.Value{})
		}
	}
	// That annotation repeats the other fields, so it is named only if nothing else has changed.
	if repeated != nil && len(item.Changes) == 0 {
		add(repeated, document.Value{}, document.Value{})
	}
}

func (d fieldDiffer) open(change journal.Change) (before, after document.Value, err error) {
	if change.Before.Encoding == journal.MetadataOnly || change.After.Encoding == journal.MetadataOnly {
		return before, after, errors.New("its fields are not known, since its manifest was not kept")
	}
	reader := digest.NewReader(d.packer)
	before, errBefore := reader.Open(change.Object.Type, change.Before.Wire(), change.Before.Data)
	after, errAfter := reader.Open(change.Object.Type, change.After.Wire(), change.After.Data)
	return before, after, cmp.Or(errBefore, errAfter)
}

// changedKeys returns the keys of a Secret that have come, gone or got another value.
func changedKeys(before, after document.Value, rewritten store.List) []string {
	keys := slices.Collect(rewritten.All())
	for _, pair := range [][2]document.Value{{before, after}, {after, before}} {
		for key := range pair[0].Fields() {
			if pair[1].Field(key).Kind() == document.Absent {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

func setValues(field *protocol.FieldChange, before, after document.Value) {
	was, is := before.String(), after.String()
	if max(len(was), len(is)) <= maxValueBytes {
		field.Before, field.After = jsonValue(before, was), jsonValue(after, is)
		return
	}
	was, is = cmp.Or(before.Text(), was), cmp.Or(after.Text(), is)
	start := max(0, display.Common(was, is)-contextBytes)
	field.Before, field.After, field.Clipped = excerpt(was, start), excerpt(is, start), true
}

func jsonValue(value document.Value, text string) *structpb.Value {
	if number, is := value.Scalar().(int64); is && int64(float64(number)) != number {
		return structpb.NewStringValue(text)
	}
	decoded := &structpb.Value{}
	if text == "" {
		return nil
	} else if decoded.UnmarshalJSON([]byte(text)) != nil {
		return structpb.NewStringValue(store.Text(text))
	}
	return decoded
}

func excerpt(text string, start int) *structpb.Value {
	if text == "" {
		return nil
	}
	return structpb.NewStringValue(strings.Clone(display.Excerpt(text, start, maxValueBytes/4)))
}
