package livestate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shoal-fleet/shoal/agent/internal/diagnosis"
	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

// maxFindings bounds the causes that one cluster gives.
const maxFindings = 50

// subject is one app under examination.
type subject struct {
	managed
	// selector is the app's name as a filter takes it.
	selector string
	verdict  *protocol.Health
	records  []*store.Record
	tree     []*diagnosis.Node
}

// cause is the findings that have one signature.
type cause struct {
	signature string
	findings  []finding
}

type finding struct {
	diagnosis.Finding
	subject *subject
}

// explain says what is wrong with some apps.
func explain(ctx context.Context, c *view, r *peer.FindingsRequest) (*peer.Findings, error) {
	var subjects []*subject
	err := c.readApps(r.Apps, func(v store.View, name string, m managed) {
		s := &subject{managed: m, selector: name, verdict: m.health(), records: m.walk(v)}
		s.link(v)
		subjects = append(subjects, s)
	})
	if err != nil {
		return nil, err
	}
	e, answer := newEvidence(ctx, c), &peer.Findings{}
	var all []finding
	worst, trust, namespaces := health.None, mirror.Trust{}, map[string]bool{"": true}
	if len(subjects) == 0 {
		trust = c.status.Overall()
	}
	for _, s := range subjects {
		status, _ := health.ParseStatus(s.verdict.Status)
		worst, trust = max(worst, status), trust.Join(s.trust).Join(trustIn(c.status, s.records))
		for _, record := range s.records {
			namespaces[record.Namespace.String()] = true
		}
		for _, f := range s.examine(e) {
			f.Since, f.OrEarlier = c.onset(f)
			all = append(all, finding{f, s})
		}
	}
	answer.Health, answer.Freshness = worst.String(), freshness(c.status, trust)
	answer.Problems = append(c.g.problems(c.status, func(s store.Scope) bool { return namespaces[s.Namespace] }), e.problems()...)
	causes := groupFindings(all)
	if len(causes) > maxFindings {
		answer.Problems = append(answer.Problems, &protocol.Problem{
			Message: fmt.Sprintf("only the likeliest %d of %d causes are given; ask about fewer apps", maxFindings, len(causes)),
		})
	}
	if len(causes) > 0 {
		answer.Problems = append(answer.Problems, e.eventProblems(namespaces)...)
	}
	changes := newChangeFinder(c, r.Values)
	for _, one := range causes[:min(len(causes), maxFindings)] {
		item := one.summary(c.id)
		if !r.Brief {
			item.Objects, item.Events = one.objects(c.id), e.eventsOf(one)
			item.Changes, item.ChangesNote, err = changes.before(ctx, one)
			if err != nil {
				return nil, err
			}
		}
		if err := budget.Draw(ctx, changeBytes+valueCopies*int64(proto.Size(item))); err != nil {
			return nil, err
		}
		answer.Items = append(answer.Items, &peer.Finding{Cause: item, Signature: one.signature, Rank: uint32(one.findings[0].Rank)})
	}
	return answer, ctx.Err()
}

// link hangs each record under the first of its owners that came before it, which also parts a cycle.
func (s *subject) link(v store.View) {
	byUID, byName := map[string]*diagnosis.Node{}, map[store.Key]*diagnosis.Node{}
	for _, r := range s.records {
		node := &diagnosis.Node{Record: r}
		var parent *diagnosis.Node
		for o := range v.Owners(r) {
			key := store.Key{GroupKind: store.GroupKind{Group: o.Group, Kind: o.Kind}, Namespace: r.Namespace.String(), Name: o.Name}
			parent = cmp.Or(parent, byUID[o.UID], byName[key])
		}
		if parent != nil {
			parent.Children = append(parent.Children, node)
		} else {
			node.Uncounted, s.tree = !s.counts(r), append(s.tree, node)
		}
		byName[r.Key()] = node
		if r.UID() != "" {
			byUID[r.UID()] = node
		}
	}
}

