package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"sort"
	"strings"
)

// The kinds of object, numbered as in a pack.
const (
	commitKind = 1 + iota
	treeKind
	blobKind
	tagKind
	_
	offsetDelta
	hashDelta
)

const (
	maxPacks      = 64
	maxDeltaChain = 128
)

type pack struct{ index, data *os.File }

// Close releases the packs that were opened.
func (r *Repo) Close() {
	for _, p := range r.packs {
		p.index.Close()
		p.data.Close()
	}
}

// object returns an object's content, or a kind of 0.
func (r *Repo) object(id hash, depth int) (kind int, content []byte) {
	if id == "" || r.exhausted() {
		return 0, nil
	}
	name := hex.EncodeToString([]byte(id))
	if f, err := r.disk.Open(r.Common + "/objects/" + name[:2] + "/" + name[2:]); err == nil {
		defer f.Close()
		header, content, _ := bytes.Cut(r.inflate(f), []byte{0})
		for i, word := range []string{"commit ", "tree ", "blob ", "tag "} {
			if bytes.HasPrefix(header, []byte(word)) {
				return commitKind + i, content
			}
		}
	}
	for _, p := range r.openPacks() {
		if offset, ok := p.find(id); ok {
			return r.unpack(p, offset, depth)
		}
	}
	return 0, nil
}

func (r *Repo) inflate(from io.Reader) []byte {
	// Empty blocks could otherwise be read without end.
	z, err := zlib.NewReader(io.LimitReader(from, 2*maxFileSize))
	if err != nil {
		return nil
	}
	return r.readAll(z, maxFileSize)
}

func (r *Repo) openPacks() []pack {
	if r.packs != nil {
		return r.packs
	}
	r.packs = []pack{}
	dir := r.Common + "/objects/pack/"
	for _, entry := range r.list(dir) {
		name, ok := strings.CutSuffix(entry.Name(), ".idx")
		if !ok || len(r.packs) == maxPacks {
			continue
		}
		index, err := r.disk.Open(dir + name + ".idx")
		if err != nil {
			continue
		}
		if data, err := r.disk.Open(dir + name + ".pack"); err == nil {
			r.packs = append(r.packs, pack{index, data})
		} else {
			index.Close()
		}
	}
	return r.packs
}

// find searches a version 2 pack index.
func (p pack) find(id hash) (offset int64, found bool) {
	read := func(at, size int64) []byte {
		data := make([]byte, size)
		_, _ = p.index.ReadAt(data, at) // a short file reads as zeros, which match nothing
		return data
	}
	number := func(at int64) int64 { return int64(binary.BigEndian.Uint32(read(at, 4))) }
	const fanOut, names, large = 8, 8 + 256*4, 1 << 31
	count, size := number(fanOut+255*4), int64(len(id))
	i, found := sort.Find(int(count), func(i int) int { return strings.Compare(string(id), string(read(names+int64(i)*size, size))) })
	offsets := names + count*(size+4)
	if offset = number(offsets + int64(i)*4); offset >= large {
		offset = int64(binary.BigEndian.Uint64(read(offsets+count*4+(offset-large)*8, 8)))
	}
	return offset, found
}

func (r *Repo) unpack(p pack, offset int64, depth int) (kind int, content []byte) {
	if depth > maxDeltaChain || offset <= 0 || r.exhausted() {
		return 0, nil
	}
	in := bufio.NewReader(io.NewSectionReader(p.data, offset, 2*maxFileSize))
	c, _ := in.ReadByte() // at the end, 0 is no kind
	for kind = int(c >> 4 & 7); c >= 0x80; {
		c, _ = in.ReadByte()
	}
	var base []byte
	switch kind {
	case offsetDelta:
		kind, base = r.unpack(p, offset-readOffset(in), depth+1)
	case hashDelta:
		id := make([]byte, r.hashSize)
		_, _ = io.ReadFull(in, id) // a short name is not found
		kind, base = r.object(hash(id), depth+1)
	default:
		return kind, r.inflate(in)
	}
	content = applyDelta(base, r.inflate(in))
	r.bytes += len(content)
	return kind, content
}

// readOffset reads git's offset encoding.
func readOffset(in io.ByteReader) (n int64) {
	for range 8 {
		c, _ := in.ReadByte()
		if n = n<<7 | int64(c&0x7f); c < 0x80 {
			break
		}
		n++
	}
	return n
}

func applyDelta(base, delta []byte) (out []byte) {
	for range 2 { // the sizes before and after
		_, n := binary.Uvarint(delta)
		delta = delta[max(n, 0):]
	}
	for len(delta) > 0 && len(out) <= maxFileSize {
		op := int(delta[0])
		if delta = delta[1:]; op < 0x80 {
			n := min(op, len(delta))
			out, delta = append(out, delta[:n]...), delta[n:]
			continue
		}
		var fields uint64 // four bytes of offset, three of size
		for bit := range 7 {
			if op>>bit&1 == 1 && len(delta) > 0 {
				fields, delta = fields|uint64(delta[0])<<(8*bit), delta[1:]
			}
		}
		from, size := fields&0xffffffff, fields>>32
		if size == 0 {
			size = 0x10000
		}
		if from+size > uint64(len(base)) {
			return nil
		}
		out = append(out, base[from:from+size]...)
	}
	return out
}

func (r *Repo) blob(id hash) string {
	_, content := r.object(id, 0)
	return string(content)
}

// tree maps the names in a folder to their entries.
type tree map[string]treeEntry

type treeEntry struct {
	id  hash
	dir bool
}

func (r *Repo) tree(id hash) tree {
	if t, ok := r.trees[id]; ok {
		return t
	}
	t := tree{}
	for kind, data := r.object(id, 0); kind == treeKind; {
		header, rest, _ := bytes.Cut(data, []byte{0})
		if len(rest) < r.hashSize {
			break
		}
		mode, name, _ := strings.Cut(string(header), " ")
		t[name], data = treeEntry{hash(rest[:r.hashSize]), mode == "40000"}, rest[r.hashSize:]
	}
	if r.trees == nil {
		r.trees = map[hash]tree{}
	}
	r.trees[id] = t
	return t
}

// lookup returns the object at a path below a tree, or "".
func (r *Repo) lookup(id hash, path string) hash {
	for name := range strings.SplitSeq(path, "/") {
		id = r.tree(id)[name].id
	}
	return id
}
