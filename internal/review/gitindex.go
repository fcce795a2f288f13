package review

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

const maxIndexSize = 256 << 20

// gitlinks returns the paths that an index lists as repositories, which git
// enters on every status, and with a final slash the folders that a sparse index
// leaves folded. Where the file can be read in more than one way, as git
// does with and without threads, it returns the paths of every reading.
func gitlinks(path string, hashSize int) (paths []string, split bool, err error) {
	main, err := readIndex(path, hashSize, nil)
	if err != nil {
		return nil, false, err
	}
	paths = main.paths
	// A split index replaces entries of a shared one, and leaves their names out.
	for _, link := range main.links {
		if len(link) < hashSize || !slices.ContainsFunc(link[:hashSize], func(b byte) bool { return b != 0 }) {
			continue
		}
		_, rest := bitmap(link[hashSize:]) // the deleted ones
		replaced, _ := bitmap(rest)
		wanted := map[int]bool{}
		for _, ordinal := range main.nameless {
			if ordinal < len(replaced) {
				wanted[replaced[ordinal]] = true
			}
		}
		shared, err := readIndex(filepath.Join(filepath.Dir(path), "sharedindex."+hex.EncodeToString(link[:hashSize])), hashSize, wanted)
		if err != nil {
			return nil, true, err
		}
		paths, split = append(paths, shared.paths...), true
	}
	if slices.ContainsFunc(paths, func(path string) bool {
		return !filepath.IsLocal(path) || strings.TrimSuffix(path, "/") != filepath.Clean(path)
	}) {
		return nil, split, pathError("read", path, errTangledIndex)
	}
	slices.Sort(paths)
	return slices.Compact(paths), split, nil
}

type index struct {
	data     []byte
	hashSize int
	wanted   map[int]bool // entries to list whatever their mode
	steps    int

	paths    []string
	nameless []int    // gitlinks without a name, by position
	links    [][]byte // the extension of a split index
}

var errTangledIndex = errors.New("git's index is laid out as git never writes it")

func readIndex(path string, hashSize int, wanted map[int]bool) (*index, error) {
	data, err := readFile(path, maxIndexSize)
	if err != nil {
		return nil, err
	}
	x := &index{data: data, hashSize: hashSize, wanted: wanted}
	if !x.parse() {
		return nil, pathError("read", path, errTangledIndex)
	}
	return x, nil
}

func (x *index) number(at int) int { return int(binary.BigEndian.Uint32(x.data[at:])) }

// parse is false if the readings overlap so much that they would take long.
func (x *index) parse() bool {
	const header, marker = 12, 8 + 4 + 20
	if len(x.data) < header+x.hashSize || string(x.data[:4]) != "DIRC" {
		return true // git refuses it too
	}
	starts := []int{x.entries(header, 0, x.number(8))}
	for _, size := range []int{marker, marker - 20 + x.hashSize} {
		if at := len(x.data) - x.hashSize - size; at > header && string(x.data[at:at+4]) == "EOIE" {
			starts = append(starts, x.number(at+8))
		}
	}
	for _, at := range slices.Compact(starts) {
		for ; at+8 <= len(x.data)-x.hashSize; at += 8 + x.number(at+4) {
			end := min(at+8+x.number(at+4), len(x.data))
			switch string(x.data[at : at+4]) {
			case "link":
				x.links = append(x.links, x.data[at+8:end])
			case "IEOT":
				for block, ordinal := at+12, 0; block+8 <= end; block += 8 {
					x.entries(x.number(block), ordinal, x.number(block+4))
					ordinal += x.number(block + 4)
				}
			}
		}
	}
	return !x.exhausted() && len(x.links) <= 2
}

func (x *index) exhausted() bool { return x.steps > 8*len(x.data) }

// entries reads a run of entries, and returns where it ends.
func (x *index) entries(at, first, count int) int {
	const modeAt, statSize, extended, lengthMask, gitlink, folded, maxName = 24, 40, 0x4000, 0xfff, 0o160000, 0o40000, 1 << 14
	compressed := x.number(4) == 4
	var name []byte
	for i := 0; i < count && !x.exhausted(); i++ {
		start := at + statSize + x.hashSize + 2
		if start+4 > len(x.data) {
			break
		}
		flags := int(binary.BigEndian.Uint16(x.data[start-2:]))
		if flags&extended != 0 {
			start += 2
		}
		kept := 0
		if compressed { // each name says how much of the last one to drop
			dropped, size := offsetNumber(x.data[start:])
			if start += size; i > 0 {
				kept = len(name) - dropped
			}
		}
		length := flags&lengthMask - kept
		if flags&lengthMask == lengthMask {
			length = bytes.IndexByte(x.data[start:], 0)
		}
		if kept < 0 || length < 0 || start+length >= len(x.data) {
			x.steps += len(x.data) / 2 // the search may have gone that far
			break
		}
		name = append(name[:kept], x.data[start:start+length]...)
		kind := x.number(at+modeAt) & 0o170000
		if leadsOn := kind == gitlink || kind == folded; leadsOn && len(name) == 0 {
			x.nameless = append(x.nameless, first+i)
		} else if leadsOn || x.wanted != nil && x.wanted[first+i] {
			// Without its final NUL, git's copy of a name runs on into other memory.
			if x.data[start+length] != 0 || len(name) > maxName {
				x.steps += 9 * len(x.data)
			}
			path, _, _ := bytes.Cut(name, []byte{0})
			x.paths, x.steps = append(x.paths, string(path)), x.steps+len(path)/8
		}
		size := start + length + 1 - at
		if !compressed {
			size = (size + 7) &^ 7
		}
		at, x.steps = at+size, x.steps+size
	}
	return at
}

// offsetNumber reads git's own encoding of a number.
func offsetNumber(data []byte) (n, size int) {
	for size < min(len(data), 8) {
		c := data[size]
		if n, size = n<<7|int(c&0x7f), size+1; c < 0x80 {
			break
		}
		n++
	}
	return n, size
}

// bitmap returns the set bits of a compressed (EWAH) bitmap, and what follows it.
func bitmap(data []byte) (bits []int, rest []byte) {
	const maxBits = maxIndexSize / 64 // no index has more entries
	if len(data) < 12 {
		return nil, nil
	}
	end := 8 + 8*int(binary.BigEndian.Uint32(data[4:]))
	if end+4 > len(data) {
		return nil, nil
	}
	position, literals := 0, uint64(0)
	for at := 8; at < end && position < maxBits; at += 8 {
		word, length := binary.BigEndian.Uint64(data[at:]), 64
		if literals > 0 {
			literals--
		} else { // a run of equal words, and how many plain ones follow
			length, literals, word = min(64*int(uint32(word>>1)), maxBits), word>>33, -(word & 1)
		}
		for i := 0; i < length && word != 0; i++ {
			if word>>(i%64)&1 == 1 {
				bits = append(bits, position+i)
			}
		}
		position += length
	}
	return bits, data[end+4:]
}
