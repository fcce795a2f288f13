package identity

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Only the way to the signature is read here. A whole Mach-O library would add a
// tenth of a millisecond and a mebibyte to every launch.
const (
	magicThin32 = 0xcefaedfe // as read big-endian
	magicThin64 = 0xcffaedfe
	magicFat32  = 0xcafebabe
	magicFat64  = 0xcafebabf

	commandCodeSignature = 0x1d

	maxArchitectures = 8
	maxCommands      = 1 << 20
	maxSignature     = 32 << 20 // it holds 32 bytes for each page of the program
)

// span is untrusted bytes. Reading beyond it yields nothing, and never a panic.
type span []byte

func (s span) cut(offset, size uint64) span {
	if offset > uint64(len(s)) || size > uint64(len(s))-offset {
		return nil
	}
	return s[offset : offset+size]
}

func (s span) from(offset uint64) span { return s[min(offset, uint64(len(s))):] }

func (s span) word(order binary.ByteOrder, offset uint64) uint64 {
	if four := s.cut(offset, 4); four != nil {
		return uint64(order.Uint32(four))
	}
	return 0
}

func (s span) big(offset uint64) uint64    { return s.word(binary.BigEndian, offset) }
func (s span) little(offset uint64) uint64 { return s.word(binary.LittleEndian, offset) }

// load is nil for a part that is over the limit or not all there.
func load(file *io.SectionReader, offset, size, limit uint64) span {
	if size > limit || offset > uint64(file.Size()) || size > uint64(file.Size())-offset {
		return nil
	}
	data := make(span, size)
	if n, _ := file.ReadAt(data, int64(offset)); n < len(data) {
		return nil
	}
	return data
}

func isMachO(start span) bool {
	magic := start.big(0)
	return magic == magicThin32 || magic == magicThin64 || magic == magicFat32 || magic == magicFat64
}

// readSignatures returns at least one.
func readSignatures(file *io.SectionReader) (signatures []Signature) {
	header := load(file, 0, 8, 8)
	magic, count := header.big(0), header.big(4)
	if magic != magicFat32 && magic != magicFat64 {
		return []Signature{readThin(file)}
	}
	if count == 0 || count > maxArchitectures {
		return []Signature{{Claims: Claims{Class: Damaged}}}
	}
	for i := range count {
		entry := load(file, 8+20*i, 20, 20)
		offset, size := entry.big(8), entry.big(12)
		if magic == magicFat64 {
			entry = load(file, 8+32*i, 32, 32)
			offset, size = entry.big(8)<<32|entry.big(12), entry.big(16)<<32|entry.big(20)
		}
		if whole := uint64(file.Size()); offset > whole || size > whole-offset {
			offset, size = 0, 0
		}
		signatures = append(signatures, readThin(io.NewSectionReader(file, int64(offset), int64(size))))
	}
	return signatures
}

func readThin(file *io.SectionReader) Signature {
	header := load(file, 0, 28, 28)
	s := Signature{Architecture: architecture(header.little(4)), Claims: Claims{Class: Damaged}}
	var commands span
	switch header.big(0) {
	case magicThin32:
		commands = load(file, 28, header.little(20), maxCommands)
	case magicThin64:
		commands = load(file, 32, header.little(20), maxCommands)
	}
	if commands == nil {
		return s
	}
	for range header.little(16) {
		command := commands.cut(0, commands.little(4))
		if len(command) < 8 {
			return s
		}
		if command.little(0) == commandCodeSignature {
			s.read(load(file, command.little(8), command.little(12), maxSignature))
			return s
		}
		commands = commands[len(command):]
	}
	s.Class = Unsigned
	return s
}

func architecture(cpu uint64) string {
	switch cpu {
	case 0x0100000c:
		return "arm64"
	case 0x01000007:
		return "x86_64"
	}
	return fmt.Sprintf("cpu %#x", cpu)
}
