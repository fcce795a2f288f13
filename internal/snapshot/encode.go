package snapshot

import (
	"encoding/binary"
	"errors"
	"strings"
)

// A tree is stored as its nodes, each folder before its entries. encoding/gob
// would take longer over a large one than the walk of the project does.

func (n *node) encode(out []byte) []byte {
	out = append(out, byte(n.kind), byte(n.role), byte(n.gap), bit(n.fresh)|bit(n.partial)<<1)
	for _, number := range [...]int64{
		int64(n.mode), int64(n.uid), int64(n.gid), int64(n.inode), n.size, n.modified, n.changed - n.modified,
		int64(n.segment), n.offset, int64(len(n.name)), int64(len(n.text)), int64(len(n.children)),
	} {
		out = binary.AppendVarint(out, number)
	}
	if out = append(append(out, n.name...), n.text...); n.holds(file) {
		out = append(out, n.sum[:]...)
	}
	for _, c := range n.children {
		out = c.encode(out)
	}
	return out
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

var errBadTree = errors.New("its list of files is damaged")

type decoder struct {
	rest []byte
	bad  bool
}

func decode(data []byte) (*node, error) {
	d, top := decoder{rest: data}, new(node)
	if d.node(top, 0); d.bad || len(d.rest) > 0 {
		return nil, errBadTree
	}
	return top, nil
}

func (d *decoder) node(n *node, depth int) {
	head := d.take(4)
	if d.bad = d.bad || depth > maxDepth+1; d.bad {
		return
	}
	n.kind, n.role, n.gap, n.fresh, n.partial = kind(head[0]), role(head[1]), gap(head[2]), head[3]&1 != 0, head[3]&2 != 0
	n.mode, n.uid, n.gid = uint32(d.number()), uint32(d.number()), uint32(d.number())
	n.stamp = stamp{uint64(d.number()), d.number(), d.number(), d.number()}
	n.changed += n.modified
	n.segment, n.offset = segment(d.number()), d.number()
	nameSize, textSize, count := d.number(), d.number(), d.number()
	if n.name, n.text = string(d.take(nameSize)), string(d.take(textSize)); n.holds(file) {
		copy(n.sum[:], d.take(int64(len(n.sum))))
	}
	const smallestNode = 16
	badName := depth > 0 && (n.name == "" || n.name == "." || n.name == ".." || strings.Contains(n.name, "/"))
	if d.bad = d.bad || badName || count < 0 || count > int64(len(d.rest)/smallestNode); d.bad || count == 0 {
		return
	}
	nodes := make([]node, count)
	n.children = make([]*node, count)
	for i := range nodes {
		n.children[i] = &nodes[i]
		d.node(&nodes[i], depth+1)
	}
}

func (d *decoder) number() int64 {
	value, size := binary.Varint(d.rest)
	d.rest, d.bad = d.rest[max(size, 0):], d.bad || size <= 0
	return value
}

func (d *decoder) take(size int64) (part []byte) {
	if d.bad = d.bad || size < 0 || size > int64(len(d.rest)); !d.bad {
		part, d.rest = d.rest[:size], d.rest[size:]
	}
	return part
}
