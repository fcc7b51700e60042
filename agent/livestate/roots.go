package livestate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/drift"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/image"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

var autoscalers = store.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

// appRoot is a root with what a comparison needs from the store.
type appRoot struct {
	*store.Record
	app    *app
	images []*protocol.RunningImage
}

// getRoots describes some apps so that the hub can compare them with those of other clusters.
func getRoots(ctx context.Context, c *view, r *peer.RootsRequest) (*peer.Roots, error) {
	roots, answer, err := c.findRoots(r.Apps)
	if err != nil {
		return nil, err
	}
	if r.Manifests != nil {
		wanted := map[store.Key]bool{}
		for _, ref := range r.Manifests {
			wanted[store.Key{GroupKind: store.GroupKind{Group: ref.Group, Kind: ref.Kind}, Namespace: ref.Namespace, Name: ref.Name}] = true
		}
		roots = slices.DeleteFunc(roots, func(root appRoot) bool { return !wanted[root.Key()] })
	}
	namespaces := map[string]bool{}
	for _, root := range roots {
		namespaces[root.Namespace.String()] = true
	}
	autoscaled, err := c.scaleTargets(namespaces, func(p *pairing) error { return c.fetch(ctx, p) })
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		described, err := c.describeRoot(ctx, root, autoscaled[root.Key()])
		if err != nil {
			return nil, err
		} else if described == nil {
			continue
		}
		if r.Manifests == nil {
			described.Manifest = nil
		}
		if !r.SecretDigests {
			described.SecretDigests = nil
		}
		if err := budget.Draw(ctx, nodeBytes+2*int64(len(described.Manifest))); err != nil {
			return nil, err
		}
		answer.Items = append(answer.Items, described)
	}
	answer.Unseen, answer.Namespaces = c.unseenKinds(), c.g.cluster.Namespaces
	answer.DigestKeyId = []byte(c.g.Digester().ValueDigest("", "", "", nil))
	return answer, nil
}

// findRoots leaves out hooks, which come and go, and the Flux objects that deploy an app, which are written for each cluster.
func (c *view) findRoots(names []string) (roots []appRoot, answer *peer.Roots, err error) {
	answer = &peer.Roots{Freshness: c.freshness()}
	namespaces, taken := map[string]bool{"": true}, map[*store.Record]bool{}
	lasting := func(r *store.Record) bool { return r.Type.GroupKind != jobs }
	c.g.Store().Read(func(v store.View) {
		for _, name := range names {
			var a *app
			a, err = c.findApp(v, name, "", "")
			if err != nil {
				return
			} else if a == nil && c.tenant != nil {
				answer.Problems = append(answer.Problems, &protocol.Problem{Message: "app " + name + ": you may not read its manifests"})
			}
			if a == nil {
				continue
			}
			m := findManaged(v, c.status, a)
			if refusal := m.refusal(); refusal != "" {
				answer.Problems = append(answer.Problems, &protocol.Problem{Message: "app " + a.name + ": " + refusal})
			}
			namespaces[a.home()] = true
			for _, r := range m.live {
				if r.Flags&store.Hook == 0 && !taken[r] && !slices.Contains(a.deployers, r) {
					taken[r], namespaces[r.Namespace.String()] = true, true
					roots = append(roots, appRoot{r, a, runningImages(v.Walk([]*store.Record{r}, lasting))})
				}
			}
		}
	})
	answer.Problems = append(answer.Problems, c.g.problems(c.status, func(scope store.Scope) bool {
		// No tool deploys Nodes or metrics.
		return namespaces[scope.Namespace] && scope.GroupKind != store.Nodes && !strings.HasSuffix(scope.Group, "metrics.k8s.io")
	})...)
	return roots, answer, err
}

// manifestOf returns nil for an object that has just been deleted.
func (c *view) manifestOf(ctx context.Context, r *store.Record) (*digest.Manifest, error) {
	p := &pairing{key: r.Key(), version: r.Type.Version, record: r}
	err := c.fetch(ctx, p)
	return p.live, err
}

// scaleTargets finds the targets of the autoscalers in some namespaces, whichever app those are in.
func (c *view) scaleTargets(namespaces map[string]bool, fetch func(*pairing) error) (map[store.Key]bool, error) {
	targets := map[store.Key]bool{}
	for r := range c.g.Store().Scan(store.Selection{
		Kind: func(kind store.GroupKind) bool { return kind == autoscalers }, Namespace: func(name string) bool { return namespaces[name] },
	}) {
		p := &pairing{key: r.Key(), version: r.Type.Version, record: r}
		if err := fetch(p); err != nil {
			return nil, err
		} else if p.live != nil {
			targets[referent(gjson.GetBytes(p.live.JSON, "spec.scaleTargetRef"), p.key.Namespace)] = true
		}
	}
	return targets, nil
}

