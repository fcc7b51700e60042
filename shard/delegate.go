package shard

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/hashicorp/memberlist"
	"github.com/sirupsen/logrus"
)

// metadata is what a member says about itself. Readers skip fields they do not know.
type metadata struct {
	State    State  `json:"s"`
	Zone     string `json:"z,omitempty"`
	Addr     string `json:"a,omitempty"`
	Capacity uint64 `json:"c,omitempty"`
	// Leaving precedes a leave, which memberlist reports just like a failure.
	Leaving bool `json:"l,omitempty"`
}

const unreadableState State = math.MaxUint8

func (m metadata) member(name string) Member {
	return Member{Name: name, State: m.State, Zone: m.Zone, Addr: m.Addr, Capacity: m.Capacity}
}

// message is both a broadcast and the state of a full exchange.
type message struct {
	From    string         `json:"from,omitempty"`
	Weights []weightRecord `json:"weights,omitempty"`
	// Digest stands for all the sender's weights, in a push or pull.
	Digest uint64 `json:"digest,omitempty"`
}

func encode[T metadata | message](value T) []byte {
	data, _ := json.Marshal(value) // strings and integers always encode
	return data
}

type weightBroadcast struct {
	cluster string
	data    []byte
}

func (b *weightBroadcast) Name() string    { return b.cluster }
func (b *weightBroadcast) Message() []byte { return b.data }
func (b *weightBroadcast) Finished()       {}

func (b *weightBroadcast) Invalidates(other memberlist.Broadcast) bool {
	old, ok := other.(*weightBroadcast)
	return ok && old.cluster == b.cluster
}

// spread passes on a weight that is news to this member.
func (n *Node) spread(r weightRecord) {
	n.broadcasts.QueueBroadcast(&weightBroadcast{r.Cluster, encode(message{Weights: []weightRecord{r}})})
	n.changed.Send()
}

// delegate takes memberlist's callbacks. They run under its locks, so they
// neither block nor call back into it.
type delegate struct{ *Node }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return encode(d.self)
}

func (d delegate) GetBroadcasts(overhead, limit int) [][]byte {
	return d.broadcasts.GetBroadcasts(overhead, limit)
}

func (d delegate) LocalState(joining bool) []byte {
	weights, digest := d.weights.state(joining)
	return encode(message{From: d.name, Weights: weights, Digest: digest})
}

func (d delegate) NotifyMsg(data []byte) { d.receive(data) }

func (d delegate) MergeRemoteState(data []byte, _ bool) {
	if from := d.receive(data); from != d.name {
		d.markJoined()
	}
}

func (d delegate) receive(data []byte) (from string) {
	var m message
	if err := json.Unmarshal(data, &m); err != nil {
		d.log.warn("unreadable", "Ignored gossip that this version cannot read; finish the upgrade", logrus.Fields{"error": err})
		return ""
	}
	for _, r := range m.Weights {
		if d.weights.merge(r) {
			d.spread(r)
		}
	}
	if m.From != "" {
		d.weights.compare(m.Digest)
	}
	return m.From
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	d.NotifyUpdate(node)
	if node.Name != d.name {
		d.log.WithFields(logrus.Fields{"peer": node.Name, "address": node.Address()}).Info("Member joined")
	}
}

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if node.Name == d.name {
		d.announced = bytes.Clone(node.Meta)
		return
	}
	var meta metadata
	if json.Unmarshal(node.Meta, &meta) != nil {
		meta = metadata{State: unreadableState}
	}
	d.peers[node.Name] = peer{meta, node.Address()}
	d.isolated = false
	d.changed.Send()
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	gone, known := d.peers[node.Name]
	if !known {
		d.mu.Unlock()
		return
	}
	delete(d.peers, node.Name)
	isolated := len(d.peers) == 0 && !gone.Leaving
	d.isolated = isolated
	if !gone.Leaving {
		d.failed = append(d.failed[max(0, len(d.failed)-maxFailed+1):], gone.gossipAddr)
	}
	d.mu.Unlock()
	d.changed.Send()

	log := d.log.WithFields(logrus.Fields{"peer": node.Name, "address": gone.gossipAddr})
	switch {
	case d.log.closed.Load():
	case gone.Leaving:
		log.Info("Member left")
	case isolated:
		log.Warn("The last other member stopped answering; if it still runs, check the network between the two")
	default:
		log.Warn("Member stopped answering; if it still runs, check the network between the two")
	}
}
