package livestate

import (
	"context"
	"crypto/hmac"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/agent/internal/drift"
)

// fieldComparison is how the fields of one live object differ from its target's.
type fieldComparison struct {
	differences []drift.Difference
	// more counts the differences that are not listed.
	more int
	// noManagers is why it is not known who set the fields. noSchema is why live-only fields were passed over.
	noManagers, noSchema error
}

func (f *fieldComparison) notes() (notes []string) {
	if f.more > 0 {
		notes = append(notes, fmt.Sprintf("%d more differences are not shown", f.more))
	}
	if f.noSchema != nil {
		notes = append(notes, "its schema, which has its defaults, could not be read: "+f.noSchema.Error())
	} else if f.noManagers != nil {
		notes = append(notes, "its field managers could not be read: "+f.noManagers.Error())
	}
	return notes
}

func (d *differ) compareFields(ctx context.Context, p *pairing) (result fieldComparison, err error) {
	target, err := drift.Decode(p.target)
	if err != nil {
		return result, err
	}
	options := d.options(ctx, p)
	schema, schemaErr := d.lookups.schema(p)
	options.Schema = schema
	find := func() (*drift.Findings, error) {
		live, err := drift.Decode(p.live.JSON)
		if err != nil {
			return nil, err
		}
		return drift.Compare(target, live, options)
	}
	findings, err := find()
	if err != nil || findings.Empty() {
		return result, err
	}
	// Managers must be matched with the very version of the object that they came with.
	var newer bool
	newer, result.noManagers = d.lookups.addManagers(p)
	if newer {
		findings, err = find()
		if err != nil {
			return result, err
		}
	}
	result.differences, result.more = findings.Differences(p.live.ManagedFields)
	result.differences = slices.DeleteFunc(result.differences, func(f drift.Difference) bool {
		if f.LiveOnly() && schemaErr != nil && !strings.HasPrefix(f.Path, "metadata.") {
			result.noSchema = schemaErr
			return true
		}
		return f.LiveOnly() && f.Path == "spec.replicas" && d.lookups.isAutoscaled(p.key)
	})
	return result, nil
}

func (d *differ) options(ctx context.Context, p *pairing) drift.Options {
	ignored := d.ignored.For(p.key.Group, p.key.Kind, p.key.Namespace, p.key.Name)
	options := drift.Options{
		Prune:           func(object drift.Object) (drift.Object, error) { return ignored.Prune(ctx, object) },
		IgnoredManagers: ignored.Managers, App: d.name, InstanceLabel: d.ignored.InstanceLabel, Rounded: d.rounded,
	}
	if d.compareSecrets {
		options.Secret = func(key string, value []byte) bool {
			return hmac.Equal([]byte(p.live.Digests[key]), []byte(d.view.g.Digester().ValueDigest(p.key.Namespace, p.key.Name, key, value)))
		}
	}
	return options
}
