// Package wire is the one protocol between cordon's processes: versioned,
// size-capped frames on a Unix stream socket, which may carry descriptors.
// Every frame is checked as if its sender were hostile.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	version    = 1
	headerSize = 6        // version, kind, length
	maxFrame   = 17 << 20 // above the limits on a command's arguments and a hook's payload

	// MaxFiles is how many descriptors a message can carry.
	MaxFiles = 64
)

// ErrVersion means that the other side is another release of cordon.
var ErrVersion = errors.New("the other side speaks another version of cordon's protocol")

// Message is anything that can be sent.
type Message interface {
	kind() kind
	code(*coder)
}

// Stream is a connected Unix socket: an *os.File or a *net.UnixConn.
type Stream interface {
	io.ReadWriteCloser
	syscall.Conn
	SetDeadline(time.Time) error
}

// Conn is one end of a connection. Any goroutine may send; one may receive.
type Conn struct {
	file    Stream
	raw     syscall.RawConn
	sending sync.Mutex
	// Limit is the largest frame that is accepted.
	Limit uint32
}

// FromSocket takes over an open stream.
func FromSocket(s Stream) *Conn {
	raw, _ := s.SyscallConn() // fails only for a nil stream
	return &Conn{file: s, raw: raw, Limit: maxFrame}
}

// NewConn takes over the descriptor of a connected socket.
func NewConn(fd int) (*Conn, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return FromSocket(os.NewFile(uintptr(fd), "cordon")), nil
}

// Call opens a service, and returns the stream that then belongs to it.
func (c *Conn) Call(service string, args ...string) (Stream, error) {
	if err := c.Send(&Call{service, args}); err != nil {
		return nil, err
	}
	_, _, err := Expect[*Done](c, 0)
	return c.file, err
}

// Close ends the connection, and any Receive that waits.
func (c *Conn) Close() error { return c.file.Close() }

// SetDeadline bounds sending and receiving. The zero time lifts the bound.
func (c *Conn) SetDeadline(t time.Time) error { return c.file.SetDeadline(t) }

// Marshal returns a message's frame.
func Marshal(m Message) ([]byte, error) {
	c := coder{buf: append(make([]byte, 0, 256), version, byte(m.kind()), 0, 0, 0, 0)}
	m.code(&c)
	size := len(c.buf) - headerSize
	if size > maxFrame {
		return nil, fmt.Errorf("a message of %d bytes is past the limit of %d", size, maxFrame)
	}
	binary.BigEndian.PutUint32(c.buf[2:], uint32(size))
	return c.buf, nil
}

// Unmarshal reads a frame that Marshal made.
func Unmarshal(frame []byte) (Message, error) {
	if len(frame) < headerSize {
		return nil, errMalformed
	}
	if frame[0] != version {
		return nil, ErrVersion
	}
	return decode(kind(frame[1]), frame[headerSize:])
}

func decode(k kind, body []byte) (Message, error) {
	m := k.message()
	if m == nil {
		return nil, errMalformed
	}
	c := coder{buf: body, reading: true}
	if m.code(&c); c.err != nil || len(c.buf) > 0 {
		return nil, errMalformed
	}
	return m, nil
}

// Send writes one message, with copies of the descriptors.
func (c *Conn) Send(m Message, fds ...int) error {
	frame, err := Marshal(m)
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	sent := 0
	if len(fds) > 0 {
		waitErr := c.raw.Write(func(fd uintptr) bool {
			sent, err = unix.SendmsgN(int(fd), frame, unix.UnixRights(fds...), nil, 0)
			return err != unix.EAGAIN //nolint:errorlint // a bare errno
		})
		if err = errors.Join(waitErr, err); err != nil || sent == len(frame) {
			return err
		}
	}
	_, err = c.file.Write(frame[sent:])
	return err
}

// Receive reads one message, and closes any descriptors that came with it.
func (c *Conn) Receive() (Message, error) {
	m, fds, err := c.ReceiveFiles()
	CloseAll(fds)
	return m, err
}

// Expect reads a message of one type, with exactly so many descriptors, which
// the caller then owns. A Failed in its place is returned as the error.
func Expect[M Message](c *Conn, files int) (M, []int, error) {
	m, fds, err := c.ReceiveFiles()
	wanted, ok := m.(M)
	if failed, isFailure := m.(*Failed); isFailure {
		err = failed
	} else if err == nil && (!ok || len(fds) != files) {
		err = fmt.Errorf("expected %T with %d descriptors, got %T with %d", wanted, files, m, len(fds))
	}
	if err != nil {
		CloseAll(fds)
		return wanted, nil, err
	}
	return wanted, fds, nil
}

// ReceiveFiles reads one message. The caller owns the descriptors, even on error.
func (c *Conn) ReceiveFiles() (Message, []int, error) {
	var header [headerSize]byte
	n, fds, err := c.readHeader(header[:])
	if err == nil {
		_, err = io.ReadFull(c.file, header[n:])
	}
	size := binary.BigEndian.Uint32(header[2:])
	switch {
	case err != nil:
		return nil, fds, err
	case header[0] != version:
		return nil, fds, ErrVersion
	case size > c.Limit:
		return nil, fds, fmt.Errorf("a message of %d bytes is past the limit of %d", size, c.Limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.file, body); err != nil {
		return nil, fds, err
	}
	m, err := decode(kind(header[1]), body)
	return m, fds, err
}

func (c *Conn) readHeader(buf []byte) (n int, fds []int, err error) {
	oob := make([]byte, unix.CmsgSpace(4*MaxFiles))
	var oobn int
	waitErr := c.raw.Read(func(fd uintptr) bool {
		n, oobn, _, _, err = unix.Recvmsg(int(fd), buf, oob, 0)
		return err != unix.EAGAIN
	})
	if waitErr != nil {
		return 0, nil, waitErr
	}
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(oob[:oobn])
	for _, message := range messages {
		rights, _ := unix.ParseUnixRights(&message) // other kinds carry nothing to close
		fds = append(fds, rights...)
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	if n == 0 {
		err = io.EOF
	}
	return n, fds, err
}

// CloseAll closes descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
