package render

import "github.com/shoal-fleet/shoal/protocol"

// deepestIndent keeps a long chain of owners from costing the square of its length.
const deepestIndent = 32

// Branch is one line of a drawn tree.
type Branch struct {
	Node *protocol.ResourceNode
	// Prefix is the drawing to the left of the node.
	Prefix string
	// Repeat marks a node that was drawn before, under another parent or in a
	// cycle. Its children are not drawn again.
	Repeat bool
}

type nodeKey struct{ group, kind, namespace, name string }

type drawing struct {
	children map[*protocol.ResourceNode][]*protocol.ResourceNode
	parent   map[*protocol.ResourceNode]*protocol.ResourceNode
	drawn    map[*protocol.ResourceNode]bool
	branches []Branch
}

// Branches lays out nodes under their parents. Each is drawn in full exactly once.
func Branches(nodes []*protocol.ResourceNode) []Branch {
	d := link(nodes)
	for _, node := range nodes {
		if d.parent[node] == nil {
			d.draw(node, "", "", 0)
		}
	}
	// What is left hangs from a cycle, which has no root: climb until a node comes round again.
	for _, node := range nodes {
		if d.drawn[node] {
			continue
		}
		for passed := map[*protocol.ResourceNode]bool{}; !passed[node]; node = d.parent[node] {
			passed[node] = true
		}
		d.draw(node, "", "", 0)
	}
	return d.branches
}

func link(nodes []*protocol.ResourceNode) *drawing {
	d := &drawing{
		children: map[*protocol.ResourceNode][]*protocol.ResourceNode{},
		parent:   map[*protocol.ResourceNode]*protocol.ResourceNode{},
		drawn:    map[*protocol.ResourceNode]bool{},
	}
	byKey, byUID := map[nodeKey]*protocol.ResourceNode{}, map[string]*protocol.ResourceNode{}
	for _, node := range nodes {
		byKey[nodeKey{node.Group, node.Kind, node.Namespace, node.Name}], byUID[node.Uid] = node, node
	}
	delete(byUID, "")
	for _, node := range nodes {
		for _, ref := range node.ParentRefs {
			// One UID can be served under two kinds, so the name is tried first.
			parent := byKey[nodeKey{ref.Group, ref.Kind, ref.Namespace, ref.Name}]
			if parent == nil || (ref.Uid != "" && ref.Uid != parent.Uid) {
				parent = byUID[ref.Uid]
			}
			if siblings := d.children[parent]; parent != nil && (siblings == nil || siblings[len(siblings)-1] != node) {
				d.children[parent], d.parent[node] = append(siblings, node), parent
			}
		}
	}
	return d
}

func (d *drawing) draw(node *protocol.ResourceNode, prefix, indent string, depth int) {
	d.branches = append(d.branches, Branch{Node: node, Prefix: prefix, Repeat: d.drawn[node]})
	if d.drawn[node] {
		return
	}
	d.drawn[node] = true
	for i, child := range d.children[node] {
		fork, below := "├─ ", "│  "
		if i == len(d.children[node])-1 {
			fork, below = "└─ ", "   "
		}
		if depth >= deepestIndent {
			below = ""
		}
		d.draw(child, indent+fork, indent+below, depth+1)
	}
}