// referent is the object in a namespace that a reference with apiVersion, kind and name stands for.
func referent(ref gjson.Result, namespace string) store.Key {
	gvk := schema.FromAPIVersionAndKind(ref.Get("apiVersion").Str, ref.Get("kind").Str)
	return store.Key{GroupKind: store.GroupKind{Group: gvk.Group, Kind: gvk.Kind}, Namespace: namespace, Name: ref.Get("name").Str}
}

func (c *view) describeRoot(ctx context.Context, root appRoot, autoscaled bool) (*peer.Root, error) {
	live, err := c.manifestOf(ctx, root.Record)
	if live == nil || err != nil {
		return nil, err
	}
	ctx, release := budget.Part(ctx)
	defer release()
	if err := budget.Draw(ctx, budget.JSONCost(live.JSON)); err != nil {
		return nil, err
	}
	object, err := drift.Decode(live.JSON)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root.Key(), err)
	}
	label := c.manager.rules.Load().digester.Settings.Differences.InstanceLabel
	drift.Portable(object,
		drift.Origin{Kind: root.Type.GroupKind.String(), App: root.app.name, InstanceLabel: label, Autoscaled: autoscaled})
	var manifest bytes.Buffer
	encoder := json.NewEncoder(&manifest)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(object) // it was decoded from JSON
	hash := sha256.Sum256(manifest.Bytes())
	described := &peer.Root{
		Ref:  &protocol.ResourceRef{Group: root.Type.Group, Kind: root.Type.Kind, Namespace: root.Namespace.String(), Name: root.Name()},
		Role: root.role(), Hash: hash[:16], Manifest: bytes.TrimSpace(manifest.Bytes()), SecretDigests: map[string][]byte{},
	}
	for key, sum := range live.Digests {
		if object["data"] != nil {
			described.SecretDigests[key] = []byte(sum)
		}
	}
	root.describeImages(described)
	return described, nil
}

func (r appRoot) role() string {
	namespace := r.Namespace.String()
	if namespace == r.app.home() {
		namespace = "*"
	}
	// An Application outside Argo CD's namespace has that before its name.
	own := r.app.name[strings.LastIndex(r.app.name, "_")+1:]
	if r.Type.Kind == "Namespace" && r.Name() == r.app.home() {
		own = r.Name()
	}
	return namespace + "/" + withoutWord(r.Name(), own)
}

// withoutWord puts * for the first place in which a word stands by itself, so that the app web-c does not take part of web-config.
func withoutWord(name, word string) string {
	const separators = "-.:_"
	for start := 0; start+len(word) <= len(name); start++ {
		before, after := name[:start], name[start+len(word):]
		if strings.HasPrefix(name[start:], word) && (before == "" || strings.ContainsAny(before[start-1:], separators)) &&
			(after == "" || strings.ContainsAny(after[:1], separators)) {
			return before + "*" + after
		}
	}
	return name
}

func (r appRoot) describeImages(described *peer.Root) {
	described.HasPods, described.ImageDigests = len(r.images) > 0, map[string]string{}
	for _, running := range r.images {
		name := image.Short(running.Image)
		if running.Digest != "" {
			described.ImageDigests[name] = strings.TrimPrefix(described.ImageDigests[name]+","+running.Digest, ",")
		}
		if !bytes.Contains(described.Manifest, []byte(strconv.Quote(running.Image))) {
			described.OtherImages = append(described.OtherImages, name)
		}
	}
	slices.Sort(described.OtherImages)
	described.OtherImages = slices.Compact(described.OtherImages)
}

// unseenKinds lists where the lack of a record does not show the lack of an object.
func (c *view) unseenKinds() (unseen []*protocol.ResourceRef) {
	followed := map[store.GroupKind]bool{}
	for _, feed := range c.status.Feeds {
		followed[feed.GroupKind] = true
		if feed.Broken || feed.Hidden {
			unseen = append(unseen, &protocol.ResourceRef{Group: feed.Group, Kind: feed.Kind, Namespace: feed.Namespace})
		}
	}
	for _, api := range slices.DeleteFunc(slices.Clone(c.status.Catalog.APIs),
		func(api *mirror.API) bool { return followed[api.GroupKind] }) {
		unseen = append(unseen, &protocol.ResourceRef{Group: api.Group, Kind: api.Kind})
	}
	for group := range c.status.Catalog.Failed {
		unseen = append(unseen, &protocol.ResourceRef{Group: group})
	}
	return unseen
}
