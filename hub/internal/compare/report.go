package compare

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/document"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxItems and maxMentions, of a cluster in an item, bound an answer.
	maxItems, maxMentions = 2000, 200_000
	maxValueBytes         = 300
	// leadBytes of a long value are shown before the first byte that differs.
	leadBytes = 60
)

// report finds the differences of one object after another.
type report struct {
	*Plan
	*protocol.Comparison
	// signatures are equal for the clusters that nothing has told apart so far.
	signatures map[string][]byte
	mentions   int
	// uncompared are the Secrets whose digests cover different names.
	uncompared []string
}

// aspect gives one thing about a cluster's copy of an object.
type aspect func(*peer.Root) (value string, known bool)

func (r *report) compare(o *object) {
	r.comparePresence(o)
	namespaces := r.add(o, "metadata.namespace", func(c *peer.Root) (string, bool) { return strconv.Quote(c.Ref.Namespace), true })
	names := r.add(o, "metadata.name", func(c *peer.Root) (string, bool) { return strconv.Quote(c.Ref.Name), true })
	r.compareManifests(o)
	if r.secretValues && o.Group == "" && o.Kind == "Secret" {
		if namespaces || names {
			r.uncompared = append(r.uncompared, o.Name)
		}
		r.compareSecretValues(o, namespaces || names)
	}
	r.add(o, "running", func(c *peer.Root) (string, bool) { return jsonList(c.OtherImages), c.HasPods })
	for _, image := range keysIn(o, (*peer.Root).GetImageDigests) {
		r.add(o, document.Path{{Name: "running"}, {Name: image}}.String(), func(c *peer.Root) (string, bool) {
			return jsonList(strings.Split(c.ImageDigests[image], ",")), c.ImageDigests[image] != ""
		})
	}
}

func (r *report) comparePresence(o *object) {
	values := partition(r.clusters, func(cluster string) (string, bool) {
		if o.copies[cluster] != nil {
			return `"present"`, true
		}
		seen := couldSee(r.roots[cluster], o)
		if !seen && !slices.ContainsFunc(r.Incomplete, func(m *protocol.MissingCluster) bool { return m.Cluster == cluster }) {
			reason := fmt.Sprintf("%s %s would be outside what is watched there", o.Kind, o.Name)
			r.Incomplete = append(r.Incomplete, &protocol.MissingCluster{Cluster: cluster, Reason: reason})
		}
		return "", seen
	})
	if r.tellApart(values) {
		r.show(o, "", values)
	}
}

func (r *report) valuesOf(o *object, of aspect) []*protocol.DifferenceValue {
	return partition(r.clusters, func(cluster string) (string, bool) {
		if o.copies[cluster] == nil {
			return "", false
		}
		return of(o.copies[cluster])
	})
}

// add reports whether the copies differ in an aspect, and shows it if so.
func (r *report) add(o *object, path string, of aspect) bool {
	values := r.valuesOf(o, of)
	differ := r.tellApart(values)
	if differ {
		r.show(o, path, values)
	}
	return differ
}

// tellApart keeps clusters with different values out of one group, and reports whether there are any.
func (r *report) tellApart(values []*protocol.DifferenceValue) bool {
	if len(values) < 2 {
		return false
	}
	for _, cluster := range r.clusters {
		r.signatures[cluster] = append(r.signatures[cluster], 0)
	}
	for i, value := range values {
		for _, cluster := range value.Clusters {
			r.signatures[cluster] = binary.AppendUvarint(r.signatures[cluster], uint64(i+1))
		}
	}
	return true
}

func (r *report) full() bool {
	r.Truncated = r.Truncated || len(r.Items) >= maxItems || r.mentions >= maxMentions
	return r.Truncated
}

func (r *report) show(o *object, path string, values []*protocol.DifferenceValue) {
	if r.full() {
		return
	}
	shorten(values)
	r.mentions += len(o.copies)
	r.Items = append(r.Items,
		&protocol.Difference{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Path: path, Values: values})
}

func (r *report) compareManifests(o *object) {
	if !r.tellApart(r.valuesOf(o, func(c *peer.Root) (string, bool) { return string(c.Hash), true })) {
		return
	}
	var variants []document.Value
	for _, cluster := range o.variants() {
		variants = append(variants, document.JSON(r.manifests[string(o.copies[cluster].Hash)]))
	}
	for _, f := range differingFields(variants) {
		if r.full() {
			return
		}
		byHash := map[string]string{}
		r.show(o, f.String(), r.valuesOf(o, func(c *peer.Root) (string, bool) {
			value, known := byHash[string(c.Hash)]
			if !known {
				value = f.in(document.JSON(r.manifests[string(c.Hash)]))
				byHash[string(c.Hash)] = value
			}
			return value, true
		}))
	}
}

// compareSecretValues shows only which clusters agree. A digest covers its Secret's name, so those of other names are left out.
func (r *report) compareSecretValues(o *object, renamed bool) {
	for _, key := range keysIn(o, (*peer.Root).GetSecretDigests) {
		values := r.valuesOf(o, func(c *peer.Root) (string, bool) {
			return string(c.SecretDigests[key]), c.SecretDigests[key] != nil && compareRefs(c.Ref, o.ResourceRef) == 0
		})
		for i, value := range values {
			value.Value = fmt.Sprintf(`"(secret value %d)"`, i+1)
		}
		if r.tellApart(values) {
			r.show(o, document.Path{{Name: "data"}, {Name: key}}.String(), values)
		}
	}
	// Nor can it be said that the others agree among themselves.
	for cluster, c := range o.copies {
		if renamed && compareRefs(c.Ref, o.ResourceRef) != 0 {
			r.signatures[cluster] = fmt.Append(r.signatures[cluster], c.SecretDigests)
		}
	}
}

func keysIn[V any](o *object, of func(*peer.Root) map[string]V) []string {
	keys := map[string]bool{}
	for _, c := range o.copies {
		for key := range of(c) {
			keys[key] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

func jsonList(items []string) string {
	text, _ := json.Marshal(append([]string{}, items...)) // only strings
	return string(text)
}

// shorten cuts long values down to the part where they start to differ.
func shorten(values []*protocol.DifferenceValue) {
	whole := make([]string, len(values))
	for i, value := range values {
		whole[i] = value.Value
	}
	for i, text := range whole {
		if len(text) <= maxValueBytes {
			continue
		}
		// Each is held against the commonest value, and that against the next.
		other := whole[0]
		if i == 0 && len(whole) > 1 {
			other = whole[1]
		}
		start := max(display.Common(text, other)-leadBytes, 0)
		values[i].Value = fmt.Sprintf("%s (%d bytes)", display.Excerpt(text, start, maxValueBytes), len(text))
	}
}
