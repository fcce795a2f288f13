package wire

import (
	"encoding"
	"encoding/binary"
	"errors"
)

// maxItems keeps a small message from swelling into a large list.
const maxItems = 1 << 18

var errMalformed = errors.New("malformed message")

// coder writes or reads fields, so that each message lists its own once. Unlike
// JSON it carries arguments and paths that are not UTF-8, and needs no reflection
// while a launch waits.
type coder struct {
	buf     []byte
	reading bool
	err     error
}

func number[N ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr](c *coder, n *N) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*n))
		return
	}
	value, size := binary.Uvarint(c.buf)
	if *n = N(value); size <= 0 || uint64(*n) != value || *n < 0 {
		*n, c.buf, c.err = 0, nil, errMalformed
		return
	}
	c.buf = c.buf[size:]
}

// length refuses a count that the rest of the message could not hold.
func (c *coder) length(n int) int {
	number(c, &n)
	if c.reading && n > len(c.buf) {
		c.buf, c.err = nil, errMalformed
		return 0
	}
	return n
}

func flag(c *coder, b *bool) {
	var n uint8
	if *b {
		n = 1
	}
	number(c, &n)
	*b = n != 0
}

func text(c *coder, s *string) {
	n := c.length(len(*s))
	if c.reading {
		*s, c.buf = string(c.buf[:n]), c.buf[n:]
	} else {
		c.buf = append(c.buf, *s...)
	}
}

func list[T any](c *coder, items *[]T, each func(*coder, *T)) {
	n := c.length(len(*items))
	if c.reading && n > maxItems {
		c.err = errMalformed
	}
	for i := 0; i < n && c.err == nil; i++ {
		if c.reading {
			*items = append(*items, *new(T))
		}
		each(c, &(*items)[i])
	}
}

// binaryValue is a type that encodes itself, such as an address.
type binaryValue interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func value(c *coder, v binaryValue) {
	raw, _ := v.MarshalBinary() // never fails for an address
	s := string(raw)
	if text(c, &s); c.reading && v.UnmarshalBinary([]byte(s)) != nil {
		c.err = errMalformed
	}
}