// examine adds what is wrong with the app itself to what is wrong with its objects.
func (s *subject) examine(e *evidence) []diagnosis.Finding {
	if refusal := s.refusal(); refusal != "" {
		return []diagnosis.Finding{{Reason: "NotPermitted", Message: refusal, Rank: diagnosis.Infrastructure}}
	}
	findings := diagnosis.Examine(e, s.tree, time.Now())
	desired := func(keys []ResourceKey, reason, state string, rank diagnosis.Rank) {
		for _, wanted := range keys {
			key := wanted.key()
			// Those that have finished are often cleaned up.
			if reason != "Missing" || (key.GroupKind != jobs && key.GroupKind != store.Pods) {
				findings = append(findings, diagnosis.Finding{
					Key: key, Reason: reason, Message: "The Application wants objects that " + state, Rank: rank,
				})
			}
		}
	}
	desired(s.absent, "Missing", "do not exist", diagnosis.Refusal)
	desired(s.forbidden, "NotPermitted", "its project does not permit", diagnosis.Refusal)
	desired(s.unseen, "Unknown", "cannot be read", diagnosis.Symptom)
	if release := s.app.verdict; release.status != health.None {
		f := diagnosis.Finding{
			Reason: "HelmRelease", Message: release.message, Rank: diagnosis.Symptom, Since: time.Unix(s.release.Release().Since, 0),
		}
		if release.status == health.Progressing {
			f.Rank = diagnosis.Waiting
		}
		findings = append(findings, f)
	}
	explained := slices.ContainsFunc(findings, func(f diagnosis.Finding) bool { return f.Rank < diagnosis.Aside })
	if status := s.verdict.Status; status != health.Healthy.String() && !explained {
		findings = append(findings, diagnosis.Finding{
			Reason: status, Message: cmp.Or(s.verdict.Message, "The app is "+status), Rank: diagnosis.Symptom,
		})
	}
	return findings
}

// groupFindings puts the likeliest cause first, and within each cause the object that has failed for longest.
func groupFindings(all []finding) (causes []*cause) {
	slices.SortStableFunc(all, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), peer.CompareOnsets(timestamp(a.Since), timestamp(b.Since)), a.Key.Compare(b.Key))
	})
	bySignature, seen := map[string]*cause{}, map[[2]string]bool{}
	for _, f := range all {
		signature := f.Signature()
		if bySignature[signature] == nil {
			bySignature[signature] = &cause{signature: signature}
			causes = append(causes, bySignature[signature])
		}
		// Several containers of a Pod may lack one Secret.
		if id := [2]string{signature, f.Key.String()}; !seen[id] {
			seen[id], bySignature[signature].findings = true, append(bySignature[signature].findings, f)
		}
	}
	return causes
}

func (c *cause) summary(cluster string) *protocol.Cause {
	first := c.findings[0]
	item := &protocol.Cause{
		Reason: store.Text(first.Reason), Message: store.Text(first.Message), Since: timestamp(first.Since), OrEarlier: first.OrEarlier,
		Clusters: []string{cluster}, Health: health.Degraded.String(),
	}
	switch {
	case first.Rank == diagnosis.Aside:
		item.Health = ""
	case first.Object != nil && first.Object.Health == health.Suspended:
		item.Health = health.Suspended.String()
	case first.Rank == diagnosis.Waiting:
		item.Health = health.Progressing.String()
	case first.Reason == health.Missing.String(), first.Reason == health.Unknown.String():
		item.Health = first.Reason
	}
	if first.Key.Kind != "" {
		item.ObjectCount = uint32(len(c.findings))
	}
	return item
}

func (c *cause) objects(cluster string) (objects []*protocol.FailingObject) {
	for _, f := range c.findings[:min(len(c.findings), peer.MaxFailingObjects)] {
		if f.Key.Kind == "" {
			continue
		}
		object := &protocol.FailingObject{
			Cluster: cluster, Group: f.Key.Group, Kind: f.Key.Kind, Namespace: f.Key.Namespace, Name: f.Key.Name,
			App: f.subject.name, AppNamespace: f.subject.namespace, Message: store.Text(f.Message),
			Container: store.Text(f.Container), Restarts: uint32(f.Restarts), Log: f.Log,
		}
		if f.Object != nil {
			object.Uid = f.Object.UID()
		}
		objects = append(objects, object)
	}
	return objects
}
