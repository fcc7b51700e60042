package livestate

import (
	"context"
	"crypto/hmac"

	"github.com/shoal-fleet/shoal/agent/internal/drift"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

// Diff compares an app's live objects with their targets. With compareSecrets
// it also says whether each Secret value is the target's, which lets a caller
// test guesses; without, only a Secret's keys are compared.
func (c *Cache) Diff(ctx context.Context, request *protocol.TargetsRequest, compareSecrets bool) (*protocol.DiffResponse, error) {
	g, status, pairings, err := c.pair(ctx, request)
	if err != nil {
		return nil, err
	}
	answer := &protocol.DiffResponse{Cluster: c.id, Freshness: pairedFreshness(status, pairings), Problems: g.problems(status, nil)}
	for _, p := range pairings {
		item := &protocol.ObjectDiff{Group: p.key.Group, Version: p.version, Kind: p.key.Kind, Namespace: p.key.Namespace, Name: p.key.Name}
		switch {
		case p.target == nil && (p.live == nil || p.record.Flags&store.Hook != 0):
			continue
		case p.target == nil:
			item.Status = "Extra"
		case p.live == nil:
			item.Status = "Missing"
		default:
			if err := g.compare(p, item, compareSecrets); err != nil {
				return nil, invalid("%s: %v", p.key, err)
			}
		}
		answer.Items = append(answer.Items, item)
	}
	return answer, nil
}

func (g *generation) compare(p *pairing, item *protocol.ObjectDiff, compareSecrets bool) error {
	var matcher drift.SecretMatcher
	if isSecret := p.key.GroupKind == store.Secrets; isSecret && compareSecrets {
		matcher = func(key string, value []byte) bool {
			return hmac.Equal([]byte(p.live.Digests[key]), []byte(g.Digester().ValueDigest(p.key.Namespace, p.key.Name, key, value)))
		}
	} else {
		item.ValuesSkipped = isSecret
	}
	target, err := p.target.MarshalJSON()
	if err != nil {
		return err
	}
	differences, err := drift.Compare(target, p.live.JSON, matcher)
	item.Status = "Unchanged"
	for _, d := range differences {
		item.Status = "Changed"
		item.Differences = append(item.Differences, &protocol.FieldDiff{Path: d.Path, Change: d.Change, Target: d.Target, Live: d.Live})
	}
	return err
}
