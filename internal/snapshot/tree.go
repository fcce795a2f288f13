package snapshot

import (
	"crypto/sha256"
	"iter"
	"slices"
	"strings"
)

// A tree's top has up to two children, which stand for the folders of a Project.
// Paths in this package start with their names.
const (
	workArea = "work"
	gitArea  = "git"
)

type kind uint8

const (
	absent kind = iota // the snapshot that guided the scan has something here
	file
	link
	folder
	special // FIFOs, sockets and devices
)

// gap says why something is listed but not saved.
type gap uint8

const (
	saved      gap = iota
	leftOut        // by rule: ignored, hidden from the sandbox, or one of git's locks
	notRegular     // of kind special
	unreadable
	tooLarge
	pastLimit
	diskFull
)

// stamp changes whenever a file does. It has no device number, which a restart can change.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

// blob is where some content lies in the store.
type blob struct {
	sum     [sha256.Size]byte
	segment segment // 0 for no content
	offset  int64
}

// node is one entry of a folder.
type node struct {
	name string
	kind kind
	role role
	gap  gap
	// fresh is set when the file changed so shortly before it was read that
	// another change might leave the same stamp.
	fresh bool
	// partial is set for a folder that has more entries than were listed.
	partial        bool
	mode, uid, gid uint32
	stamp
	blob
	text     string  // a link's target; for git's index, a digest of what is staged
	children []*node // by name
}

// Methods that only look take a nil node as one that is not there.

func (n *node) exists() bool { return n != nil && n.kind != absent }

// holds reports whether the node is saved, and of a kind.
func (n *node) holds(k kind) bool { return n != nil && n.kind == k && n.gap == saved }

func (n *node) entries() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) child(name string) *node {
	i, found := slices.BinarySearchFunc(n.entries(), name, func(c *node, name string) int { return strings.Compare(c.name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.child(name)
	}
	return n
}

// all yields the node and all below it, each folder before its entries.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.visit(yield) }
}

func (n *node) visit(yield func(*node) bool) bool {
	return n == nil || yield(n) && !slices.ContainsFunc(n.children, func(c *node) bool { return !c.visit(yield) })
}

// walk calls visit for all below the node, whose own path is dir.
func (n *node) walk(dir string, visit func(dir string, n *node)) {
	for _, c := range n.entries() {
		if visit(dir, c); len(c.children) > 0 {
			c.walk(join(dir, c.name), visit)
		}
	}
}

// pairs yields the entries of two folders by name. One of a pair may be nil.
func pairs(a, b *node) iter.Seq2[*node, *node] {
	return func(yield func(*node, *node) bool) {
		for left, right := a.entries(), b.entries(); len(left)+len(right) > 0; {
			var l, r *node
			switch {
			case len(right) == 0 || len(left) > 0 && left[0].name < right[0].name:
				l, left = left[0], left[1:]
			case len(left) == 0 || right[0].name < left[0].name:
				r, right = right[0], right[1:]
			default:
				l, r, left, right = left[0], right[0], left[1:], right[1:]
			}
			if !yield(l, r) {
				return
			}
		}
	}
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}
